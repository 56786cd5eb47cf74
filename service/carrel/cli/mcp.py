"""The command `carrel mcp`, which serves one session's tools to an MCP client over stdio, without a server."""

from typing import Annotated

import typer

from carrel.cli.options import DataDirOption, command, examples, open_store
from carrel.cli.output import printable, say

app = command()


@app.command(
    epilog=examples(
        "carrel mcp --session research",
        "carrel mcp --session research --read-only",
        "carrel mcp --session research --read documents --write drafts --write Notes",
    )
)
def mcp(
    session: Annotated[
        str, typer.Option(metavar="NAME", help="A session's id or external_id. An unknown one is created.")
    ],
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer only the tools that read.")] = False,
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Show only this file or folder. Repeat it for more."),
    ] = None,
    write: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Allow changes only to this file or folder. Repeat it for more."),
    ] = None,
    text_only: Annotated[
        bool, typer.Option("--text-only", help="Send no structuredContent. Use this with Claude Code.")
    ] = False,
    user: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The user to act as. Default: the owner of a session id, else admin."
        ),
    ] = None,
    data_dir: DataDirOption = None,
) -> None:
    """Serve one session's tools over MCP on stdio. It needs no server, and can run beside one."""
    from carrel.accounts.tokens import Caller
    from carrel.cases.local_sessions import local_session
    from carrel.mcp import stdio
    from carrel.workspaces.access import reach_session

    with open_store(data_dir, create=True) as store:
        acting_user, session_id = local_session(store, session, user)
        workspace = reach_session(store, Caller(acting_user), session_id)
        scope = workspace.narrowed_to(read, write, read_only=read_only)
        caller = Caller(acting_user, read_only=read_only, scope=scope)
        say(f"Serving {printable(workspace.root)} over MCP on stdio.")
        stdio.serve(store, caller, session_id, text_only=text_only)
