"""`read_file` with `view="image"`: a page of a PDF or a TIFF, a picture file, or a picture within a document.

This module chooses what is shown. A parser process draws it (`documents/page_pictures.py`).
"""

import base64
import os
from typing import cast

from carrel import documents, images
from carrel.documents import parts, pool
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files import line_pages
from carrel.jail import OpenFile
from carrel.results.files import PictureEntry, ReadResult

_HEAD_BYTES = 512
_MOST_OTHERS_NAMED = 20


def is_picture(file: OpenFile) -> bool:
    """Whether a file is one picture, which a model is shown in place of its words."""
    head = os.pread(file.fd, _HEAD_BYTES, 0)
    return images.image_type(head) is not None and b"\0" in head  # a text may well start with "GIF89a"


def pictures_in_lines(
    document: documents.DocumentText, path: str, first_line: int, last_line: int
) -> list[PictureEntry]:
    """The pictures that stand in these lines of a document. One that is repeated, as a logo is, comes once."""
    entries: dict[str, PictureEntry] = {}
    for picture in document.pictures:
        if first_line <= picture.line <= last_line:
            entries.setdefault(picture.path, PictureEntry(path=f"{path}/{picture.path}", line=picture.line))
    return list(entries.values())


def read_picture(
    file: OpenFile, path: str, version: str, page: str | None, limits: documents.Limits
) -> ReadResult:
    """Show one page of a file, by default the first."""
    kind = "picture" if is_picture(file) else parts.kind_of_file(file, path)
    if kind is None:
        detail = f"is `image`, and {quoted(path)} is neither a picture nor a document."
        raise bad_argument("view", detail, "Leave it out.")
    if kind in ("pdf", "picture"):
        return _drawn(file, path, version, kind, page or "1", limits)
    with parts.open_parts(file, path, limits) as inner:
        chosen, others = _choose_picture(inner, page)
        with parts.as_file(file, inner, chosen, limits) as picture:
            result = _drawn(picture, f"{path}/{chosen}", version, "picture", "1", limits)
    result["pictures"] = [{"path": f"{path}/{other}"} for other in others[:_MOST_OTHERS_NAMED]]
    return result


def _choose_picture(inner: parts.Parts, page: str | None) -> tuple[str, list[str]]:
    """Choose among the pictures of a document whose pages cannot be drawn. Returns its path, and the next ones'.

    `page` is the slide or the sheet that it is on. In a document without pages, it counts the pictures.
    """
    document = inner.document
    pictures = document.pictures
    place = quoted(inner.path)
    if page and document.pages:
        numbers = line_pages.page_numbers(document, inner.path, page)
        pictures = [picture for picture in pictures if picture.page in numbers]
        place = f"{document.unit} {quoted(page, 40)} of {place}"
    paths = list(dict.fromkeys(picture.path for picture in pictures))
    if not paths:
        raise bad_argument(
            "view",
            f"is `image`, and {place} has no picture that can be shown.",
            "Only the pages of a PDF or a TIFF are drawn. Leave `view` out to read the text.",
        )
    if page and not document.pages:
        numbers_as_text = [str(number) for number in range(1, len(paths) + 1)]
        if page.strip() not in numbers_as_text:
            detail = (
                f"is {quoted(page, 40)}. {place} has no pages, and its pictures go from 1 to {len(paths)}."
            )
            raise bad_argument("pages", detail, "Give one picture's number, or its path.")
        paths = paths[int(page) - 1 :]
    return paths[0], paths[1:]


def _drawn(
    file: OpenFile, path: str, version: str, kind: str, page: str, limits: documents.Limits
) -> ReadResult:
    data, facts = pool.draw(file.fd, kind, page, limits)
    if facts.get("refusal") == "no_page":
        raise _no_such_page(path, page, facts["total_pages"])
    if "refusal" in facts:
        raise documents.UnreadableError(facts["refusal"]).about(path, "shown")
    result = ReadResult(
        path=path,
        content="",
        start_line=1,
        end_line=0,
        encoding="base64",
        image=base64.b64encode(data).decode(),
        size=file.stat.st_size,
        version=version,
        truncated=False,
        next_cursor=None,
    )
    return cast(ReadResult, {**result, **facts})


def _no_such_page(path: str, page: str, total: int) -> CarrelError:
    units = "page" if total == 1 else "pages"
    return bad_argument(
        "pages",
        f"is {quoted(page, 40)}, and {quoted(path)} has {total} {units}.",
        'A picture shows one page. Give its number, counted from 1, as "7".',
    )
