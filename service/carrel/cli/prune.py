"""The command `carrel prune`, which cuts workspaces' history down to a size to get disk space back."""

from typing import Annotated

import typer

from carrel.cli.options import AsJson, DataDirOption, command, examples, open_store
from carrel.cli.output import print_json, print_table, say

app = command()


@app.command(
    epilog=examples("carrel prune --keep 500MB", "carrel prune ws_1766650000000_3f9c2a71b0de --keep 0")
)
def prune(
    keep: Annotated[str, typer.Option(help="The most kept content for each workspace, such as 500MB.")],
    workspace: Annotated[str | None, typer.Argument(help="A workspace's id. Default: all of them.")] = None,
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Drop earlier versions, deleted files and checkpoints until history fits a size. This cannot be undone."""
    from pydantic import ByteSize, TypeAdapter, ValidationError

    from carrel.db.own_limits import held_workspaces
    from carrel.errors import CarrelError
    from carrel.history import pruner
    from carrel.workspaces.access import owners_workspace

    try:
        size = int(TypeAdapter(ByteSize).validate_python(keep))
    except ValidationError:
        raise typer.BadParameter("Give a size, such as 500MB, 2GiB or 0.", param_hint="--keep") from None
    with open_store(data_dir) as store:
        held = [] if workspace else held_workspaces(store.db)
        workspace_ids = [workspace] if workspace else pruner.due_for_pruning(store, size=size)
        items = []
        for workspace_id in workspace_ids:
            try:
                pruned = pruner.prune(owners_workspace(store, workspace_id), size)
            except CarrelError as error:
                if workspace or error.code != "on_hold":
                    raise
                held.append(workspace_id)  # since a moment ago
                continue
            items.append({"workspace_id": workspace_id, **pruned._asdict()})
    if held:
        say(f"On hold, and so not pruned: {', '.join(held)}.")
    if as_json:
        print_json({"items": items, "on_hold": held})
    elif items:
        print_table(("workspace_id", "bytes", "checkpoints", "changes"), items)
    else:
        say("No other workspace keeps more than that." if held else "No workspace keeps more than that.")
