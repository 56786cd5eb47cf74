"""The command `carrel restore`, which fills an empty data directory and database from a backup."""

import sys
from typing import Annotated

import typer

from carrel.cli.backup import STREAM, clean_up_on_signals, say_failed, summary
from carrel.cli.options import AsJson, DataDirOption, command, examples
from carrel.cli.output import print_json, printable, progress, say
from carrel.errors import CarrelError
from carrel.local_paths import local_path

app = command()


@app.command(
    epilog=examples(
        "carrel restore /mnt/backups/carrel-2026-03-01 --data-dir /srv/carrel",
        "restic dump --path /carrel.tar latest carrel.tar | carrel restore - --data-dir /srv/carrel",
    )
)
def restore(
    source: Annotated[
        str, typer.Argument(metavar="SRC", help="A backup's folder or file, or - for standard input.")
    ],
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Fill an empty data directory and database from a backup. Either kind of database takes any backup."""
    from carrel.maintenance.backups.pipe_source import PipeSource
    from carrel.maintenance.backups.restore_backup import restore_backup, restore_stream
    from carrel.settings import load_settings

    if source == STREAM and sys.stdin.isatty():
        raise CarrelError(
            "invalid_argument",
            "Standard input is a terminal.",
            "Pipe the backup in, or name its folder or file.",
        )
    settings = load_settings(data_dir=data_dir)
    clean_up_on_signals()
    with progress("Restoring") as advance:
        if source == STREAM:
            manifest = restore_stream(settings, PipeSource(sys.stdin.fileno()), advance)
        else:
            manifest = restore_backup(settings, local_path(source).expanduser(), advance)
    for folder, name in manifest["adopted"].items():
        say(printable(f"The folder {folder} is now {name}, in the data directory."))
    say_failed(manifest)
    if as_json:
        print_json({"path": str(settings.data_dir), **manifest})
    else:
        print(summary(manifest, f"Restored the backup of {manifest['created_at']} into {settings.data_dir}"))
