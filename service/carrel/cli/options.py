"""What all commands share: the options `--json` and `--data-dir`, the Typer set-up, and opening the store."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from carrel.cli.output import printable, say
from carrel.datadir import DataDir
from carrel.errors import CarrelError
from carrel.local_paths import local_path

if TYPE_CHECKING:
    from carrel.store import Store

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
DataDirOption = Annotated[
    Path | None,
    typer.Option(
        "--data-dir",
        envvar="CARREL_DATA_DIR",
        parser=local_path,
        metavar="DIR",
        help="The data directory.",
        show_default=False,
    ),
]


def group(summary: str, example: str) -> typer.Typer:
    """A group of commands with plain help, which starts far faster than rich's."""
    return typer.Typer(
        help=summary,
        epilog=examples(example),
        no_args_is_help=True,
        rich_markup_mode=None,
        add_completion=False,
        pretty_exceptions_enable=False,
    )


def examples(*lines: str) -> str:
    """The epilog of a command's help. `\\b` keeps the lines from being wrapped."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def command() -> typer.Typer:
    """An app with one command, which is then called without a subcommand's name."""
    return typer.Typer(rich_markup_mode=None, add_completion=False, pretty_exceptions_enable=False)


def open_store(data_dir: Path | None, *, create: bool = False) -> "Store":
    """Open the data directory and its database, as the option and the environment name them.

    Only a command that adds something may `create` a missing one. For any other, a new and empty data directory
    would wrongly answer that nothing is there.
    """
    from carrel.settings import load_settings
    from carrel.store import Store

    settings = load_settings(data_dir=data_dir)
    data = DataDir(settings.data_dir)
    if data_dir is None and not os.environ.get("CARREL_DATA_DIR"):
        _mention_the_one_nearby(data)
    is_new = not data.exists()
    if is_new and not create:
        raise CarrelError(
            "not_found",
            f"There is no data directory at {printable(settings.data_dir)}.",
            "Name the service's with --data-dir or CARREL_DATA_DIR. `carrel serve` makes a new one.",
        )
    store = Store(settings)
    if is_new:
        say(f"Made a new data directory: {printable(settings.data_dir)}")
    return store


def _mention_the_one_nearby(default: DataDir) -> None:
    """Point out a data directory in `./data`, if the default one is used instead.

    It is never used unasked: a folder that somebody else made could name any path as a workspace.
    """
    if os.path.exists("data/carrel.db") and Path("data").resolve() != default.root:
        say(f"Using {printable(default.root)}. For the data directory in ./data, add --data-dir data.")
