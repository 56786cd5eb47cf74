"""The command `carrel export`, which writes one case or lone session into a file."""

import os
from pathlib import Path
from typing import Annotated

import typer

from carrel.cli.options import AsJson, DataDirOption, command, examples, open_store
from carrel.cli.output import print_json, printable, say
from carrel.errors import CarrelError
from carrel.local_paths import local_path

app = command()


@app.command(epilog=examples("carrel export case_1766650000000_3f9c2a71b0de --out smith.tar"))
def export(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="The id of a case, a lone session or a workspace.")
    ],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", parser=local_path, help="A new file.")],
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Write a case or lone session into a file, with its history, checkpoints, sessions and messages."""
    from carrel import disk
    from carrel.maintenance.exports.exporter import Export
    from carrel.maintenance.exports.named_workspace import named_workspace
    from carrel.results.exports import NOT_CARRIED

    target = out.expanduser().absolute()
    if os.path.lexists(target):
        raise CarrelError("already_exists", f"{printable(target)} exists.", "Name a new file.")
    with (
        open_store(data_dir) as store,
        disk.Draft.within(target.parent, 0o600) as draft,
        Export(named_workspace(store, name)) as copy,
    ):
        for chunk in copy.chunks():
            draft.write(chunk)
        draft.publish(target.name, replace=False)
    for skipped in copy.skipped:
        say(f"Skipped: {printable(skipped['path'])}: {skipped['reason']}")
    for sentence in (*copy.notes, *NOT_CARRIED):
        say(sentence)
    sizes = copy.sizes
    if as_json:
        counts = {"files": sizes.files, "bytes": sizes.bytes}
        remarks = {"skipped": copy.skipped, "notes": copy.notes, "not_carried": NOT_CARRIED}
        print_json({"path": str(target), **counts, **remarks})
    else:
        print(f"Exported to {printable(target)}: {sizes.files:,} files, {sizes.bytes:,} bytes.")
