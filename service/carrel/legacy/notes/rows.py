"""From a row of the source to the note that it becomes."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from carrel.files.notes import first_line, header, one_line
from carrel.legacy.notes.layout import Layout
from carrel.legacy.source.column_mapping import ColumnPath
from carrel.legacy.source.deletion_marks import is_hidden, unknown_status
from carrel.legacy.source.json_columns import MISSING, at_path, has_text, parse
from carrel.legacy.source.values import bytes_of, id_of, nanoseconds_of, text_of

_ENCRYPTED = "encryption_applied"  # Joplin leaves such a note's title and body empty
_UNTITLED_CHARS = 60
_TITLE_CHARS = 255
_FIRST_LINE_BYTES = 32 << 10


class Note(NamedTuple):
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
    is_hidden: bool = False
    odd_status: str | None = None
    """`COLUMN=VALUE`, if it cannot be told whether that status hides the note."""


def columns_needed(layout: Layout, columns: Iterable[str]) -> list[str]:
    fields = [*layout.fields.values(), *(mark.field for mark in layout.marks)]
    wanted = {_ENCRYPTED, *(field.column for field in fields)}
    return [name for name in columns if name in wanted]


def notes_of(
    layout: Layout, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> Iterator[tuple[Note, bytes]]:
    """Each row's note, and its file's content."""
    plain_fields = {name: field for name, field in layout.fields.items() if name != "content"}
    for row in rows:
        cells = dict(zip(columns, row, strict=True))
        values = {name: field.value_in(cells) for name, field in plain_fields.items()}
        refusal = "It is encrypted. Let its application decrypt it first." if _is_encrypted(cells) else None
        note, data = _note(values, *_body(cells, layout.fields["content"]), refusal)
        if layout.marks and is_hidden(layout.marks, cells):
            note = note._replace(is_hidden=True)
        elif layout.marks:
            note = note._replace(odd_status=unknown_status(layout.marks, cells))
        yield note, data


def _note(
    values: Mapping[str, Any], body: bytes, warning: str | None, refusal: str | None
) -> tuple[Note, bytes]:
    row_id, title = id_of(values.get("id")), one_line(text_of(values.get("title")))
    description = (
        one_line(text_of(values.get("description")))
        or title
        or first_line(body[:_FIRST_LINE_BYTES].decode("utf-8-sig", "replace"))
        or f"Note {row_id}"
    )
    data = header(description).encode() + body
    created, updated = nanoseconds_of(values.get("created")), nanoseconds_of(values.get("updated"))
    if updated is None and values.get("updated"):
        warning = warning or "Its time of update cannot be read, so it cannot be the file's."
    note = Note(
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


def _body(cells: Mapping[str, Any], field: ColumnPath) -> tuple[bytes, str | None]:
    """The content, and a warning if it is not plain text. Whatever it is, nothing of it is dropped."""
    value = cells[field.column]
    if field.path:
        if (document := parse(value)) is MISSING:
            warning = f"The JSON in {field.column} is broken. It counts as the content, as it is stored."
            return bytes_of(value), warning
        if (found := at_path(document, field.path)) in (MISSING, None) and has_text(document):
            return bytes_of(value), f"There is nothing at {field}. The whole JSON counts as the content."
        value = None if found is MISSING else found
    body = bytes_of(value)
    try:
        body.decode()
    except UnicodeDecodeError:
        return body, "Its content is not UTF-8. Its bytes count as they are stored."
    return body, None


def _is_encrypted(cells: Mapping[str, Any]) -> bool:
    return text_of(cells.get(_ENCRYPTED)) in ("1", "true")
