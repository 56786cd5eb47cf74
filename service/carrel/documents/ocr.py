"""Recognises the text in one picture with RapidOCR. The entry is `text_of`, which runs in a parser process.

The picture is put on white, cut into strips if it is very long, and turned upright. The model then finds
boxes of text, which are laid out as the pieces of a PDF's page are. What it cannot read is given as `[illegible]`,
and so is a script that it does not know, such as Cyrillic.
"""

import os
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import compress
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from carrel.documents.formats.pdf.hyphens import SPLIT
from carrel.documents.formats.pdf.layout import text_lines
from carrel.documents.formats.pdf.pieces import Piece
from carrel.documents.ocr_batches import MODELS, model_file
from carrel.processes import NO_TELEMETRY

_LONGEST_SIDE = 2000
_SHORTEST_SIDE = 16
_LEGIBLE_CONFIDENCE = 0.5
_UPRIGHT_CONFIDENCE = 0.9  # below this, the page is also tried upside down
_SURE_CONFIDENCE = 0.97
_FEWEST_LETTERS = 1.25  # to a square of a box's height; print has about two
_FOREIGN_SHARE = 0.4  # of a page's text; if so much is not made out, the rest is not to be trusted either
_LEAST_SHARE = 0.1
_PADDING = 0.15  # of a box's height, which the model adds on each side
_BANNER_PIXELS = 150_000
_ILLEGIBLE = "[illegible]"


class _TextBox(NamedTuple):
    """A stretch of text that the model found."""

    corners: Any
    """Clockwise from the top left, each as x and y."""
    text: str
    confidence: float

    @property
    def width(self) -> float:
        return float(np.ptp(self.corners[:, 0]))

    @property
    def height(self) -> float:
        return float(np.ptp(self.corners[:, 1]))

    @property
    def line_height(self) -> float:
        """Its height without what its slope adds."""
        return max(float(np.linalg.norm(self.corners[3] - self.corners[0])), 1)

    @property
    def lacks_letters(self) -> bool:
        """Whether it has too few for its length. The model is sure of a line in which it skips unknown letters."""
        letters = "".join(self.text.split())
        wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in letters)
        return len(letters) + wide < _FEWEST_LETTERS * (self.width / self.line_height - 1.5)

    @property
    def slope(self) -> Any:
        """How steeply its top edge falls to the right."""
        run, rise = self.corners[1] - self.corners[0]
        return rise / max(run, 1)


def text_of(image: Image.Image) -> str:
    """Return the lines of text in a picture, whichever way it went through the scanner. Empty if it has none."""
    page = _on_white(image)
    if page.width * page.height < _BANNER_PIXELS:
        return _text_of_banner(page.size, page.tobytes())
    return _text_of_page(page)


@lru_cache(64)
def _text_of_banner(size: tuple[int, int], pixels: bytes) -> str:
    """Recognise a small picture only once, since the same banner is under every mail of a firm."""
    return _text_of_page(Image.frombytes("RGB", size, pixels))


def _text_of_page(page: Image.Image) -> str:
    lines = [line for strip in _strips(page) for line in _lines(_upright_boxes(strip))]
    if lines and not any(line.replace(_ILLEGIBLE, "").strip("| ") for line in lines):
        return _ILLEGIBLE
    return "\n".join(lines)


def _on_white(image: Image.Image) -> Image.Image:
    """Put a picture on white, with 8 bits for a colour, and with square pixels, which a fax has not."""
    across, down = map(float, image.info.get("dpi", (1, 1)))
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white
        shades = np.asarray(image, np.float32)
        image = Image.fromarray((shades * (255 / max(shades.max(), 1))).astype(np.uint8))
    page = Image.new("RGB", image.size, "white")
    image = image.convert("RGBA")
    page.paste(image, mask=image)
    if down and 1.5 < across / down < 2.5:
        return page.resize((page.width, round(page.height * across / down)))
    return page


