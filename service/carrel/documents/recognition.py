"""Recognising the text in pictures (OCR), with the extra `carrel[ocr]`. Its models come in its wheel.

A long scan is recognised in instalments, so that others get their turn and a restart loses little. Each
parses the document again, and is given the texts of the pictures that the earlier ones recognised.
"""

import importlib.util
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image

INSTALMENT = 4
"""Pictures."""

_LONGEST_SIDE = 2000
_SHORTEST_SIDE = 16


@cache
def is_installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("rapidocr", "onnxruntime"))


class Recogniser:
    def __init__(self, known: list[str], more: int) -> None:
        self.texts = known
        """Of the document's first pictures, in order."""
        self._most = len(known) + more
        self._seen = 0

    def text_of(self, image: Callable[[], "Image"]) -> str | None:
        """The text of the document's next picture, or None if its turn has not come."""
        self._seen += 1
        if len(self.texts) < self._seen <= self._most:
            self.texts.append("")  # a picture that does not open has had its turn too
            self.texts[-1] = _recognise(image)
        return self.texts[self._seen - 1] if self._seen <= len(self.texts) else None


def _recognise(load: Callable[[], "Image"]) -> str:
    from PIL import Image

    try:
        image = load().convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return ""
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    if min(image.size) < _SHORTEST_SIDE:
        return ""
    paper = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    found = _engine()(paper)
    return _as_lines(found.boxes, found.txts) if found.txts else ""


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    one_core = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    return RapidOCR(params={"Global.log_level": "critical", **one_core})


def _as_lines(boxes: Any, texts: tuple[str, ...]) -> str:
    """Pieces that stand side by side, as a label and its value do, make one line."""
    rows: list[list[tuple[float, str]]] = []
    bottom = -1.0
    for box, text in sorted(zip(boxes, texts, strict=True), key=lambda piece: piece[0][:, 1].mean()):
        if box[:, 1].mean() > bottom:
            rows.append([])
            bottom = box[2:, 1].mean()
        rows[-1].append((box[0, 0], text))
    return "\n".join(" ".join(text for _, text in sorted(row)) for row in rows)
