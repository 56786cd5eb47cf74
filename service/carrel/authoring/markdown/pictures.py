"""Prepares a picture for a document: upright, no larger than print needs, and without its camera's metadata."""

import io
import re
from typing import NamedTuple

from lxml import etree
from PIL import Image, ImageOps

from carrel.authoring.markdown.typesetting import typeset
from carrel.errors import CarrelError, quoted

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
_MOST_PIXELS = 120_000_000
_LONGEST_SIDE = 2400  # a page's width at 300 dots to the inch
_SCREEN_DPI = 96
_MOST_DPI = 1200
_POINTS_PER_INCH = 72
_SVG = re.compile(rb"<svg[\s>]")
_SVG_DPI = 288
_LOADS_OR_IS_NOT_DRAWN = ("{*}image", "{*}feImage", "{*}foreignObject")
_DRAW_SVG = """
#set page(width: auto, height: auto, margin: 0pt, fill: none)
#context {
  let drawing = image(bytes(sys.inputs.svg), format: "svg")
  let size = measure(drawing)
  scale(calc.min(1, 600pt / calc.max(size.width, size.height)) * 100%, reflow: true, drawing)
}
"""


class PreparedPicture(NamedTuple):
    data: bytes
    format: str
    """`png` or `jpeg`."""
    width: float
    """In points, at its own resolution."""
    height: float

    def size_within(self, width: float, height: float) -> tuple[float, float]:
        """Its size if it is scaled down to fit."""
        scale = min(1, width / self.width, height / self.height)
        return self.width * scale, self.height * scale


def prepare(source: str, data: bytes) -> PreparedPicture:
    """Decode a picture and encode it anew. `source` names it in errors."""
    Image.MAX_IMAGE_PIXELS = None  # checked below, with a clearer error
    try:
        is_svg = data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") and _SVG.search(data)
        original = Image.open(io.BytesIO(_drawn(source, data) if is_svg else data), formats=_FORMATS)
        if original.width * original.height > _MOST_PIXELS:
            detail = f"The picture {quoted(source)} has more than {_MOST_PIXELS} pixels. Nothing was changed."
            raise CarrelError("too_large", detail, "Use a smaller copy.")
        return _encoded(original, _SVG_DPI if is_svg else _dpi_of(original))
    except (CarrelError, MemoryError):
        raise
    except Exception:  # a decoder may raise any kind for a damaged file
        detail = f"{quoted(source)} is damaged, or is not a picture. Nothing was changed."
        raise CarrelError("binary_file", detail, f"Use one of: {', '.join(_FORMATS)}, SVG.") from None


def _drawn(source: str, svg: bytes) -> bytes:
    """An SVG as a PNG."""
    root = etree.fromstring(svg, etree.XMLParser(resolve_entities=False))
    if next(root.iter(*_LOADS_OR_IS_NOT_DRAWN), None) is not None:
        detail = f"The drawing {quoted(source)} holds other pictures or HTML. Nothing was changed."
        raise CarrelError("binary_file", detail, "Use only shapes and text in it, or use a PNG.")
    return typeset(_DRAW_SVG, {"svg": etree.tostring(root, encoding="unicode")}, dpi=_SVG_DPI)


def _dpi_of(picture: Image.Image) -> float:
    stated, _ = picture.info.get("dpi", (0, 0))
    return float(stated) if _SCREEN_DPI < stated <= _MOST_DPI else _SCREEN_DPI


def _encoded(original: Image.Image, dpi: float) -> PreparedPicture:
    picture = ImageOps.exif_transpose(original)
    width, height = (side * _POINTS_PER_INCH / dpi for side in picture.size)
    if picture.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
        picture = picture.point(lambda value: value / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.info.clear()
    kind = "jpeg" if original.format in ("JPEG", "MPO") else "png"
    saved = io.BytesIO()
    resolution = picture.width * _POINTS_PER_INCH / width  # so that it keeps its size if it is used again
    picture.save(saved, kind, quality=90, dpi=(resolution, resolution))
    return PreparedPicture(saved.getvalue(), kind, width, height)