def _strips(page: Image.Image) -> Iterator[Image.Image]:
    """Cut a long screenshot or receipt into strips. Shrunk whole, it would be too small to read."""
    strip_height = max(_LONGEST_SIDE, 2 * page.width)
    top = 0
    while page.height - top > strip_height:
        cut = _plainest_row(page, top + strip_height // 2, top + strip_height)
        yield page.crop((0, top, page.width, cut))
        top = cut
    yield page.crop((0, top, page.width, page.height))


def _plainest_row(page: Image.Image, top: int, bottom: int) -> int:
    """Find the row of pixels with the least contrast, which lies between two lines of text."""
    rows = np.asarray(page.crop((0, top, page.width, bottom)).convert("L"), np.int16)
    contrasts = np.abs(np.diff(rows)).sum(axis=1)
    return top + int(contrasts.argmin())


def _upright_boxes(page: Image.Image) -> list[_TextBox]:
    """Turn the page upright, and find its text.

    The page is turned as a whole. The model can turn each line, but then garbles some that were upright.
    """
    if max(page.size) > _LONGEST_SIDE:
        page = ImageOps.contain(page, (_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    if min(page.size) < _SHORTEST_SIDE:
        return []
    boxes = _find_boxes(page)
    is_sideways = sum(box.height for box in boxes) > 2 * sum(box.width for box in boxes)
    if is_sideways:
        page = page.transpose(Image.Transpose.ROTATE_90)
        boxes = _find_boxes(page)
    if boxes and _mean_confidence(boxes) < _UPRIGHT_CONFIDENCE:
        upside_down = _find_boxes(page.transpose(Image.Transpose.ROTATE_180))
        return max(boxes, upside_down, key=_mean_confidence)
    return boxes


def _mean_confidence(boxes: list[_TextBox]) -> float:
    widths = [box.width for box in boxes]
    return float(np.average([box.confidence for box in boxes], weights=widths)) if boxes else 0


def _find_boxes(page: Image.Image) -> list[_TextBox]:
    """Take RapidOCR's steps one by one. Called as a whole, it drops the boxes of which it reads nothing."""
    engine = _engine()
    found, _, read, _ = engine.run_ocr_steps(*engine.preprocess_img(engine.load_img(page)))
    boxes = map(_TextBox, found.boxes, read.txts, read.scores) if read.txts else ()
    return [box for box in boxes if box.text.strip() or box.lacks_letters]  # and no specks


@cache
def _engine() -> Any:
    os.environ.update(NO_TELEMETRY)
    from rapidocr import RapidOCR

    one_core = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    general = {"Global.log_level": "critical", "Global.use_cls": False, "Global.text_score": 0}
    models = {f"{model}.model_path": str(model_file(model)) for model in MODELS}
    return RapidOCR(params=general | one_core | models)


def _lines(boxes: list[_TextBox]) -> list[str]:
    """Lay the boxes out in lines, columns and tables, also on a page that is askew."""
    if not boxes:
        return []
    wider_half = sorted(boxes, key=lambda box: box.width)[len(boxes) // 2 :]
    slope = median(box.slope for box in wider_half)
    pieces = []
    for order, (box, text) in enumerate(zip(boxes, _trusted_texts(boxes), strict=True)):
        xs = box.corners[:, 0] + slope * box.corners[:, 1]
        ys = box.corners[:, 1] - slope * box.corners[:, 0]
        padding = min(_PADDING * box.line_height, box.width / 4)
        left = float(xs.min()) + padding
        right = float(xs.max()) - padding
        pieces.append(Piece(left, right, -float(ys.mean()), box.line_height, text, order))
    return [line.replace(SPLIT, "-") for line in text_lines(pieces, [])]


def _trusted_texts(boxes: list[_TextBox]) -> list[str]:
    """Return each box's text, as far as it can be trusted.

    In a script that it does not know, the model gives the digits, and Latin letters for those that look alike.
    """
    doubtful = [box for box in boxes if box.lacks_letters or box.confidence < _LEGIBLE_CONFIDENCE]
    total = sum(box.width for box in boxes)
    if sum(box.width for box in doubtful) < _FOREIGN_SHARE * total:
        return list(map(_text_with_gaps, boxes))
    is_sure = [box.confidence >= _SURE_CONFIDENCE and not box.lacks_letters for box in boxes]
    worded = [box for box in compress(boxes, is_sure) if any(map(str.isalpha, box.text))]
    if sum(box.width for box in worded) < _LEAST_SHARE * total:
        return [_ILLEGIBLE] * len(boxes)
    return [box.text.strip() if sure else _ILLEGIBLE for box, sure in zip(boxes, is_sure, strict=True)]


def _text_with_gaps(box: _TextBox) -> str:
    if box.confidence < _LEGIBLE_CONFIDENCE:
        return _ILLEGIBLE
    words = box.text.split()
    if box.lacks_letters:
        words.append(_ILLEGIBLE)
    return " ".join(words)
