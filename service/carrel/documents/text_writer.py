"""`TextWriter`, the `out` that every format's reader writes to, in a parser process.

A reader calls `line` for text, `page` and `heading` for structure, `picture` for what OCR may read, `embed`
for a file within the file, and `gap` or `unread` for what it could not read. The text goes straight to a
file. Everything else becomes the record that `finish` returns, from which `document_text.py` answers.
"""

import importlib
import unicodedata
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from carrel.documents import containers, format_table
from carrel.documents.document_text import DRAWING, LOGO, SMALL_PICTURE, Gap, Heading
from carrel.documents.limits import MOST_LEVELS, MOST_PARTS, Limits
from carrel.documents.ocr_batches import DAMAGED, Recogniser
from carrel.documents.refusals import UnreadableError
from carrel.text import encodings

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_HEADINGS = 10_000
_MOST_TITLE_CHARS = 200
_RECENT_GAPS = 10  # a gap that is among so many latest ones is not recorded again


class OutputError(BaseException):
    """The text cannot be stored. It is no `Exception`, so that no reader takes it for damage in its file."""


class TextWriter:
    """Writes one document's text to `target`, and records its pages, headings, inner files and gaps."""

    def __init__(self, target: IO[bytes], limits: Limits, recogniser: Recogniser) -> None:
        self.limits = limits
        self._target = target
        self._recogniser = recogniser
        self._written_bytes = 0
        self._unpacked_bytes = 0
        self._part_count = 0
        self._next_line = 1
        self._has_text = False

        # The file that is being read: the document itself, or a part (a file within it).
        self._part_names: list[str] = []  # from the outermost part; empty for the document itself
        self._kind = ""
        self._page = 0

        self._page_starts: list[int] = []
        self._page_labels: dict[int, str] = {}
        self._headings: list[Heading] = []
        self._part_starts: list[tuple[int, str]] = []  # a line, and the place that begins there
        self._gaps: list[Gap] = []

    def line(self, text: str = "") -> None:
        """Add one line, or several with line feeds between them."""
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n") + "\n")
        self._has_text = self._has_text or not text.isspace()
        try:
            self._written_bytes += self._target.write(text.encode(errors="replace"))
        except OSError as error:
            raise OutputError(error.errno) from None
        self._next_line += text.count("\n")
        if self._written_bytes > self.limits.max_bytes:
            raise UnreadableError("large")

    def page(self, label: str = "", *, announce: bool = False) -> None:
        """Begin a page, slide or sheet. `label` is its printed number or its name.

        With `announce`, the label is a heading and a line of the text, so that a search finds it.
        """
        self._end_page()
        self._page += 1
        label = "" if label == str(self._page) else " ".join(label.split())[:_MOST_TITLE_CHARS]
        if self._part_names:
            self._mark_part_start()
        else:
            self._page_starts.append(self._next_line)
            if label:
                self._page_labels[self._page] = label
        if announce:
            self.heading(label or str(self._page))
        if announce or self._part_names:
            name = f"{self._page_unit().title()} {self._page}"
            self._remark(f"{name}: {label}" if label else name)

    def heading(self, title: str, level: int = 1) -> None:
        """Put the next line into the outline. This writes no text."""
        title = " ".join(title.split())[:_MOST_TITLE_CHARS]
        if title and len(self._headings) < _MOST_HEADINGS:
            self._headings.append(Heading(title, level + len(self._part_names), self._next_line))

    def picture(self, image: Callable[[], "Image"], *, figure: bool = False, small: bool = False) -> None:
        """Add a picture that may hold text: a scanned page, or a `figure` on a page that is otherwise read.

        A `small` figure is as likely a banner, so it is recognised but never reported as unread.
        `image` is called only to recognise it.
        """
        text = self._recogniser.text_of(image)
        if text == DAMAGED:
            if not small:
                self._record_gap("damaged", "a picture" if figure else "")
        elif text:
            self.line(f"[Recognised from a picture; it may hold mistakes]\n{text}\n[End of recognised text]")
        elif not figure:
            self.unread("scanned" if text is None else "blank")
        elif text is None:
            self._record_gap("scanned", SMALL_PICTURE if small else "a picture")

    def drawing(self) -> None:
        """Say that this page has a drawing, such as a signature or a chart. The reader marks its place."""
        self._record_gap("", DRAWING)

    def logo(self) -> None:
        """Say that this page has a small picture which is not handed to OCR."""
        self._record_gap("", LOGO)

    def gap(self, what: str) -> None:
        """Say that something on this page, or in this file, was not read, as in `a chart was not read`."""
        self._record_gap("", what)

    def unread(self, refusal: str) -> None:
        """Say that this page gave no text, and why: one of `refusals`, such as `damaged`."""
        self._record_gap(refusal, "")

    def count_unpacked(self, size: int) -> None:
        """Count bytes that are about to be unpacked. All of one document shares one limit."""
        if self._unpacked_bytes + size > self.limits.max_bytes:
            raise UnreadableError("large")
        self._unpacked_bytes += size

    def embed(self, name: str, content: Callable[[], bytes], *, label: str = "Attachment") -> None:
        """Read a file within this one. If it cannot be read, that is said, and the caller goes on."""
        self.read_part(name, lambda: self._read_inner_file(name, content()), label=label)

    def read_part(self, name: str, read: Callable[[], None], *, label: str = "Attachment") -> None:
        """As `embed`, for a part that the caller reads itself, such as a forwarded message."""
        self._part_count += 1
        if self._part_count > MOST_PARTS:
            if self._part_count == MOST_PARTS + 1:
                what = f"the files past the first {MOST_PARTS} were not read"
                self._gaps.append(Gap(part="", page=0, refusal="", what=what))
                self._remark(f"Not read: this and all further files, past the limit of {MOST_PARTS}")
            return
        name = " ".join(name.split())[-_MOST_TITLE_CHARS:] or "unnamed"
        self.heading(name)
        outer_kind = self._kind
        outer_page = self._page
        self._part_names.append(name)
        self._page = 0
        self._mark_part_start()
        self.line(f"[{label}: {name}]")
        try:
            if len(self._part_names) > MOST_LEVELS:
                raise UnreadableError("nested")
            _run_reader(read)
        except UnreadableError as error:
            self._page = 0
            self.unread(error.refusal)
            self.line(f"[Not read: it is {error.cause}]")
        finally:
            self._part_names.pop()
            self._kind = outer_kind
            self._page = outer_page
            self._mark_part_start()

    def read(self, kind: str, data: bytes) -> None:
        """Run the reader of the format `kind` on `data`, unless it is a container that holds another format."""
        self._kind = containers.kind_of(data) or kind
        package = "carrel.documents.formats"
        if folder := format_table.FORMATS[self._kind].folder:
            package += f".{folder}"
        _run_reader(lambda: importlib.import_module(f"{package}.{self._kind}").read(data, self))

    def decode(self, data: bytes, declared: str | None = None) -> str:
        """Decode bytes by the charset that they are `declared` to have. If it must be guessed, a line says so."""
        decoded = encodings.decode_declared(data, declared, self.limits.encodings)
        if decoded.guess:
            self._remark(f"The encoding is a guess: {decoded.guess}")
        return decoded.text

    def finish(self) -> dict[str, Any]:
        """End the text, and return the record that is cached with it."""
        self._end_page()
        return {
            "kind": self._kind,
            "has_text": self._has_text,
            "pages": self._page_starts,
            "labels": self._page_labels,
            "headings": self._headings,
            "parts": self._part_starts,
            "gaps": self._gaps,
        }

    def _read_inner_file(self, name: str, data: bytes) -> None:
        head = data[: encodings.HEAD]
        if encodings.detect(data, self.limits.encodings, complete=False):
            kind = _kind_of_inner_text(head, name)
        else:
            kind = format_table.kind_of_binary(head, name) or containers.kind_of(data)
            if kind is None:
                raise UnreadableError("unknown")
        if kind:
            self.read(kind, data)
        else:
            self.line(self.decode(data).rstrip("\r\n"))

    def _remark(self, words: str) -> None:
        """Write a line of Carrel's own, which does not make an unreadable document one that has text."""
        had_text = self._has_text
        self.line(f"[{words}]")
        self._has_text = had_text

    def _end_page(self) -> None:
        """Give an empty page a line, so that no two pages start on the same one."""
        if not self._part_names and self._page_starts and self._page_starts[-1] == self._next_line:
            self.line()

    def _page_unit(self) -> str:
        return format_table.FORMATS[self._kind].unit

    def _mark_part_start(self) -> None:
        """Record where the next line comes from, as in `a.zip > b.pdf, page 2`."""
        place = " > ".join(self._part_names)
        if self._part_names and self._page:
            place += f", {self._page_unit()} {self._page}"
        self._part_starts.append((self._next_line, place))

    def _record_gap(self, refusal: str, what: str) -> None:
        gap = Gap(" > ".join(self._part_names), self._page, refusal, what)
        if gap not in self._gaps[-_RECENT_GAPS:]:
            self._gaps.append(gap)


def _kind_of_inner_text(head: bytes, name: str) -> str | None:
    """Tell the format of a text within a document. Here content counts also under a name that is no document's."""
    kind = format_table.kind_of_text(head, name, markup=True) or format_table.kind_by_text_signature(head)
    if kind == "html" and "." in name and not format_table.has_suffix(name):  # Markdown or a template
        return None
    return kind


def _run_reader(read: Callable[[], None]) -> None:
    """Call `read`, and turn whatever it raises into an UnreadableError."""
    try:
        read()
    except UnreadableError:
        raise
    except MemoryError:
        raise UnreadableError("large") from None
    except Exception as error:  # each library has its own ways to say it
        raise UnreadableError("damaged") from error
