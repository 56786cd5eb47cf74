"""Recognises the text in one picture with RapidOCR. The entry is `text_of`, which runs in a parser process.

The picture is put on white, cut into strips if it is very long, and turned upright. The model then finds
boxes of text, and boxes that stand side by side are joined into lines.
"""

import os
from collections.abc import Iterator
from functools import cache, lru_cache
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from carrel.documents.ocr_batches import MODELS, model_file
from carrel.processes import NO_TELEMETRY

_LONGEST_SIDE = 2000
_SHORTEST_SIDE = 16
_LEGIBLE_CONFIDENCE = 0.5
_UPRIGHT_CONFIDENCE = 0.9  # below this, the page is also tried upside down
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
    def left(self) -> float:
        return float(self.corners[0, 0])

    @property
    def slope(self) -> Any:
        """How steeply its top edge falls to the right."""
        run, rise = self.corners[1] - self.corners[0]
        return rise / max(run, 1)


def text_of(image: Image.Image) -> str:
    """Return the lines of text in a picture, whichever way it went through the scanner. Empty if none is legible."""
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
    is_legible = any(line.replace(_ILLEGIBLE, "").strip() for line in lines)
    return "\n".join(lines) if is_legible else ""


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
    found = _engine()(page)
    return list(map(_TextBox, found.boxes, found.txts, found.scores)) if found.txts else []


@cache
def _engine() -> Any:
    os.environ.update(NO_TELEMETRY)
    from rapidocr import RapidOCR

    one_core = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    general = {"Global.log_level": "critical", "Global.use_cls": False, "Global.text_score": 0}
    models = {f"{model}.model_path": str(model_file(model)) for model in MODELS}
    return RapidOCR(params=general | one_core | models)


def _lines(boxes: list[_TextBox]) -> list[str]:
    """Join boxes that stand side by side, as a label and its value do, also on a page that is askew."""
    if not boxes:
        return []
    wider_half = sorted(boxes, key=lambda box: box.width)[len(boxes) // 2 :]
    slope = median(box.slope for box in wider_half)

    def levelled_ys(box: _TextBox) -> Any:
        """The y of each corner, as if the page were straight."""
        return box.corners[:, 1] - slope * box.corners[:, 0]

    rows: list[list[tuple[float, str]]] = []
    row_bottom = -np.inf
    for box in sorted(boxes, key=lambda box: levelled_ys(box).mean()):
        if levelled_ys(box).mean() > row_bottom:
            rows.append([])
            row_bottom = levelled_ys(box)[2:].mean()  # of the two lower corners
        text = box.text if box.confidence >= _LEGIBLE_CONFIDENCE else _ILLEGIBLE
        rows[-1].append((box.left, text))
    return [" ".join(text for _, text in sorted(row)) for row in rows]
