"""The files that a script has opened for writing.

Each `write` is a call from the sandbox. They are collected here, and go into the plan only when something else might
see them, so that a file of many lines is planned once.
"""

from dataclasses import dataclass, field

from carrel.errors import bad_argument, quoted
from carrel.operations.edit_word import is_word_file
from carrel.operations.text_files import check_text_fits, encodable
from carrel.operations.write import write_file
from carrel.operations.write_document import check_replaceable, is_made_from_text
from carrel.operations.write_target import write_target
from carrel.scripts import contents
from carrel.scripts.draft import Draft
from carrel.text.encodings import Encoding


@dataclass
class _OpenFile:
    path: str
    """Its real path."""
    is_binary: bool
    encoding: str | None
    replaces: bool
    """What it holds is the whole file, and no addition."""
    texts: list[str] = field(default_factory=list)
    data: bytearray = field(default_factory=bytearray)


class OpenFiles:
    """One script's files for writing, by the path under which it opened each."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._files: dict[str, _OpenFile] = {}
        self._unplanned: dict[str, _OpenFile] = {}
        """By real path: those with writes that the plan does not have yet."""

    def open(self, path: str, mode: str, encoding: str | None = None) -> None:
        """Begin a file in the mode `w`, `a`, `wb` or `ab`. What would be refused later is refused now."""
        self.flush(path)
        plan = self._draft.to_change()
        with write_target(plan.view, plan, path) as (location, old):
            file = _OpenFile(location.path, "b" in mode, encoding, replaces="w" in mode or old is None)
            if not file.is_binary and is_made_from_text(file.path) and file.replaces:
                check_replaceable(plan.view, old)
                file.encoding = None
            elif not file.is_binary and old and not file.replaces and is_word_file(old, file.path):
                file.encoding = None
            elif not file.is_binary:
                check_text_fits(plan.view, file.path, old)
        if file.is_binary and not file.replaces:
            file.data += contents.read_bytes(self._draft, file.path)[1]
        self._files[path] = self._unplanned[file.path] = file

    def write_text(self, path: str, text: str) -> None:
        self._draft.budget.count_written(len(text) if text.isascii() else len(text.encode()))
        self._file_to_write(path).texts.append(text)

    def write_bytes(self, path: str, data: bytes, offset: int | None = None) -> None:
        self._draft.budget.count_written(len(data))
        held = self._file_to_write(path).data
        start = len(held) if offset is None else offset
        if not 0 <= start <= len(held):
            raise bad_argument("offset", f"is past the end of {quoted(path)}.", "Write the bytes in order.")
        held[start : start + len(data)] = data

    def flush(self, path: str | None = None) -> None:
        """Plan what has been written: to all files, or only as far as reading this path needs."""
        if not self._unplanned:
            return
        paths = list(self._unplanned)
        if path is not None and (real_path := self._real_path(path)):
            paths = [real_path] if real_path in self._unplanned else []
        for real_path in paths:
            self._plan(self._unplanned[real_path])
            del self._unplanned[real_path]  # only now, so that a file which fails is not forgotten

    def _real_path(self, path: str) -> str | None:
        """The real path of a file that is in the plan, or is about to be. None if that is not certain."""
        if path in self._unplanned:
            return path
        with self._draft.view.locate_if_possible(path) as location:
            return location.path if location and location.kind == "file" else None

    def _file_to_write(self, path: str) -> _OpenFile:
        file = self._files[path]
        if self._unplanned.get(file.path) is not file:
            self.flush(file.path)
            self._unplanned[file.path] = file
        return file

    def _plan(self, file: _OpenFile) -> None:
        draft = self._draft
        plan = draft.plan
        text = "".join(file.texts)
        if file.is_binary:
            contents.write_bytes(draft, file.path, bytes(file.data))
        elif file.replaces and file.encoding:
            with encodable(Encoding(file.encoding, file.encoding), file.path):
                contents.write_bytes(draft, file.path, text.encode(file.encoding))
        elif file.replaces:
            draft.remarks.add_from("open", write_file(plan.view, plan, file.path, text))
            if not is_made_from_text(file.path):  # a document is made anew from all its text
                file.replaces = False
                file.texts.clear()
        else:
            draft.remarks.add_from("open", write_file(plan.view, plan, file.path, text, mode="append"))
            file.texts.clear()
