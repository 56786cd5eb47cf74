"""The entry point of the `carrel` command: its table of subcommands, and how a failure ends it.

To add a subcommand, write a module here with a Typer `app`, and list it in `COMMANDS`.
"""

import atexit
import gc
import importlib
import keyword
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from carrel import __version__
from carrel.cli.options import command, examples
from carrel.cli.output import print_json, say
from carrel.errors import CarrelError, from_os_error

# Each is `app` in the module `carrel.cli.<name>`, which is imported only when it is called.
COMMANDS = {
    "serve": "Run the service.",
    "users": "Manage users and their tokens.",
    "mcp": "Serve one session's tools over MCP on stdio.",
    "files": "List, read, search and transfer a session's files.",
    "migrate": "Bring in notes or cases from an older database.",
    "cursor": "List, export, import, move and copy Cursor chats.",
    "trash": "List, restore and purge deleted cases and sessions.",
    "prune": "Cut history down to a size, to get disk space back.",
    "export": "Write one case or lone session into a file, with its history.",
    "import": "Make a new case or lone session of an export.",
    "backup": "Copy the data directory and the database, while serving.",
    "restore": "Fill an empty data directory from a backup.",
    "doctor": "Find and mend faults in the data directory.",
}


class _LazyGroup(TyperGroup):
    """Lists the subcommands from `COMMANDS` alone, and imports only the one that is called."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return TyperCommand(cmd_name, help=COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load_command(str(name)), rest


def load_command(name: str) -> Any:
    """Import a subcommand's module, and return its command or group."""
    module = f"{name}_" if keyword.iskeyword(name) else name
    loaded = typer.main.get_command(importlib.import_module(f"carrel.cli.{module}").app)
    loaded.name = name
    return loaded


app = command()


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback(
    cls=_LazyGroup, no_args_is_help=True, epilog=examples("carrel serve", "carrel users add --help")
)
def carrel(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """A persistent, jailed directory for every agent session or case."""


def main() -> NoReturn:
    """Run the command line. Exit 0 is success, 1 a failure and 2 wrong usage."""
    # Importing makes many objects and no garbage. At Python's own pace, collecting is a fifth of a start.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # and nothing needs collecting on the way out
    try:
        status = app(prog_name="carrel", standalone_mode=False)
    except CarrelError as error:
        _fail(error, 1)
    except OSError as error:
        failure = from_os_error(error)
        _fail(CarrelError(failure.code, str(error), "Check the path, its permissions and free space."), 1)
    except typer.Abort:
        sys.exit(1)
    except typer.TyperException as error:
        if _wants_json():
            _fail(CarrelError("invalid_argument", error.format_message(), "See --help."), error.exit_code)
        error.show()  # type: ignore[attr-defined]
        sys.exit(error.exit_code)
    sys.exit(status if isinstance(status, int) else 0)


def _wants_json() -> bool:
    return "--json" in sys.argv[1:]


def _fail(error: CarrelError, status: int) -> NoReturn:
    if _wants_json():
        print_json(error.problem())
    say(f"Error ({error.code}): {error.detail}\nHint: {error.hint}")
    sys.exit(status)
