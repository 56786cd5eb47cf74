"""`edit_file` on a Word file. The work is done in a child process, by `carrel/authoring/tracked/`."""

from typing import Any

from sqlalchemy import func, select

from carrel import authoring, documents
from carrel.change.plan import Plan
from carrel.db.schema import sessions
from carrel.files.states import ExaminedEntry
from carrel.jail import Jail
from carrel.operations.save import put_bytes
from carrel.operations.text_files import too_large_to_edit
from carrel.results.changes import EditResult
from carrel.text.diffs import MOST_DIFF_CHARS
from carrel.text.encodings import HEAD

_NAMELESS_AUTHOR = "Carrel"


def is_word_file(file: ExaminedEntry, path: str) -> bool:
    head = file.start(HEAD)
    return head.startswith(b"PK\x03\x04") and documents.kind_of_binary(head, path) == "docx"


def edit_word_file(jail: Jail, plan: Plan, path: str, old: ExaminedEntry, **arguments: Any) -> EditResult:
    """Plan the edit. `arguments` are the tool's."""
    settings = jail.settings
    if old.size > settings.max_edit_bytes:
        raise too_large_to_edit(path, settings.max_edit_bytes)
    data, facts = authoring.run(
        settings,
        "tracked.edit:edit_document",
        old.read(),
        path=path,
        author=author_of(plan),
        limits=list(documents.Limits.of(jail)),
        most_diff_chars=min(MOST_DIFF_CHARS, settings.max_result_chars),
        **arguments,
    )
    version = put_bytes(plan, path, old, data)["version"] if data else old.version
    result: EditResult = facts
    result["version"] = version
    return result


def author_of(plan: Plan) -> str:
    """The name that Word shows beside the change."""
    session_id = plan.recorder.author.session_id
    query = select(func.coalesce(sessions.c.name, sessions.c.external_id)).where(sessions.c.id == session_id)
    with plan.recorder.store.db.read() as connection:
        return connection.scalar(query) or _NAMELESS_AUTHOR
