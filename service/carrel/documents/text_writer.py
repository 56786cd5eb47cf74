"""What a format's reader writes to: the text, its pages and headings, and an account of what was not read."""

import importlib
import unicodedata
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from carrel.documents import charsets, containers, format_table
from carrel.documents.document_text import SMALL_PICTURE, Gap
from carrel.documents.limits import MOST_LEVELS, MOST_PARTS, Limits
from carrel.documents.ocr_batches import DAMAGED, Recogniser
from carrel.documents.refusals import UnreadableError
from carrel.text import encodings

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_HEADINGS, _TITLE_CHARS = 10_000, 200


class OutputError(BaseException):
    """The text cannot be stored. It is no `Exception`, so that no reader takes it for damage in its file."""


class TextWriter:
    def __init__(self, target: IO[bytes], limits: Limits, recogniser: Recogniser) -> None:
        self.limits = limits
        self._target, self._recogniser = target, recogniser
        self._size = self._unpacked = self._embedded = 0
        self._line, self._has_text = 1, False
        self._kind = ""
        self._names: list[str] = []  # of the files within files that lead to the one being read
        self._page = 0
        self._pages: list[int] = []
        self._labels: dict[int, str] = {}
        self._headings: list[tuple[str, int, int]] = []
        self._parts: list[tuple[int, str]] = []
        self._gaps: list[Gap] = []

    def line(self, text: str = "") -> None:
        """Add one line, or several with line feeds between them."""
        data = unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n") + "\n")
        self._has_text = self._has_text or not data.isspace()
        try:
            self._size += self._target.write(data.encode(errors="replace"))
        except OSError as error:
            raise OutputError(error.errno) from None
        self._line += data.count("\n")
        if self._size > self.limits.max_bytes:
            raise UnreadableError("large")

    def page(self, label: str = "", *, announce: bool = False) -> None:
        """Begin a page, slide or sheet. `label` is its printed number or its name.

        With `announce`, the label is a heading and a line of the text, so that a search finds it.
        """
        self._end_page()
        self._page += 1
        label = "" if label == str(self._page) else " ".join(label.split())[:_TITLE_CHARS]
        if self._names:
            self._parts.append((self._line, self._place()))
        else:
            self._pages.append(self._line)
            if label:
                self._labels[self._page] = label
        if announce:
            self.heading(label or str(self._page))
        if announce or self._names:
            self._remark(
                f"{format_table.FORMATS[self._kind].unit.title()} {self._page}{label and ': '}{label}"
            )

    def heading(self, title: str, level: int = 1) -> None:
        """Put the next line into the outline. This writes no text."""
        if (title := " ".join(title.split())[:_TITLE_CHARS]) and len(self._headings) < _MOST_HEADINGS:
            self._headings.append((title, level + len(self._names), self._line))

    def picture(self, image: Callable[[], "Image"], *, figure: bool = False, small: bool = False) -> None:
        """A picture that may hold text: a scanned page, or a `figure` on a page that is otherwise read.

        A `small` figure is as likely a banner, so it is recognised but never reported as unread.
        `image` is called only to recognise it.
        """
        text = self._recogniser.text_of(image)
        if text == DAMAGED:
            if not small:
                self._note_gap("damaged", "a picture" * figure)
        elif text:
            self.line(f"[Recognised from a picture; it may hold mistakes]\n{text}\n[End of recognised text]")
        elif not figure:
            self.unread("scanned" if text is None else "blank")
        elif text is None:
            self._note_gap("scanned", SMALL_PICTURE if small else "a picture")

    def gap(self, what: str) -> None:
        """Say that something on this page, or in this file, was not read, as in `a chart was not read`."""
        self._note_gap("", what)

    def unread(self, refusal: str) -> None:
        """Say that this page gave no text, and why: one of `refusals`, such as `damaged`."""
        self._note_gap(refusal, "")

    def unpack(self, size: int) -> None:
        """Call this before unpacking that many bytes. All of one document shares one limit."""
        if self._unpacked + size > self.limits.max_bytes:
            raise UnreadableError("large")
        self._unpacked += size

    def embed(self, name: str, content: Callable[[], bytes], *, label: str = "Attachment") -> None:
        """Read a file within this one. If it cannot be read, that is said, and the caller goes on."""
        self.within(name, lambda: self._read_file(name, content()), label=label)

    def within(self, name: str, read: Callable[[], None], *, label: str = "Attachment") -> None:
        """As `embed`, for a part that the caller reads itself, such as a forwarded message."""
        self._embedded += 1
        if self._embedded > MOST_PARTS:
            if self._embedded == MOST_PARTS + 1:
                self._gaps.append(Gap("", 0, "", f"the files past the first {MOST_PARTS} were not read"))
                self._remark(f"Not read: this and all further files, past the limit of {MOST_PARTS}")
            return
        name = " ".join(name.split())[-_TITLE_CHARS:] or "unnamed"
        self.heading(name)
        outer = self._kind, self._page
        self._names.append(name)
        self._page = 0
        self._parts.append((self._line, self._place()))
        self.line(f"[{label}: {name}]")
        try:
            if len(self._names) > MOST_LEVELS:
                raise UnreadableError("nested")
            _guarded(read)
        except UnreadableError as error:
            self._page = 0
            self.unread(error.refusal)
            self.line(f"[Not read: it is {error.cause}]")
        finally:
            self._names.pop()
            self._kind, self._page = outer
            self._parts.append((self._line, self._place()))

    def read(self, kind: str, data: bytes) -> None:
        """Read `data` as that format. A reader calls it to hand over a file that is not what its name says."""
        self._kind = containers.kind_of(data) or kind
        place = ("carrel.documents.formats", format_table.FORMATS[self._kind].folder, self._kind)
        _guarded(lambda: importlib.import_module(".".join(filter(None, place))).read(data, self))

    def decode(self, data: bytes, declared: str | None = None) -> str:
        """Bytes as text, by the charset that they are `declared` to have. A guess is named, on a line."""
        text, guess = charsets.decode(data, declared, self.limits.encodings)
        if guess:
            self._remark(f"The encoding is a guess: {guess}")
        return text

    def finish(self) -> dict[str, Any]:
        """The record that `text.Text` is made from."""
        self._end_page()
        return {
            "kind": self._kind,
            "has_text": self._has_text,
            "pages": self._pages,
            "labels": self._labels,
            "headings": self._headings,
            "parts": self._parts,
            "gaps": self._gaps,
        }

    def _read_file(self, name: str, data: bytes) -> None:
        head = data[: encodings.HEAD]
        if encodings.detect(data, self.limits.encodings, complete=False):
            kind = format_table.kind_of_text(head, name, markup=True) or format_table.kind_by_text(head)
            if kind == "html" and "." in name and not format_table.has_suffix(name):  # Markdown or a template
                kind = None
        elif not (kind := format_table.kind_of(head, name) or containers.kind_of(data)):
            raise UnreadableError("unknown")
        if kind:
            self.read(kind, data)
        else:
            self.line(self.decode(data).rstrip("\r\n"))

    def _remark(self, words: str) -> None:
        """A line of Carrel's own, which does not make an unreadable document one that has text."""
        had_text = self._has_text
        self.line(f"[{words}]")
        self._has_text = had_text

    def _end_page(self) -> None:
        """Every page has a line, so that no two start on one."""
        if not self._names and self._pages and self._pages[-1] == self._line:
            self.line()

    def _place(self) -> str:
        page = f", {format_table.FORMATS[self._kind].unit} {self._page}" if self._names and self._page else ""
        return " > ".join(self._names) + page

    def _note_gap(self, refusal: str, what: str) -> None:
        gap = Gap(" > ".join(self._names), self._page, refusal, what)
        if gap not in self._gaps[-10:]:
            self._gaps.append(gap)


def _guarded(read: Callable[[], None]) -> None:
    try:
        read()
    except UnreadableError:
        raise
    except MemoryError:
        raise UnreadableError("large") from None
    except Exception as error:  # each library has its own ways to say it
        raise UnreadableError("damaged") from error
