"""The command `carrel restore`, which fills an empty data directory and database from a backup."""

from pathlib import Path
from typing import Annotated

import typer

from carrel.cli.backup import print_manifest
from carrel.cli.options import AsJson, DataDirOption, command, examples
from carrel.cli.output import printable, progress, say
from carrel.local_paths import local_path

app = command()


@app.command(epilog=examples("carrel restore /mnt/backups/carrel-2026-03-01 --data-dir /srv/carrel"))
def restore(
    source: Annotated[
        Path, typer.Argument(metavar="SRC", parser=local_path, help="A folder that `carrel backup` wrote.")
    ],
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Fill an empty data directory and database from a backup. Either kind of database takes any backup."""
    from carrel.maintenance.backups.restore_backup import restore_backup
    from carrel.settings import load_settings

    settings = load_settings(data_dir=data_dir)
    with progress("Restoring") as advance:
        manifest = restore_backup(settings, source.expanduser(), advance)
    for folder, name in manifest["adopted"].items():
        say(printable(f"The folder {folder} is now {name}, in the data directory."))
    print_manifest(
        manifest, f"Restored the backup of {manifest['created_at']} into", settings.data_dir, as_json
    )
