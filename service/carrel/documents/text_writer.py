"""`TextWriter`, the `out` that every format's reader writes to, in a parser process.

A reader calls `line` for text, `page` and `heading` for structure, `picture` for what OCR may read, `embed`
for a file within the file, and `gap` or `unread` for what it could not read. The text goes straight to a
file. Everything else becomes the record that `finish` returns, from which `document_text.py` answers.
"""

import importlib
import json
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

from carrel.documents import containers, format_table
from carrel.documents.document_text import (
    DRAWING,
    PAST_THE_LIMIT,
    SMALL_PICTURE,
    Gap,
    Heading,
    InnerFile,
    PlacedPicture,
)
from carrel.documents.limits import MOST_LEVELS, MOST_PARTS, Limits
from carrel.documents.ocr_batches import DAMAGED, Recogniser
from carrel.documents.part_names import CurrentFile, PartPath
from carrel.documents.refusals import UnreadableError, refusing_damage
from carrel.documents.structure import Structure, StructureKind
from carrel.text.charsets import decode_declared

if TYPE_CHECKING:
    from PIL.Image import Image

_ILLEGIBLE = "[illegible]"  # what OCR gives for words that it cannot make out
_MOST_HEADINGS = 10_000
_MOST_PICTURES = 10_000
_MOST_STRUCTURES = 50_000  # further lines are shown as their text, which says the same
_MOST_TITLE_CHARS = 200
_TIME_FOR_PAGES = 0.6  # of the time limit; what was read by then is worth more than a refusal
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
        self._page_seconds = 0.0
        self._part_count = 0
        self._next_line = 1
        self._has_text = False

        self._file = CurrentFile()
        self._picture_texts: dict[str, str | None] = {}  # by their keys

        self._page_starts: list[int] = []
        self._page_labels: dict[int, str] = {}
        self._headings: list[Heading] = []
        self._part_starts: list[tuple[int, str, str]] = []  # a line, and the place and path that begin there
        self._pictures: list[PlacedPicture] = []
        self._structures: list[Structure] = []
        self._gaps: list[Gap] = []
        self._guesses: dict[str, str] = {}  # a part's path, and its guessed encoding

    def line(self, text: str = "") -> None:
        """Add one line, or several with line feeds between them."""
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n") + "\n")
        self._has_text = self._has_text or not text.isspace()
        self._write(text.encode(errors="replace"))
        self._next_line += text.count("\n")
        if self._written_bytes > self.limits.max_bytes:
            raise UnreadableError("large")

    @property
    def next_line(self) -> int:
        """The number that the next line will have."""
        return self._next_line

    @contextmanager
    def structured(self, kind: StructureKind, **facts: Any) -> Iterator[None]:
        """Record what the lines are that are written within the `with`. `structure.py` lists the kinds."""
        first_line = self._next_line
        yield
        if self._next_line > first_line and len(self._structures) < _MOST_STRUCTURES:
            self._structures.append(Structure(first_line, self._next_line - 1, kind, facts))

    def page(self, label: str = "", *, announce: bool = False) -> None:
        """Begin a page, slide or sheet. `label` is its printed number or its name.

        With `announce`, the label is a heading and a line of the text, so that a search finds it.
        """
        self._end_page()
        self._file.page += 1
        label = "" if label == str(self._file.page) else " ".join(label.split())[:_MOST_TITLE_CHARS]
        if self._file.nesting:
            self._mark_part_start()
        else:
            self._page_starts.append(self._next_line)
            if label:
                self._page_labels[self._file.page] = label
        if announce:
            self.heading(label or str(self._file.page))
        if announce or self._file.nesting:
            name = f"{self._page_unit().title()} {self._file.page}"
            self._remark(f"{name}: {label}" if label else name)

    def heading(self, title: str, level: int = 1) -> None:
        """Put the next line into the outline. This writes no text."""
        title = " ".join(title.split())[:_MOST_TITLE_CHARS]
        if title and len(self._headings) < _MOST_HEADINGS:
            self._headings.append(Heading(title, level + len(self._file.nesting), self._next_line))

    def picture(
        self, image: Callable[[], "Image"], *, figure: bool = False, small: bool = False, key: str = ""
    ) -> None:
        """Add a picture that may hold text: a scanned page, or a `figure` on a page that is otherwise read.

        A `small` figure is as likely a logo, and is reported briefly. Pictures with the same `key` are recognised
        once, and a small one's words are written once. `image` is called only to recognise it.
        """
        is_repeat = key in self._picture_texts
        text = self._picture_texts[key] if is_repeat else self._recogniser.text_of(image)
        if key:
            self._picture_texts[key] = text
        if text and small and is_repeat:
            return
        if text == DAMAGED:
            self._record_gap("damaged", "a picture" if figure else "")
        elif text == _ILLEGIBLE:
            self._record_gap("illegible", "a picture" if figure else "")
        elif text:
            self.line(f"[Recognised from a picture; it may hold mistakes]\n{text}\n[End of recognised text]")
            if _ILLEGIBLE in text:
                self.gap("some text in a picture was not recognised")
        elif not figure:
            self.unread("scanned" if text is None else "blank")
        elif text is None:
            self._record_gap("scanned", SMALL_PICTURE if small else "a picture")

    def drawing(self) -> None:
        """Say that this page has a drawing, such as a signature or a chart. The reader marks its place."""
        self._record_gap("", DRAWING)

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

    def count_page_time(self, seconds: float) -> None:
        """Count the processor time that a PDF's page took. All the PDFs in one document share one limit."""
        self._page_seconds += seconds

    @property
    def is_out_of_time(self) -> bool:
        return self._page_seconds > _TIME_FOR_PAGES * self.limits.seconds

    def embed(
        self,
        name: str,
        content: Callable[[], bytes],
        *,
        label: str = "Attachment",
        charset: str | None = None,
    ) -> None:
        """Read a file within this one. If it cannot be read, that is said, and the caller goes on.

        `charset` is what a plain text is declared to be in.
        """
        file = InnerFile(name, label, lambda: self._read_inner_file(name, content(), charset), content)
        self._add_part(file, lambda: self._file.names.claim(name or "unnamed"))

    def embed_member(self, path: str, content: Callable[[], bytes], size: int) -> None:
        """As `embed`, for an archive's file, which may lie in folders."""
        file = InnerFile(path, "File", lambda: self._read_inner_file(path, content()), content, size)
        self._add_part(file, lambda: self._file.names.claim_member(path))

    def embed_message(self, name: str, read: Callable[[], None], as_eml: Callable[[], bytes]) -> None:
        """As `embed`, for a forwarded message, which the caller has parsed already and reads itself."""
        file_name = name if name.lower().endswith(".eml") else f"{name or 'unnamed'}.eml"
        self._add_part(InnerFile(name, "Attachment", read, as_eml), lambda: self._file.names.claim(file_name))

    def folder(self, path: str) -> None:
        """Add a folder of an archive, which may be empty."""
        self._file.names.claim_folder(path)

    def embed_picture(self, data: bytes, key: str, suffix: str, name: str = "") -> None:
        """Make a picture a part, so that it can be shown. Those with one `key` and no `name` are one part."""
        paths = self._file.picture_paths
        key = f"{key} {name}"
        if key in paths:
            self._note_picture(self._file.prefix + paths[key])
        else:
            paths[key] = self._file.names.claim(name or f"picture-{len(paths) + 1}{suffix}").path
            self._keep_picture(paths[key], data)

    def read(self, kind: str, data: bytes, *, formulas: bool = False) -> None:
        """Run the reader of the format `kind` on `data`, unless it is a container that holds another format.

        With `formulas` it must be a workbook, which is read for the view that shows them.
        """
        kind = self._file.kind = containers.kind_of(data) or kind
        if formulas and self._page_unit() != "sheet":
            raise UnreadableError("no_formulas")
        package = "carrel.documents.formats"
        if folder := format_table.FORMATS[kind].folder:
            package += f".{folder}"
        with refusing_damage():
            reader = importlib.import_module(f"{package}.{kind}")
            read = reader.read_formulas if formulas else reader.read
            read(data, self)

    def decode(self, data: bytes, declared: str | None = None) -> str:
        """Decode bytes by the charset that they are `declared` to have. If it must be guessed, a line says so."""
        decoded = decode_declared(data, declared, self.limits.encodings)
        if decoded.guess:
            self._guesses[self._file.prefix.removesuffix("/")] = decoded.guess
            self._remark(f"The encoding is a guess: {decoded.guess}")
        return decoded.text

    def finish(self) -> dict[str, Any]:
        """End the text, and return the record that is cached with it."""
        self._end_page()
        return {
            "kind": self._file.kind,
            "has_text": self._has_text,
            "out_of_time": self.is_out_of_time,
            "pages": self._page_starts,
            "labels": self._page_labels,
            "headings": self._headings,
            "parts": self._part_starts,
            "pictures": self._pictures,
            "structures": json.dumps(self._structures),  # as one string, which a search need not parse
            "gaps": self._gaps,
            "guesses": self._guesses,
        }

    def _write(self, data: bytes) -> None:
        try:
            self._written_bytes += self._target.write(data)
        except OSError as error:
            raise OutputError(error.errno) from None

    def _add_part(self, file: InnerFile, claim_path: Callable[[], PartPath]) -> None:
        self._part_count += 1
        if self._part_count <= MOST_PARTS:
            self._write_part(file, claim_path())
        elif self._part_count == MOST_PARTS + 1:
            self._gaps.append(Gap(part="", page=0, refusal="", what=PAST_THE_LIMIT))
            self._remark(f"Not read: this and all further files, past the limit of {MOST_PARTS}")

    def _write_part(self, file: InnerFile, claimed: PartPath) -> None:
        name = claimed.path if claimed.is_numbered else file.name
        name = " ".join(name.split())[-_MOST_TITLE_CHARS:] or "unnamed"
        self.heading(name)
        outer = self._file
        self._file = CurrentFile((*outer.nesting, name), f"{outer.prefix}{claimed.path}/", outer.kind)
        self._mark_part_start()
        with self.structured("part", path=self._file.prefix.removesuffix("/")):
            self.line(f"[{file.label}: {name}]")
        try:
            if len(self._file.nesting) > MOST_LEVELS:
                raise UnreadableError("nested")
            with refusing_damage():
                file.read()
        except UnreadableError as error:
            self._file.page = 0
            self.unread(error.refusal)
            self.line(f"[Not read: it is {error.cause}]")
        finally:
            self._file = outer
            self._mark_part_start()

    def _read_inner_file(self, name: str, data: bytes, charset: str | None = None) -> None:
        if charset:
            data = self.decode(data, charset).encode()
        kind = containers.kind_of_part(name, data, self.limits.encodings)
        if kind == "picture":
            self._note_picture(self._file.prefix.removesuffix("/"))
        if kind:
            self.read(kind, data)
        else:
            self.line(self.decode(data).rstrip("\r\n"))

    def _keep_picture(self, path: str, data: bytes) -> None:
        self._note_picture(self._file.prefix + path)

    def _note_picture(self, path: str) -> None:
        """Record that a picture stands at the last line, or at the start of a page that has none yet."""
        page_start = self._page_starts[-1] if self._page_starts else 1
        line = max(self._next_line - 1, page_start)
        if len(self._pictures) < _MOST_PICTURES:
            self._pictures.append(PlacedPicture(path, line, len(self._page_starts)))

    def _remark(self, words: str) -> None:
        """Write a line of Carrel's own, which does not make an unreadable document one that has text."""
        had_text = self._has_text
        self.line(f"[{words}]")
        self._has_text = had_text

    def _end_page(self) -> None:
        """Give an empty page a line, so that no two pages start on the same one."""
        if not self._file.nesting and self._page_starts and self._page_starts[-1] == self._next_line:
            self.line()

    def _page_unit(self) -> str:
        return format_table.FORMATS[self._file.kind].unit

    def _mark_part_start(self) -> None:
        """Record where the next line comes from, as in `a.zip > b.pdf, page 2`."""
        place = " > ".join(self._file.nesting)
        if self._file.nesting and self._file.page:
            place += f", {self._page_unit()} {self._file.page}"
        self._part_starts.append((self._next_line, place, self._file.prefix.removesuffix("/")))

    def _record_gap(self, refusal: str, what: str) -> None:
        gap = Gap(" > ".join(self._file.nesting), self._file.page, refusal, what)
        if gap not in self._gaps[-_RECENT_GAPS:]:
            self._gaps.append(gap)
