"""Moving, copying or deleting several files and folders as one change, for those that a user selects on the web
page.
"""

import os
from collections.abc import Sequence

from carrel.change.plan import Plan
from carrel.change.recorder import BATCH
from carrel.operations.delete import delete_file
from carrel.operations.move import copy_file, move_file
from carrel.workspaces.access import Workspace


def put_into(workspace: Workspace, paths: Sequence[str], folder: str, *, copy: bool = False) -> None:
    """Move or copy these paths into a folder, each under its own name.

    The folder must exist, and nothing in it is replaced.
    """
    action = "copy" if copy else "move"
    put = copy_file if copy else move_file

    def work(plan: Plan) -> None:
        jail = plan.view.verbatim()
        with jail.locate(folder) as target:
            os.close(target.open_folder())  # refuses what is not a folder
        for path in paths:
            put(jail, plan, path, f"{target.path}/{os.path.basename(path)}")

    workspace.change(BATCH if len(paths) > 1 else action, work)


def delete_all(workspace: Workspace, paths: Sequence[str]) -> None:
    """Delete these files, and these folders with all that they hold."""

    def work(plan: Plan) -> None:
        for path in paths:
            delete_file(plan.view.verbatim(), plan, path, recursive=True)

    workspace.change(BATCH if len(paths) > 1 else "delete", work)


def require_all(workspace: Workspace, paths: Sequence[str]) -> None:
    """Refuse unless all these paths still exist.

    A zip of the selection would otherwise lack what has gone since it was chosen, and still look whole.
    """
    with workspace.open() as jail:
        for path in paths:
            with jail.verbatim().locate(path, follow=False) as location:
                location.require()
