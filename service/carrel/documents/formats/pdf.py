"""The text of a PDF, through PDFium."""

import re
import unicodedata
from typing import Any

import pypdfium2  # type: ignore[import-untyped,unused-ignore]

from carrel.documents.refusals import UnreadableError
from carrel.documents.transcript import Transcript

# PDFium joins a word that a hyphen splits over two lines, and leaves one of these in its place.
_JOINED_WORD = re.compile("[\x02\ufffe](\\S*) ?\n?")
_WORD_GAP = 0.12  # of the height of a line
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_CLEAN = _LIGATURES | dict.fromkeys([*range(9), *range(11, 32), 0xFFFF], " ") | {0xAD: "", 0xA0: " "}


def read(data: bytes, out: Transcript) -> None:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise UnreadableError("encrypted" if locked else "damaged") from None
    with document:
        respace = "Ghostscript" in document.get_metadata_value("Producer")
        for index in range(len(document)):
            out.page()
            try:
                page = document[index]
                letters = page.get_textpage()
                if text := _tidy(_spaced_by_place(letters) if respace else letters.get_text_range()):
                    out.line(text)
                else:
                    out.picture(lambda: page.render(scale=2.5).to_pil())  # noqa: B023
                page.close()
            except pypdfium2.PdfiumError:
                out.unread("damaged")


def _spaced_by_place(letters: Any) -> str:
    """Ghostscript kerns with spaces (`ev er`) and leaves real ones out, so there the gaps must decide."""
    text: str = letters.get_text_range()
    if len(text) != letters.count_chars():
        return text
    pieces, last, last_box = [], -1, (0.0, 0.0, 0.0, 0.0)
    for at, char in enumerate(text):
        if char != " ":
            left, bottom, _, top = box = letters.get_charbox(at, loose=True)
            on_one_line = abs(bottom - last_box[1]) < 0.1 and left > last_box[0]
            if on_one_line and char.isalnum() and text[last].isalnum():
                pieces.append(" " * (left - last_box[2] > _WORD_GAP * (top - bottom)) + char)
            else:
                pieces.append(text[last + 1 : at + 1])
            last, last_box = at, box
    return "".join(pieces)


def _tidy(text: str) -> str:
    """Words as a reader would type them into a search."""
    text = _JOINED_WORD.sub(
        lambda found: re.sub("[\x02\ufffe]", "", found[1]) + "\n", text.replace("\r\n", "\n")
    )
    return unicodedata.normalize("NFC", text.translate(_CLEAN)).rstrip()
