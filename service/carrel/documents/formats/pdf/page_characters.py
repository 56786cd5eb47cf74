"""Takes the characters of a PDF's page from PDFium, and corrects them where its plain text would mislead.

That is so for symbol fonts, raised digits, fonts that do not name their characters, and Ghostscript's spaces.
"""

import ctypes
import re
import unicodedata
from functools import cached_property
from itertools import groupby
from typing import Any

from carrel.documents.formats.pdf.pdfium import Box, c
from carrel.documents.formats.shared.symbols import UNKNOWN, in_font

SPLIT = "\ufffe"
"""Stands for a hyphen and the line end after it, which PDFium takes out from between two letters."""

_WORD_GAP = 0.12  # of the height of a line
_SAMPLE = 64  # asking about every character would double the time that a page takes
_SUSPECT = re.compile("[\x00\x01\x03-\x0c\x0e-\x1f\x80-\x9f\ue000-\uf8ff](?:(?<=\n).)?")  # or first on a line
_MAYBE_SYMBOL = re.compile("[oxq¨ûüýþ\uf020-\uf0ff](?:(?<!\\S.)(?!\\S)|(?<=[\uf020-\uf0ff]))")
_DIGITS = re.compile(r"[0-9][0-9]+(?![0-9]|,[0-9]{3})(?<!,[0-9]{3})")  # but for whole groups of thousands
_LIGATURES = {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_TYPED = _LIGATURES | {"\xad": "", "\xa0": " ", "\x02": SPLIT}
_UNTYPED = re.compile("[\x00-\x08\x0b-\x1f\xa0\xad\ufb00-\ufb06\uffff]")


class PageCharacters:
    """One page's characters and where they are. Other modules add marks to `chars`, and `text` joins them."""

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
        self._struck: set[int] = set()
        self._mark_unmapped(text)
        for found in _MAYBE_SYMBOL.finditer(text):
            if (shown := in_font(found[0], self._font_at(found.start()))) != found[0]:
                if self.chars[found.start()] == UNKNOWN:
                    self.unmapped -= 1
                self.chars[found.start()] = shown
        if respace:
            self._space_by_place()
        for found in _DIGITS.finditer(text):
            self._mark_raised(*found.span())

    @cached_property
    def boxes(self) -> dict[int, Box]:
        """Where each character is, but for white space."""
        return {at: self._box_at(at) for at, char in enumerate(self.chars) if char.strip()}

    def text(self, box: Box | None = None) -> str:
        """Return the words as a reader would type them into a search: all, or those in a box."""
        chars = self.chars
        if box:
            chars = [
                char for at, char in enumerate(chars) if at not in self.boxes or box.holds(self.boxes[at])
            ]
        text = _UNTYPED.sub(lambda found: _TYPED.get(found[0], " "), "".join(chars).replace("\r", ""))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").rstrip()

    def count_at(self, level: float, left: float, right: float) -> int:
        """How many characters a level line touches."""
        return int(c.FPDFText_GetBoundedText(self._raw, left, level + 0.1, right, level, None, 0))

    def strike(self, places: set[int]) -> None:
        """Mark these characters as struck, but for those that are so already. Each line has its own marks."""
        places = places - self._struck
        self._struck |= places
        if not places:
            return
        letters_and_line_ends = [at for at, char in enumerate(self.chars) if at in self.boxes or char == "\n"]
        for is_struck, group in groupby(letters_and_line_ends, places.__contains__):
            if is_struck:
                run = list(group)
                self.chars[run[0]] = "~~" + self.chars[run[0]]
                self.chars[run[-1]] += "~~"

    def _box_at(self, at: int) -> Box:
        rect = c.FS_RECTF()
        c.FPDFText_GetLooseCharBox(self._raw, at, rect)
        return Box(rect.left, rect.bottom, rect.right, rect.top)

    def _font_at(self, at: int) -> str:
        name = ctypes.create_string_buffer(128)
        c.FPDFText_GetFontInfo(self._raw, at, name, len(name), None)
        return name.value.decode("latin-1").rpartition("+")[2]

    def _mark_raised(self, start: int, end: int) -> None:
        """Put `^` before raised digits at a number's end. A power or a footnote's number would read as part of it."""
        first = self._box_at(start)

        def is_raised(at: int) -> bool:
            box = self._box_at(at)
            height = first.top - first.bottom
            is_smaller = box.top - box.bottom < 0.85 * height
            return is_smaller and 0.15 * height < box.bottom - first.bottom < height

        at = end
        while is_raised(at - 1):
            at -= 1
        if at < end:
            self.chars[at] = "^" + self.chars[at]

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
                box = self._box_at(at)
                on_one_line = abs(box.bottom - last_box.bottom) < 0.1 and box.left > last_box.left
                if on_one_line and char.isalnum() and self.chars[last][-1:].isalnum():
                    is_apart = box.left - last_box.right > _WORD_GAP * (box.top - box.bottom)
                    self.chars[last + 1 : at] = [""] * (at - last - 1)
                    self.chars[at] = f" {char}" if is_apart else char
                last = at
                last_box = box


def _reads_as_words(codes: str) -> bool:
    """Whether a font's codes are plain ASCII after all, as those of TeX's bitmap fonts are."""
    codes = codes.replace(" ", "")
    small = len(re.findall("[a-z]", codes))
    vowels = len(re.findall("[aeiou]", codes))
    return small > 0.4 * len(codes) and 0.25 < vowels / small < 0.6
