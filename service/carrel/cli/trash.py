"""The commands `carrel trash list`, `restore` and `purge`, for deleted cases and sessions."""

from typing import Annotated

import typer

from carrel.cli.options import AsJson, DataDirOption, examples, group, open_store
from carrel.cli.output import NOT_SCRUBBED, print_json, print_table, printable, say

app = group("List, restore and purge deleted cases and sessions.", "carrel trash list")

_DAY_MS = 86_400_000
_ID_HELP = "The id of a case, a session or a workspace, or its folder's name."


@app.command("list", epilog=examples("carrel trash list --json"))
def list_(as_json: AsJson = False, data_dir: DataDirOption = None) -> None:
    """List what is in the trash, newest first."""
    from carrel.workspaces.trash import list_trash

    with open_store(data_dir) as store:
        items = list_trash(store)
    if as_json:
        print_json({"items": items})
    elif items:
        print_table(("id", "type", "name", "case_number", "owner", "deleted_at"), items)
    else:
        say("The trash is empty.")


@app.callback(invoke_without_command=True, no_args_is_help=False)
def list_by_default(context: typer.Context, as_json: AsJson = False, data_dir: DataDirOption = None) -> None:
    if context.invoked_subcommand is None:
        list_(as_json, data_dir)
    elif as_json or context.get_parameter_source("data_dir").name == "COMMANDLINE":  # type: ignore[union-attr]
        raise typer.BadParameter(f"Put the options after `{context.invoked_subcommand}`.")


@app.command(epilog=examples("carrel trash restore case_1766650000000_3f9c2a71b0de"))
def restore(
    name: Annotated[str, typer.Argument(metavar="ID", help=_ID_HELP)],
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Bring back a case or a session, with its files, history and messages. Agents need new tokens."""
    from carrel.workspaces import trash

    with open_store(data_dir) as store:
        item = trash.restore(store, name)
    if as_json:
        print_json(item)
    else:
        print(f"The {item['type']} {printable(item['id'])} is back in {printable(item['path'])}")


@app.command(
    epilog=examples(
        "carrel trash purge case_1766650000000_3f9c2a71b0de", "carrel trash purge --older-than 30"
    )
)
def purge(
    names: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help=_ID_HELP)] = None,
    older_than: Annotated[
        int | None, typer.Option(min=0, max=36_500, metavar="DAYS", help="All that was deleted so long ago.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="All that is in the trash.")] = False,
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Delete items of the trash for good: files, history, sessions and messages."""
    ways_of_choosing = [bool(names), older_than is not None, everything]
    if ways_of_choosing.count(True) != 1:
        raise typer.BadParameter("Give ids, or --older-than DAYS, or --all.")
    from carrel.clock import now_ms, rfc3339
    from carrel.errors import CarrelError
    from carrel.workspaces import trash
    from carrel.workspaces.erasure import scrub

    is_single = names is not None and len(names) == 1
    purged = []
    failed = []
    with open_store(data_dir) as store:
        if not names:
            latest = rfc3339(now_ms() - (older_than or 0) * _DAY_MS)
            names = [item["id"] for item in trash.list_trash(store) if item["deleted_at"] <= latest]
        for name in names:
            try:
                purged.append(trash.purge_unscrubbed(store, name))
            except CarrelError as error:
                if is_single:
                    raise
                failed.append({"id": name, "code": error.code, "detail": error.detail})
                say(f"Not purged: {printable(name)}: {error.detail}")
        is_scrubbed = scrub(store)
    if not is_scrubbed:
        say(NOT_SCRUBBED)
    if as_json:
        print_json({"purged": purged, "failed": failed, "erased": is_scrubbed})
    else:
        print(f"Purged for good: {len(purged)}.")
    raise typer.Exit(1 if failed else 0)
