"""Writes a document as a PDF. The layout is the program `pdf.typ`, which is given the document as JSON."""

import base64
import json
import re
import unicodedata
from collections.abc import Iterator
from importlib import resources
from itertools import islice
from typing import Any

import typst

from carrel.authoring.markdown import tree
from carrel.authoring.markdown.pictures import PreparedPicture
from carrel.authoring.markdown.table_widths import CELL_PADDING
from carrel.authoring.markdown.typesetting import typeset
from carrel.errors import CarrelError, quoted

_LAYOUT = resources.files(__package__).joinpath("pdf.typ").read_text(encoding="utf-8")
_MOST_LETTERS_NAMED = 8
_WORD = re.compile(r'[^\s"\\]+')


def write_pdf(document: tree.Document, pictures: dict[str, PreparedPicture]) -> bytes:
    try:
        return _typeset(document, pictures)
    except typst.TypstError:
        text = _as_json(document.blocks)
        # Fonts may have each letter of a word, and yet none have a letter with its accent.
        for pieces in (list(text), _WORD.findall(text)):
            suspects = [piece for piece in dict.fromkeys(pieces) if not piece.isascii()]
            if missing := list(islice(_without_a_font(suspects, document.page), _MOST_LETTERS_NAMED + 1)):
                raise _no_font(missing) from None
        raise


def _typeset(document: tree.Document, pictures: dict[str, PreparedPicture]) -> bytes:
    inputs = {
        "document": document,
        "pictures": {source: _picture_input(picture) for source, picture in pictures.items()},
        "lengths": {"margin": tree.MARGIN, "cell_padding": CELL_PADDING},
    }
    return typeset(_LAYOUT, {name: _as_json(value) for name, value in inputs.items()})


def _as_json(value: object) -> str:
    return json.dumps(
        value, ensure_ascii=False, default=lambda node: {"kind": type(node).__name__, **vars(node)}
    )


def _picture_input(picture: PreparedPicture) -> dict[str, Any]:
    """Inputs are text, so a picture travels within an SVG. Then no copy of it is ever on disk."""
    size = f'width="{picture.width}" height="{picture.height}"'
    address = f"data:image/{picture.format};base64,{base64.b64encode(picture.data).decode()}"
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{address}"/></svg>'
    return {"svg": svg, "width": picture.width, "height": picture.height}


def _without_a_font(letters: list[str], page: tree.Page) -> Iterator[str]:
    """Find the letters that cannot be set, by trying half of them at a time."""
    sample = tree.Paragraph([tree.Text("\n".join(letters))])
    try:
        _typeset(tree.Document([sample], "Sample", "", "", False, page), {})
    except typst.TypstError:
        if len(letters) <= 1:
            yield from letters
            return
        half = len(letters) // 2
        yield from _without_a_font(letters[:half], page)
        yield from _without_a_font(letters[half:], page)


def _no_font(letters: list[str]) -> CarrelError:
    named = letters[:_MOST_LETTERS_NAMED]
    listed = ", ".join(map(_name_of, named))
    if len(letters) > len(named):
        listed += " and more"
    return CarrelError(
        "invalid_argument",
        f"No font on the server has {listed}, so the PDF cannot show that. Nothing was changed.",
        "Leave those characters out, or write a .docx, which uses its reader's fonts. The operator can install "
        "more fonts, such as fonts-noto-core, fonts-noto-cjk and fonts-noto-color-emoji.",
        characters=named,
    )


def _name_of(letter: str) -> str:
    if len(letter) > 1:
        return quoted(letter, 40)
    code = f"U+{ord(letter):04X}"
    return code if unicodedata.category(letter).startswith("C") else f"{letter} ({code})"
