"""The command `carrel import`, which makes a new case or lone session of an export."""

import sys
from typing import Annotated, BinaryIO

import typer

from carrel.cli.backup import STREAM
from carrel.cli.options import AsJson, DataDirOption, command, examples, open_store
from carrel.cli.output import print_json, printable, say
from carrel.errors import CarrelError
from carrel.local_paths import local_path

app = command()


@app.command(epilog=examples("carrel import smith.tar --user alice"))
def import_(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="What `carrel export` wrote, or - for standard input.")
    ],
    user: Annotated[str, typer.Option("--user", metavar="NAME", help="The user whom it is to belong to.")],
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Make a new case or lone session of an export."""
    from carrel.accounts.tokens import Caller
    from carrel.accounts.users import ADMIN, ensure_user, get_user
    from carrel.maintenance.exports.importer import import_export

    with _open_export(file) as source, open_store(data_dir) as store:
        owner = ensure_user(store, ADMIN) if user == ADMIN else get_user(store, user)
        imported = import_export(store, Caller(owner), source)
    for skipped in imported["skipped"]:
        say(f"Not in the export: {printable(skipped['path'])}: {printable(skipped['reason'])}")
    for sentence in (*imported["notes"], *imported["not_carried"]):
        say(printable(sentence))
    if as_json:
        print_json(imported)
    else:
        print(f"Imported as {imported['id']}, in {printable(imported['workspace_path'])}")


def _open_export(file: str) -> BinaryIO:
    if file != STREAM:
        return local_path(file).expanduser().open("rb")
    if sys.stdin.isatty():
        raise CarrelError(
            "invalid_argument", "Standard input is a terminal.", "Pipe the export in, or name its file."
        )
    return sys.stdin.buffer
