"""Taking something out of a file, for the web page: a part saved as a file of its own, and a note as a document."""

import posixpath
from contextlib import closing
from itertools import count

from carrel import audit
from carrel.change.plan import Plan
from carrel.change.recorder import BATCH, Recorder
from carrel.documents.parts import open_outermost
from carrel.errors import CarrelError, quoted
from carrel.jail import Jail
from carrel.operations.convert import converted
from carrel.operations.move import copy_file
from carrel.operations.write_document import MadeDocument
from carrel.results.changes import MoveResult
from carrel.workspaces.access import Workspace


def save_part(workspace: Workspace, path: str) -> MoveResult:
    """Copy a part, or a folder of parts, into the folder of the file that holds it. Nothing is replaced.

    A path such as `a.zip/` unpacks all of it into a new folder. A name that is taken gets a number.
    """

    def work(plan: Plan) -> MoveResult:
        jail = plan.view.verbatim()
        with workspace.open() as on_disk, open_outermost(on_disk, path.removesuffix("/")) as (outer, _, _):
            folder = posixpath.dirname(outer)
        stem, suffix = posixpath.splitext(posixpath.basename(path.removesuffix("/")))
        wanted = posixpath.join(folder, stem)
        return copy_file(jail, plan, path, _free_path(jail, wanted, "" if path.endswith("/") else suffix))

    return workspace.change("copy", work)


def as_document(workspace: Workspace, path: str, suffix: str) -> MadeDocument:
    """The Word file or PDF that a copy of a text to a name with this suffix would be. Nothing is written."""
    with workspace.open() as jail, jail.route(path).locate(path) as location:
        if location.require() != "file":
            raise location.not_a_file(location.kind)
        audit.note_read(location.path)
        recorder = Recorder(workspace.store, workspace.id, jail, BATCH, workspace.author)
        plan = Plan(jail, recorder)
        name = posixpath.splitext(location.name)[0] + suffix
        with closing(recorder), plan.resources, plan.examine(location) as file:
            made = converted(plan.view, plan, file, name, root=location.scope.prefix)
    if made is None:
        raise CarrelError("invalid_argument", f"{quoted(path)} is not a text.", "Download it as it is.")
    return made


def _free_path(jail: Jail, stem: str, suffix: str) -> str:
    path = stem + suffix
    for number in count(2):
        with jail.locate(path, follow=False) as location:
            if location.kind is None:
                break
        path = f"{stem} ({number}){suffix}"
    return path
