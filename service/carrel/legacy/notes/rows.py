"""Converting each row of a notes table into a note: its title, its times and the bytes of its file.

A file is a header with the description, and then the row's content byte for byte. Start at `notes_of`.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from carrel.files.notes import first_line, header, one_line
from carrel.legacy.notes.layout import NotesLayout
from carrel.legacy.source.column_mapping import ColumnPath
from carrel.legacy.source.database import SourceRecord, SourceRow
from carrel.legacy.source.deletion_marks import is_hidden, unknown_status
from carrel.legacy.source.json_columns import MISSING, at_path, has_text, parse
from carrel.legacy.source.values import bytes_of, id_of, nanoseconds_of, text_of

_ENCRYPTED = "encryption_applied"  # Joplin leaves such a note's title and body empty
_UNTITLED_CHARS = 60
_TITLE_CHARS = 255
_FIRST_LINE_BYTES = 32 << 10


class LegacyNote(NamedTuple):
    """All that is known of one row, except its content. `session` and `user` are the source's ids."""

    id: str
    session: str
    user: str
    title: str
    created_ns: int | None
    updated_ns: int | None
    size: int
    digest: str
    """SHA-256 of the whole file."""
    warning: str | None
    refusal: str | None
    """Why it cannot be migrated."""
    is_hidden: bool = False
    unclear_status: str | None = None
    """`COLUMN=VALUE`, if it cannot be told whether that status hides the note."""


def columns_needed(layout: NotesLayout, columns: Iterable[str]) -> list[str]:
    """Those of the table's columns that `notes_of` reads."""
    fields = [*layout.fields.values(), *(mark.field for mark in layout.marks)]
    wanted = {_ENCRYPTED, *(field.column for field in fields)}
    return [name for name in columns if name in wanted]


def notes_of(
    layout: NotesLayout, columns: Sequence[str], rows: Iterable[SourceRow]
) -> Iterator[tuple[LegacyNote, bytes]]:
    """Yield each row's note, and its file's content."""
    other_fields = {name: field for name, field in layout.fields.items() if name != "content"}
    for row in rows:
        cells = dict(zip(columns, row, strict=True))
        values = {name: field.value_in(cells) for name, field in other_fields.items()}
        refusal = "It is encrypted. Let its application decrypt it first." if _is_encrypted(cells) else None
        body, warning = _body(cells, layout.fields["content"])
        note, data = _note_and_file(values, body, warning, refusal)
        if layout.marks and is_hidden(layout.marks, cells):
            note = note._replace(is_hidden=True)
        elif layout.marks:
            note = note._replace(unclear_status=unknown_status(layout.marks, cells))
        yield note, data


def _note_and_file(
    values: Mapping[str, Any], body: bytes, warning: str | None, refusal: str | None
) -> tuple[LegacyNote, bytes]:
    row_id = id_of(values.get("id"))
    title = one_line(text_of(values.get("title")))
    description = (
        one_line(text_of(values.get("description")))
        or title
        or first_line(body[:_FIRST_LINE_BYTES].decode("utf-8-sig", "replace"))
        or f"Note {row_id}"
    )
    data = header(description).encode() + body
    created = nanoseconds_of(values.get("created"))
    updated = nanoseconds_of(values.get("updated"))
    if updated is None and values.get("updated"):
        warning = warning or "Its time of update cannot be read, so it cannot be the file's."
    note = LegacyNote(
        id=row_id,
        session=id_of(values.get("session")),
        user=id_of(values.get("user")),
        title=title[:_TITLE_CHARS] or description[:_UNTITLED_CHARS],
        created_ns=created,
        updated_ns=updated or created,
        size=len(data),
        digest=hashlib.sha256(data).hexdigest(),
        warning=warning,
        refusal=refusal,
    )
    return note, data


def _body(cells: SourceRecord, field: ColumnPath) -> tuple[bytes, str | None]:
    """The content, and a warning if it is not plain text. Whatever it is, nothing of it is dropped."""
    value = cells[field.column]
    if field.path:
        document = parse(value)
        if document is MISSING:
            warning = f"The JSON in {field.column} is broken. It counts as the content, as it is stored."
            return bytes_of(value), warning
        found = at_path(document, field.path)
        if found in (MISSING, None) and has_text(document):
            return bytes_of(value), f"There is nothing at {field}. The whole JSON counts as the content."
        value = None if found is MISSING else found
    body = bytes_of(value)
    try:
        body.decode()
    except UnicodeDecodeError:
        return body, "Its content is not UTF-8. Its bytes count as they are stored."
    return body, None


def _is_encrypted(cells: SourceRecord) -> bool:
    return text_of(cells.get(_ENCRYPTED)) in ("1", "true")
