"""`write_file` with `mode="append"` on a Word file.

A file that Carrel made, and that nobody has changed, is made anew with the longer text. Any other gets a tracked
insertion, from `carrel/authoring/tracked/append.py`.
"""

import re

from carrel import authoring, documents
from carrel.authoring import made_mark
from carrel.change.plan import Plan
from carrel.files.document_source import source_of
from carrel.files.states import ExaminedEntry
from carrel.jail import Jail
from carrel.operations.edit_word import author_of
from carrel.operations.save import put_bytes
from carrel.operations.text_files import too_large_to_edit
from carrel.operations.write_document import check_content, write_document
from carrel.results.changes import WriteResult

_DEFINED_NOTE = re.compile(r"^ {0,3}\[\^([^\]\s]+)\]:", re.MULTILINE)
_NOTE = re.compile(r"\[\^([^\]\s]+)\]")


def append_to_word_file(jail: Jail, plan: Plan, path: str, old: ExaminedEntry, text: str) -> WriteResult:
    """Plan to add Markdown at the end."""
    if old.size > jail.settings.max_edit_bytes:
        raise too_large_to_edit(path, jail.settings.max_edit_bytes)
    check_content(path, text.encode())
    plan.rely_on(old)
    data = old.read()
    if not text.strip():
        return put_bytes(plan, path, old, data)
    if made_mark.is_as_made(data):
        with documents.open_file_or_part(jail, path) as (_, file):
            source = source_of(jail, file, path).decode()
        return write_document(jail, plan, path, old, f"{source}\n\n{_with_own_notes(text)}")
    appended = authoring.run(
        jail.settings,
        "tracked.append:append_markdown",
        data,
        text.encode(),
        path=path,
        author=author_of(plan),
        limits=list(documents.Limits.of(jail)),
    )
    return {**put_bytes(plan, path, old, appended.data), "warnings": appended.facts}


def _with_own_notes(text: str) -> str:
    """Rename the text's footnotes, so that its `[^1]` is not the document's."""
    defined = set(_DEFINED_NOTE.findall(text))
    return _NOTE.sub(lambda note: f"[^added-{note[1]}]" if note[1] in defined else note[0], text)
