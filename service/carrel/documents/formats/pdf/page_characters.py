"""Takes the characters of a PDF's page from PDFium, and corrects them where its plain text would mislead.

That is so for symbol fonts, leaders of dots, fonts that do not name their characters, and Ghostscript's spaces.
"""

import ctypes
import math
import re
import unicodedata
from collections import deque
from functools import cached_property
from itertools import groupby, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carrel.documents.formats.pdf.pdfium import Box, c, unchecked
from carrel.documents.formats.shared.symbols import UNKNOWN, in_font

Floats = NDArray[np.float32]
Indexes = NDArray[np.intp]

_WORD_GAP = 0.12  # of the height of a line
_SAMPLE = 64  # asking about every character would double the time that a page takes
_SUSPECT = re.compile("[\x00\x01\x03-\x0c\x0e-\x1f\x80-\x9f\ue000-\uf8ff](?:(?<=\n).)?")  # or first on a line
_MAYBE_SYMBOL = re.compile("[oxq¨ûüýþ\uf020-\uf0ff](?:(?<!\\S.)(?!\\S)|(?<=[\uf020-\uf0ff]))")
_LEADER = re.compile(r"[.·…](?: ?[.·…]){4,}(?=\s*[$€£(]?\s*\d)")  # the dots that lead the eye to a number
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_SPACES = (0x09, 0x0A, 0x0D, 0x20, 0xA0)
_MOST_TILT = 10  # degrees; text that is tilted by more stands in no row
_LIGATURES = {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_TYPED = _LIGATURES | {"\xad": "", "\xa0": " ", "\r": "", "\x02": "-", "\ufffe": "-"}
_UNTYPED = re.compile("[\x00-\x1f\xa0\xad\ufb00-\ufb06\ufffe\uffff]")

_loose_box = unchecked(c.FPDFText_GetLooseCharBox)
_origin = unchecked(c.FPDFText_GetCharOrigin)
_matrix = unchecked(c.FPDFText_GetMatrix)
_font_size = unchecked(c.FPDFText_GetFontSize, ctypes.c_double)
_box_buffer = (ctypes.c_float * (4 * 2048))()
_box_places = [ctypes.byref(_box_buffer, 16 * at) for at in range(2048)]


class PageCharacters:
    """One page's characters and where they are. Other modules add marks to `chars`."""

    def __init__(self, page: Any, *, respace: bool = False) -> None:
        self._page = page.get_textpage()
        self._raw = self._page.raw
        count = self._page.count_chars()
        text = self._page.get_text_range()
        if len(text) != count:
            text = "".join(chr(c.FPDFText_GetUnicode(self._raw, at)) for at in range(count))
        self.chars = list(text)
        """By PDFium's index, so a change replaces an item and never adds one."""
        self.unmapped = 0
        """How many characters are drawn with no word of which they are."""
        self.plain = text
        """As PDFium gives them, one to an index."""
        self.codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        self.sides = self._all_sides(count)
        """The left, bottom, right and top of each."""
        self._is_ink = ~np.isin(self.codes, _SPACES)
        self._struck: set[int] = set()
        self.hidden_ends: list[int] = []
        """The last index of each stretch that is marked as hidden."""
        self._mark_unmapped(text)
        for found in _MAYBE_SYMBOL.finditer(text):
            if (shown := in_font(found[0], self._font_at(found.start()))) != found[0]:
                if self.chars[found.start()] == UNKNOWN:
                    self.unmapped -= 1
                self.chars[found.start()] = shown
        if respace:
            self._space_by_place()
        for found in _LEADER.finditer(text):
            self.chars[found.start() : found.end()] = " " * len(found[0])
            self._is_ink[found.start() : found.end()] = False
        self.ink: Indexes = np.flatnonzero(self._is_ink)
        """The indexes of all but white space."""

    @cached_property
    def boxes(self) -> dict[int, Box]:
        """Where each character is, but for white space."""
        return dict(zip(self.ink.tolist(), map(Box._make, self.sides[self.ink].tolist()), strict=True))

    def within(self, box: Box) -> Indexes:
        """Return the indexes of the characters whose centres are in a box, but for white space."""
        x, y = self._centres
        return self.ink[(box.left <= x) & (x <= box.right) & (box.bottom <= y) & (y <= box.top)]

    def text(self, box: Box) -> str:
        """Return the words in a box, in the order of drawing."""
        is_kept = ~self._is_ink
        is_kept[self.within(box)] = True
        return as_typed("".join(self.chars[at] for at in np.flatnonzero(is_kept).tolist())).strip()

    def origin(self, at: int) -> tuple[float, float]:
        """Return the point on the baseline where a character starts."""
        x = ctypes.c_double()
        y = ctypes.c_double()
        _origin(self._raw, at, ctypes.byref(x), ctypes.byref(y))
        return x.value, y.value

    def ink_box(self, at: int) -> Box:
        """Return the box that hugs a character's shape."""
        return Box(*self._page.get_charbox(at))

    def is_drawn_space(self, at: int) -> bool:
        """Whether a character is a space of the file's, and not one that PDFium has put into a gap."""
        return self.plain[at] in " \xa0" and not c.FPDFText_IsGenerated(self._raw, at)

    def is_beside_a_space(self, at: int) -> bool:
        return any(self.is_drawn_space(each) for each in (at + 1, at - 1) if 0 <= each < len(self.plain))

    def size_at(self, at: int) -> float:
        """Return the size of a character's font on the page."""
        matrix = c.FS_MATRIX()
        _matrix(self._raw, at, ctypes.byref(matrix))
        return float(abs(_font_size(self._raw, at)) * math.hypot(matrix.a, matrix.b))

    def object_at(self, at: int) -> Any:
        """Return the object of the page that draws a character."""
        return c.FPDFText_GetTextObject(self._raw, at)

    @cached_property
    def by_direction(self) -> dict[int | None, Indexes]:
        """The characters, by the clockwise turn, in degrees, that sets them upright. None is for tilted ones."""
        ends = [at for line in _LINE.finditer(self.plain) for at in (line.start(), line.end() - 1)]
        turns = set(map(self._turn_at, ends))
        if len(turns) == 1:
            return {turns.pop(): self.ink}
        groups: dict[int | None, list[int]] = {}
        for at in self.ink.tolist():
            groups.setdefault(self._turn_at(at), []).append(at)
        return {turn: np.array(group) for turn, group in groups.items()}

    def strike(self, places: set[int]) -> None:
        """Mark these characters as struck, but for those that are so already. Each line has its own marks."""
        places = places - self._struck
        self._struck |= places
        for run in self._runs(places):
            self.chars[run[0]] = "~~" + self.chars[run[0]]
            self.chars[run[-1]] += "~~"

    def hide(self, places: set[int]) -> None:
        """Mark these characters as hidden, where they make a word or a number. Each line has its own mark."""
        for run in self._runs(places):
            if any(self.plain[at].isalnum() for at in run):
                self.chars[run[0]] = "[Hidden: " + self.chars[run[0]]
                self.chars[run[-1]] += "]"
                self.hidden_ends.append(run[-1])

    def _runs(self, places: set[int]) -> list[list[int]]:
        """Group the characters that follow one another on a line."""
        if not places:
            return []
        letters_and_line_ends = [at for at, char in enumerate(self.chars) if at in self.boxes or char == "\n"]
        groups = groupby(letters_and_line_ends, places.__contains__)
        return [list(group) for is_chosen, group in groups if is_chosen]

    @cached_property
    def _centres(self) -> tuple[Floats, Floats]:
        left, bottom, right, top = self.sides[self.ink].T
        return (left + right) / 2, (bottom + top) / 2

    def _all_sides(self, count: int) -> Floats:
        """Ask for every character's box. `map` makes the calls, since a loop would take twice as long."""
        sides = np.empty((count, 4), np.float32)
        buffer = np.ctypeslib.as_array(_box_buffer).reshape(-1, 4)
        for start in range(0, count, len(buffer)):
            end = min(start + len(buffer), count)
            deque(map(_loose_box, repeat(self._raw), range(start, end), _box_places), maxlen=0)
            sides[start:end] = buffer[: end - start, [0, 3, 2, 1]]  # PDFium has the top before the bottom
        return np.nan_to_num(sides, copy=False)

    def _turn_at(self, at: int) -> int | None:
        matrix = c.FS_MATRIX()
        _matrix(self._raw, at, ctypes.byref(matrix))
        angle = math.degrees(math.atan2(matrix.b, matrix.a))
        if _font_size(self._raw, at) < 0:
            angle += 180
        turn = round(angle / 90) * 90
        return turn % 360 if abs(angle - turn) < _MOST_TILT else None

    def _font_at(self, at: int) -> str:
        name = ctypes.create_string_buffer(128)
        c.FPDFText_GetFontInfo(self._raw, at, name, len(name), None)
        return name.value.decode("latin-1").rpartition("+")[2]

    def _mark_unmapped(self, text: str) -> None:
        """Replace the characters of fonts with no mapping, for which PDFium gives the codes of the glyphs."""
        suspects = [*range(0, len(text), _SAMPLE), *(found.end() - 1 for found in _SUSPECT.finditer(text))]
        if not any(self._is_unmapped(text, at) for at in suspects):
            return
        fonts: dict[str, list[int]] = {}
        for at in range(len(text)):
            if self._is_unmapped(text, at):
                fonts.setdefault(self._font_at(at), []).append(at)
        for places in fonts.values():
            is_ascii = _reads_as_words("".join(text[at] for at in places))
            for at in places:
                if not (is_ascii and " " <= text[at] <= "~"):
                    self.chars[at] = UNKNOWN
                    self.unmapped += 1

    def _is_unmapped(self, text: str, at: int) -> bool:
        return "\ue000" <= text[at] <= "\uf8ff" or c.FPDFText_HasUnicodeMapError(self._raw, at) == 1

    def _space_by_place(self) -> None:
        """Ghostscript kerns with spaces (`ev er`) and leaves real ones out, so there the gaps must decide."""
        last = -1
        last_box = Box(0, 0, 0, 0)
        for at, char in enumerate(self.chars):
            if char != " ":
                box = Box(*self.sides[at].tolist())
                on_one_line = abs(box.bottom - last_box.bottom) < 0.1 and box.left > last_box.left
                if on_one_line and char.isalnum() and self.chars[last][-1:].isalnum():
                    is_apart = box.left - last_box.right > _WORD_GAP * (box.top - box.bottom)
                    self.chars[last + 1 : at] = [""] * (at - last - 1)
                    self.chars[at] = f" {char}" if is_apart else char
                last = at
                last_box = box


def as_typed(text: str) -> str:
    """Return PDFium's characters as a reader would type them into a search, on one line."""
    text = _UNTYPED.sub(lambda found: _TYPED.get(found[0], " "), text)
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _reads_as_words(codes: str) -> bool:
    """Whether a font's codes are plain ASCII after all, as those of TeX's bitmap fonts are."""
    codes = codes.replace(" ", "")
    small = len(re.findall("[a-z]", codes))
    vowels = len(re.findall("[aeiou]", codes))
    return small > 0.4 * len(codes) and 0.25 < vowels / small < 0.6
