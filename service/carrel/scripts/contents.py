"""Reading a whole file of a draft, as text or as bytes, and giving one exact bytes."""

from carrel import documents
from carrel.change.plan_nodes import NewContent
from carrel.errors import CarrelError, quoted
from carrel.files import read_lines
from carrel.files.states import State
from carrel.files.versions import content_digest
from carrel.jail import PartFile
from carrel.operations.raw_write import put_file
from carrel.operations.text_files import needs_a_format, way_to_change
from carrel.results.changes import WriteResult
from carrel.results.files import View
from carrel.scripts.draft import Draft
from carrel.text import encodings

ALL_LINES = 1 << 40


def read_bytes(draft: Draft, path: str) -> tuple[str, bytes]:
    """The real path and the bytes of a file, or of a part of one."""
    _count_if_lent(draft, path)
    with documents.open_file_or_part(draft.view, path) as (path, file):
        draft.budget.check_size(path, file.stat.st_size)
        if isinstance(file, PartFile) and file.caveat:
            draft.remarks.add(path, file.caveat)
        return path, file.read()


def read_text(draft: Draft, path: str, *, as_stored: bool = False, encoding: str | None = None) -> str:
    """A file's whole text. With `as_stored`, a mail or a web page is its source, as `open` gives it elsewhere."""
    view: View = "auto"
    _count_if_lent(draft, path)
    with documents.open_file_or_part(draft.view, path) as (real_path, file):
        if not needs_a_format(real_path):
            draft.budget.check_size(real_path, file.stat.st_size)
            if as_stored or not documents.has_suffix(real_path):
                data = file.read()
                is_whole = not isinstance(file, PartFile) or not file.caveat
                if is_whole and not encoding and _is_plain_utf8(data, real_path, as_stored):
                    return data.decode()
                if as_stored and not encodings.is_binary(data[: encodings.HEAD]):
                    view = "source"
    result = read_lines.read_file(draft.view, path, limit=ALL_LINES, view=view, encoding=encoding)
    if result["truncated"]:
        raise draft.budget.out_of_memory()
    draft.remarks.add_from("read_text", result)
    return result["content"]


def write_bytes(draft: Draft, path: str, data: bytes) -> WriteResult:
    """Plan a file with exactly these bytes. They are refused if they could not be what its name promises."""
    if needs_a_format(path) and not encodings.is_binary(data[: encodings.HEAD]):
        raise CarrelError(
            "binary_file",
            f"These bytes are text, and would not open as {quoted(path)}.",
            way_to_change(path),
        )
    plan = draft.to_change()
    state = State("file", content_digest([data]), len(data))
    return put_file(plan.view, plan, path, NewContent.of(data), state, None)


def _count_if_lent(draft: Draft, path: str) -> None:
    """The draft counts its own files as it opens them."""
    if draft.is_lent(path):
        draft.budget.count_read(path)


def _is_plain_utf8(data: bytes, path: str, as_stored: bool) -> bool:
    """Whether the bytes are the text already, which spares counting and cutting lines."""
    head = data[: encodings.HEAD]
    if encodings.is_binary(head) or not encodings.is_clean_utf8(data):
        return False
    return as_stored or documents.kind_of_text(head, path) is None
