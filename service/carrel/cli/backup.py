"""The command `carrel backup`, which copies the data directory and the database into a folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from carrel.cli.options import AsJson, DataDirOption, command, examples, open_store
from carrel.cli.output import print_json, printable, progress, say
from carrel.local_paths import local_path

if TYPE_CHECKING:
    from carrel.maintenance.backups.layout import BackupManifest

app = command()


@app.command(epilog=examples("carrel backup /mnt/backups/carrel-$(date +%F)"))
def backup(
    destination: Annotated[
        Path, typer.Argument(metavar="DEST", parser=local_path, help="A new or empty folder.")
    ],
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Copy the data directory and the database, while serving. Exit 1 if any file could not be read."""
    from carrel.maintenance.backups.create_backup import take_backup

    target = destination.expanduser().absolute()
    with open_store(data_dir) as store, progress("Backing up") as advance:
        manifest = take_backup(store, target, advance)
    for skipped in manifest["skipped"]:
        say(f"Skipped: {printable(skipped['path'])}: {skipped['reason']}")
    print_manifest(manifest, f"Backed up {store.data.root} to", target, as_json)
    raise typer.Exit(1 if manifest["failed"] else 0)


def print_manifest(manifest: "BackupManifest", opening: str, place: Path, as_json: bool) -> None:
    """Print the outcome of a backup or a restore. `opening` is the start of the sentence that names `place`."""
    for failed in manifest["failed"]:
        say(f"Not safe in the backup: {printable(failed['path'])}: {failed['reason']}")
    if as_json:
        print_json({"path": str(place), **{key: value for key, value in manifest.items() if key != "sha256"}})
    else:
        counts = "{workspaces:,} workspaces, {files:,} files, {bytes:,} bytes".format_map(manifest)
        print(printable(f"{opening} {place}: {counts}."))
