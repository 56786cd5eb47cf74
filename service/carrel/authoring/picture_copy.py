"""`as_picture`, which runs in the child process: it makes a JPEG or a PNG of a PDF's page or of another picture."""

import io

from PIL import Image, ImageOps

from carrel.authoring.pool import Authored
from carrel.documents import UnreadableError, page_pictures
from carrel.errors import CarrelError, quoted

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
_JPEG_QUALITY = 92


def as_picture(data: bytes, *, path: str, kind: str, page: str | None) -> Authored:
    """`kind` is `jpeg` or `png`. The facts are the remarks for the reply."""
    is_pdf = data.startswith(b"%PDF-")
    try:
        if is_pdf:
            drawn = page_pictures.picture_of(io.BytesIO(data), "pdf", page or "1")
            picture, _ = _first_frame(drawn.data)
            total = drawn.facts["total_pages"]
        else:
            picture, total = _first_frame(data)
    except page_pictures.NoSuchPageError as error:
        hint = f"Its pages go from 1 to {error.total_pages}."
        raise CarrelError("not_found", f"{quoted(path)} has no page {page}.", hint) from None
    except UnreadableError as error:
        raise error.about(path) from None
    except Image.DecompressionBombError:
        raise UnreadableError("large").about(path) from None
    except (OSError, ValueError, SyntaxError):
        raise UnreadableError("damaged").about(path) from None

    remarks = []
    if total > 1 and not is_pdf:
        remarks.append(f"This is only the first of its {total} pages or frames.")
    elif total > 1 and page is None:
        remarks.append(f"This is only page 1 of {total}. For page 2, copy {quoted(path + '/2.jpg')}.")
    if kind == "jpeg" and picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    saved = io.BytesIO()
    picture.save(saved, kind, quality=_JPEG_QUALITY)
    return Authored(saved.getvalue(), remarks)


def _first_frame(data: bytes) -> tuple[Image.Image, int]:
    """The picture, upright and at its own size, and how many frames the file has."""
    original = Image.open(io.BytesIO(data), formats=_FORMATS)
    total = getattr(original, "n_frames", 1)
    picture = ImageOps.exif_transpose(original)
    if picture.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
        picture = picture.convert("I").point(lambda value: value / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.info.clear()
    return picture, total
