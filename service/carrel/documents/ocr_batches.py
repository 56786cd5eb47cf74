"""Decides which of a document's pictures OCR reads in this parse, and finds out whether OCR is installed.

A long scan is recognised in batches, so that other documents get their turn and a restart loses little. Each
batch parses the document again, and is given the texts of the pictures that the earlier ones recognised.
The recognition itself is in `ocr.py`. It needs the extra `carrel[ocr]`, whose models come in its wheel.
"""

import importlib.util
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

BATCH_PICTURES = 4
"""How many pictures one batch recognises."""

MODELS = ("Det", "Rec")
"""RapidOCR's names for the model that finds lines and the one that reads them."""

DAMAGED = "\0"
"""Stands for the text of a picture that does not open."""


@cache
def is_installed() -> bool:
    return importlib.util.find_spec("onnxruntime") is not None and all(map(model_file, MODELS))


def model_file(model: str) -> Path | None:
    """Find the file of one of `MODELS` in RapidOCR's wheel.

    Left to find it by itself, RapidOCR downloads what it misses.
    """
    package = importlib.util.find_spec("rapidocr")
    if package is None or package.origin is None:
        return None
    folder = Path(package.origin).with_name("models")
    return max(folder.glob(f"*_{model.lower()}_*.onnx"), default=None)


class Recogniser:
    """Gives the texts of a document's pictures in order: the `known` ones first, then `more` newly recognised."""

    def __init__(self, known: list[str], more: int) -> None:
        self.texts = known
        """The texts of the document's first pictures, in order."""
        self._batch_end = len(known) + more
        self._next_index = 0

    def text_of(self, image: Callable[[], "Image"]) -> str | None:
        """Return the text of the document's next picture, or None if it belongs to a later batch."""
        index = self._next_index
        self._next_index += 1
        if index >= self._batch_end:
            return None
        if index == len(self.texts):
            self.texts.append("")  # a picture whose recognition raises has had its turn too
            self.texts[index] = _recognise(image)
        return self.texts[index]


def _recognise(load: Callable[[], "Image"]) -> str:
    from PIL.Image import DecompressionBombError  # here, since the server imports this module too

    from carrel.documents import ocr

    try:
        image = load()
        image.load()
    except (OSError, ValueError, SyntaxError, DecompressionBombError):
        return DAMAGED
    return ocr.text_of(image)
