"""Recognising the text in pictures (OCR), with the extra `carrel[ocr]`. Its models come in its wheel.

A long scan is recognised in instalments, so that others get their turn and a restart loses little. Each
parses the document again, and is given the texts of the pictures that the earlier ones recognised.
"""

import importlib.util
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

INSTALMENT = 4
"""Pictures."""

MODELS = ("Det", "Rec")
"""RapidOCR's names for the model that finds lines and the one that reads them."""

DAMAGED = "\0"
"""Stands for the text of a picture that does not open."""


@cache
def is_installed() -> bool:
    return importlib.util.find_spec("onnxruntime") is not None and all(map(model_file, MODELS))


def model_file(model: str) -> Path | None:
    """One of `MODELS`, in RapidOCR's wheel. Left to find it by itself, RapidOCR downloads what it misses."""
    package = importlib.util.find_spec("rapidocr")
    if package is None or package.origin is None:
        return None
    folder = Path(package.origin).with_name("models")
    return max(folder.glob(f"*_{model.lower()}_*.onnx"), default=None)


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
    from PIL.Image import DecompressionBombError  # here, since the server imports this module too

    from carrel.documents import ocr

    try:
        image = load()
        image.load()
    except (OSError, ValueError, SyntaxError, DecompressionBombError):
        return DAMAGED
    return ocr.text_of(image)
