"""Several files and folders, moved, copied or deleted as one change."""

import os
from collections.abc import Sequence

from carrel.change.recorder import BATCH
from carrel.operations.delete import delete_file
from carrel.operations.move import copy_file, move_file
from carrel.workspaces.access import Workspace


def put_into(workspace: Workspace, paths: Sequence[str], folder: str, *, copy: bool = False) -> None:
    """Each keeps its name. The folder must exist, and nothing in it is replaced."""
    action, put = ("copy", copy_file) if copy else ("move", move_file)
    with workspace.change(BATCH if len(paths) > 1 else action) as (jail, journal):
        with jail.verbatim().locate(folder) as target:
            os.close(target.open_folder())
        for path in paths:
            put(jail.verbatim(), journal, path, f"{target.path}/{os.path.basename(path)}")


def delete_all(workspace: Workspace, paths: Sequence[str]) -> None:
    with workspace.change(BATCH if len(paths) > 1 else "delete") as (jail, journal):
        for path in paths:
            delete_file(jail.verbatim(), journal, path, recursive=True)


def require_all(workspace: Workspace, paths: Sequence[str]) -> None:
    """So that nobody takes a zip for whole that lacks what has gone since it was chosen."""
    with workspace.open() as jail:
        for path in paths:
            with jail.verbatim().locate(path, follow=False) as location:
                location.require()
