"""A session in a scratch data directory, whose tools are called through the registry."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from carrel.accounts.users import ensure_user
from carrel.cases.sessions import create_session
from carrel.settings import Settings
from carrel.store import Store
from carrel.tools.registry import find_tool
from carrel.tools.tool import ToolResult
from carrel.workspaces.access import Workspace, owners_workspace


@dataclass(frozen=True)
class Session:
    workspace: Workspace
    root: Path

    def pages(self, tool: str, **arguments: Any) -> Iterator[ToolResult]:
        cursor = None
        while True:
            yield (page := find_tool(tool).call(self.workspace, {**arguments, "cursor": cursor}))
            if (cursor := page["next_cursor"]) is None:
                return


@contextmanager
def new_session(data_dir: Path) -> Iterator[Session]:
    with Store(Settings(data_dir=data_dir, database_url=None)) as store:
        session, _ = create_session(store, ensure_user(store, "owner"))
        yield Session(owners_workspace(store, session["workspace_id"]), Path(session["workspace_path"]))
