"""The lines of text in one picture, whichever way it went through the scanner."""

import os
from collections.abc import Iterator
from functools import cache, lru_cache
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from carrel.documents.ocr_batches import MODELS, model_file
from carrel.processes import NO_TELEMETRY

_LONGEST_SIDE, _SHORTEST_SIDE = 2000, 16
_LEGIBLE, _SURE = 0.5, 0.9  # of the model's confidence
_BANNER_PIXELS = 150_000
_ILLEGIBLE = "[illegible]"


class _Piece(NamedTuple):
    corners: Any
    """Clockwise from the top left, each as x and y."""
    text: str
    confidence: float

    @property
    def size(self) -> tuple[float, float]:
        width, height = np.ptp(self.corners, axis=0)
        return width, height


def text_of(image: Image.Image) -> str:
    paper = _on_paper(image)
    if paper.width * paper.height < _BANNER_PIXELS:
        return _text_of_banner(paper.size, paper.tobytes())
    return _text_on(paper)


@lru_cache(64)
def _text_of_banner(size: tuple[int, int], pixels: bytes) -> str:
    """The same one is under every mail of a firm."""
    return _text_on(Image.frombytes("RGB", size, pixels))


def _text_on(paper: Image.Image) -> str:
    lines = [line for strip in _strips(paper) for line in _lines(_upright_pieces(strip))]
    return "\n".join(lines) if any(line.replace(_ILLEGIBLE, "").strip() for line in lines) else ""


def _on_paper(image: Image.Image) -> Image.Image:
    """On white, with 8 bits for a colour, and with square pixels, which a fax has not."""
    across, down = map(float, image.info.get("dpi", (1, 1)))
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white
        shades = np.asarray(image, np.float32)
        image = Image.fromarray((shades * (255 / max(shades.max(), 1))).astype(np.uint8))
    paper = Image.new("RGB", image.size, "white")
    image = image.convert("RGBA")
    paper.paste(image, mask=image)
    if down and 1.5 < across / down < 2.5:
        return paper.resize((paper.width, round(paper.height * across / down)))
    return paper


def _strips(paper: Image.Image) -> Iterator[Image.Image]:
    """A long screenshot or receipt would be too small to read if it were shrunk whole."""
    top, most = 0, max(_LONGEST_SIDE, 2 * paper.width)
    while paper.height - top > most:
        rows = np.asarray(paper.crop((0, top + most // 2, paper.width, top + most)).convert("L"), np.int16)
        cut = top + most // 2 + int(np.abs(np.diff(rows)).sum(axis=1).argmin())  # between two lines
        yield paper.crop((0, top, paper.width, cut))
        top = cut
    yield paper.crop((0, top, paper.width, paper.height))


def _upright_pieces(paper: Image.Image) -> list[_Piece]:
    """The page is turned as a whole. The model can turn each line, but then garbles some that were upright."""
    if max(paper.size) > _LONGEST_SIDE:
        paper = ImageOps.contain(paper, (_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    if min(paper.size) < _SHORTEST_SIDE:
        return []
    pieces = _pieces(paper)
    sizes = [piece.size for piece in pieces]
    if sum(height for _, height in sizes) > 2 * sum(width for width, _ in sizes):
        paper = paper.transpose(Image.Transpose.ROTATE_90)
        pieces = _pieces(paper)
    if pieces and _confidence(pieces) < _SURE:
        return max(pieces, _pieces(paper.transpose(Image.Transpose.ROTATE_180)), key=_confidence)
    return pieces


def _confidence(pieces: list[_Piece]) -> float:
    widths = [piece.size[0] for piece in pieces]
    return float(np.average([piece.confidence for piece in pieces], weights=widths)) if pieces else 0


def _pieces(paper: Image.Image) -> list[_Piece]:
    found = _engine()(paper)
    return list(map(_Piece, found.boxes, found.txts, found.scores)) if found.txts else []


@cache
def _engine() -> Any:
    os.environ.update(NO_TELEMETRY)
    from rapidocr import RapidOCR

    one_core = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    general = {"Global.log_level": "critical", "Global.use_cls": False, "Global.text_score": 0}
    models = {f"{model}.model_path": str(model_file(model)) for model in MODELS}
    return RapidOCR(params=general | one_core | models)


def _lines(pieces: list[_Piece]) -> list[str]:
    """Pieces that stand side by side, as a label and its value do, make one line, also on a page that is askew."""
    if not pieces:
        return []
    widest = sorted(pieces, key=lambda piece: piece.size[0])[len(pieces) // 2 :]
    edges = (piece.corners[1] - piece.corners[0] for piece in widest)
    slope = median(rise / max(run, 1) for run, rise in edges)

    def depths(piece: _Piece) -> Any:
        return piece.corners[:, 1] - slope * piece.corners[:, 0]

    rows: list[list[tuple[float, str]]] = []
    bottom = -np.inf
    for piece in sorted(pieces, key=lambda piece: depths(piece).mean()):
        if depths(piece).mean() > bottom:
            rows.append([])
            bottom = depths(piece)[2:].mean()
        rows[-1].append((piece.corners[0, 0], piece.text if piece.confidence >= _LEGIBLE else _ILLEGIBLE))
    return [" ".join(text for _, text in sorted(row)) for row in rows]
