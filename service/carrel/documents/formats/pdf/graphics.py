"""Lists what a PDF's page shows besides text: its rules, its other shapes and its images, in form objects too."""

import ctypes
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
import pypdfium2  # type: ignore[import-untyped,unused-ignore]

from carrel.documents.formats.pdf.pdfium import Box, c, unchecked

Point = tuple[float, float]

_THICKEST_RULE = 3  # points
_STRAIGHT = 0.6  # points by which a level or upright line may be off
_MOST_CORNER = 20  # points; the largest radius of a frame's corner
_MOST_SEGMENTS = 2000  # a path with more is no grid
_WHITE = 250
_BLACK = 10

_page_object = unchecked(c.FPDFPage_GetObject, c.FPDF_PAGEOBJECT)
_form_object = unchecked(c.FPDFFormObj_GetObject, c.FPDF_PAGEOBJECT)
_kind_of = unchecked(c.FPDFPageObj_GetType)
_get_bounds = unchecked(c.FPDFPageObj_GetBounds)
_get_matrix = unchecked(c.FPDFPageObj_GetMatrix)
_count_segments = unchecked(c.FPDFPath_CountSegments)
_get_segment = unchecked(c.FPDFPath_GetPathSegment, c.FPDF_PATHSEGMENT)
_get_point = unchecked(c.FPDFPathSegment_GetPoint)
_kind_of_segment = unchecked(c.FPDFPathSegment_GetType)
_get_draw_mode = unchecked(c.FPDFPath_GetDrawMode)
_get_fill = unchecked(c.FPDFPageObj_GetFillColor)

# PDFium answers through pointers. These are made once, since a page may have thousands of paths.
_floats = (ctypes.c_float * 6)()
_float_places = [ctypes.byref(_floats, 4 * at) for at in range(4)]
_numbers = (ctypes.c_uint * 4)()
_number_places = [ctypes.byref(_numbers, 4 * at) for at in range(4)]
_reds = (ctypes.c_uint * 2048)()
_red_places = [ctypes.byref(_reds, 4 * at) for at in range(len(_reds))]


class Shape(NamedTuple):
    """A path that is neither a rule nor a frame."""

    box: Box
    segments: int


class Fill(NamedTuple):
    """A filled path of any colour, which may hide text."""

    box: Box
    texts_before: int
    """How many objects drew text before it."""
    is_black: bool


class Placed(NamedTuple):
    """An object of PDFium's, and where it is on the page."""

    handle: Any
    box: Box


class Graphics:
    """One page's objects, sorted by what they look like."""

    def __init__(self, page: Any) -> None:
        self.rules: list[Box] = []
        """Thin lines that are level or upright, and the sides of frames."""
        self.blocks: list[Box] = []
        """Coloured rectangles: the shading of a table's cells, or the bars of a chart."""
        self.shapes: list[Shape] = []
        self.fills: list[Fill] = []
        self.images: list[Placed] = []
        self._texts: list[tuple[list[Any], Any]] = []  # objects, with the matrix of the form that they are in
        self._text_count = 0
        count = c.FPDFPage_CountObjects(page.raw)
        self._add_objects(list(map(_page_object, repeat(page.raw), range(count))), None)

    def invisible_texts(self) -> Iterator[Box]:
        """Yield where there is text that is not drawn, as a scanner lays its own recognition over a picture."""
        for handles, matrix in self._texts:
            for handle in handles:
                if c.FPDFTextObj_GetTextRenderMode(handle) == c.FPDF_TEXTRENDERMODE_INVISIBLE:
                    yield _bounds(handle, matrix)

    def white_texts(self) -> Iterator[Placed]:
        """Yield the objects whose text would not show on paper."""
        for handles, matrix in self._texts:
            for handle in filter(_is_white, _with_full_red(handles)):
                yield Placed(handle, _bounds(handle, matrix))

    def place_of(self, text: Any) -> int:
        """Return how many objects drew text before this one."""
        return self._text_places.get(bytes(text), len(self._all_texts))

    def text_and_next(self, text: Any) -> list[Placed]:
        """Return an object that draws text, and the one after it, with their bounds in their own space."""
        at = self.place_of(text)
        return [Placed(handle, _bounds(handle, None)) for handle in self._all_texts[at : at + 2]]

    def hide_text(self) -> None:
        """Keep all text from being drawn, until the page is closed."""
        for handle in self._all_texts:
            c.FPDFTextObj_SetTextRenderMode(handle, c.FPDF_TEXTRENDERMODE_INVISIBLE)

    @cached_property
    def _all_texts(self) -> list[Any]:
        return [handle for handles, _ in self._texts for handle in handles]

    @cached_property
    def _text_places(self) -> dict[bytes, int]:
        """The index in `_all_texts`, by the bytes of an object's address."""
        return {address: at for at, address in enumerate(map(bytes, self._all_texts))}

    def _add_objects(self, handles: list[Any], matrix: Any) -> None:
        """`matrix` leads from the form object that they are in to the page. It is None on the page itself."""
        texts: list[Any] = []
        for handle, kind in zip(handles, map(_kind_of, handles), strict=True):
            if kind == c.FPDF_PAGEOBJ_TEXT:
                texts.append(handle)
                self._text_count += 1
            elif kind == c.FPDF_PAGEOBJ_PATH:
                self._add_path(handle, matrix)
            elif kind == c.FPDF_PAGEOBJ_IMAGE:
                self.images.append(Placed(handle, _bounds(handle, matrix)))
            elif kind == c.FPDF_PAGEOBJ_FORM:
                self._texts.append((texts, matrix))
                texts = []
                count = c.FPDFFormObj_CountObjects(handle)
                inner = list(map(_form_object, repeat(handle), range(count)))
                self._add_objects(inner, _matrix_of(handle, matrix))
        self._texts.append((texts, matrix))

    def _add_path(self, path: Any, matrix: Any) -> None:
        box = _bounds(path, matrix)
        if box.top - box.bottom < _THICKEST_RULE or box.right - box.left < _THICKEST_RULE:
            self.rules.append(box)
            return
        _get_draw_mode(path, *_number_places[:2])
        is_filled, is_stroked = _numbers[:2]
        if is_filled:
            self.fills.append(Fill(box, self._text_count, is_black(path)))
        is_coloured = is_filled and not _is_white(path)
        if not is_coloured and not is_stroked:
            return
        count = _count_segments(path)
        if not is_stroked and count in (4, 5) and _starts_with_a_square_corner(path):
            self.blocks.append(box)  # the usual case, which need not be traced
            return
        outlines = _outlines(path, count, matrix) if count <= _MOST_SEGMENTS else []
        if not outlines or not all(map(_is_squared, outlines)):
            self.shapes.append(Shape(box, count))
            return
        for outline in outlines:
            around = Box.around(outline)
            if min(around.width, around.height) < _THICKEST_RULE:
                self.rules.append(around)
                continue
            if is_coloured:
                self.blocks.append(around)
            if is_stroked:
                self.rules += [Box.around(list(side)) for side in pairwise(outline) if _is_straight(*side)]


def _bounds(handle: Any, matrix: Any) -> Box:
    _get_bounds(handle, *_float_places)
    if matrix is None:
        return Box._make(_floats[:4])
    return Box._make(matrix.on_rect(*_floats[:4]))


def _matrix_of(handle: Any, outer: Any) -> Any:
    """Return the matrix that leads from an object's own space to the page."""
    _get_matrix(handle, _floats)
    own = pypdfium2.PdfMatrix(*_floats)
    return own if outer is None else own.multiply(outer)


def is_black(handle: Any) -> bool:
    """Whether a path or a text is filled with black."""
    return bool(_get_fill(handle, *_number_places)) and max(_numbers[:3]) <= _BLACK


def _with_full_red(handles: list[Any]) -> Iterator[Any]:
    """Yield the objects that may be white. `map` makes the calls, since each letter may be an object."""
    unwanted = [repeat(place) for place in _number_places[1:]]
    for start in range(0, len(handles), len(_reds)):
        batch = handles[start : start + len(_reds)]
        deque(map(_get_fill, batch, _red_places, *unwanted), maxlen=0)
        reds = np.ctypeslib.as_array(_reds)[: len(batch)]
        yield from (batch[at] for at in np.flatnonzero(reds >= _WHITE))


def _is_white(handle: Any) -> bool:
    """Whether its filling does not show on paper."""
    if not _get_fill(handle, *_number_places):
        return False
    red, green, blue, opacity = _numbers
    return not opacity or min(red, green, blue) >= _WHITE


def _point(segment: Any) -> Point:
    _get_point(segment, _float_places[0], _float_places[1])
    return _floats[0], _floats[1]


def _starts_with_a_square_corner(path: Any) -> bool:
    (x0, y0), (x1, y1), (x2, y2) = (_point(_get_segment(path, at)) for at in range(3))
    return (x0 == x1 and y1 == y2) or (y0 == y1 and x1 == x2)


def _outlines(path: Any, count: int, outer: Any) -> list[list[Point]]:
    """Return the points of each unbroken stroke of a path, on the page."""
    matrix = _matrix_of(path, outer)
    outlines: list[list[Point]] = []
    for segment in map(_get_segment, repeat(path), range(count)):
        if not outlines or _kind_of_segment(segment) == c.FPDF_SEGMENT_MOVETO:
            outlines.append([])
        outlines[-1].append(matrix.on_point(*_point(segment)))
    return outlines


def _is_straight(start: Point, end: Point) -> bool:
    """Whether a line is level or upright."""
    return min(abs(start[0] - end[0]), abs(start[1] - end[1])) < _STRAIGHT


def _is_squared(outline: list[Point]) -> bool:
    """Whether a stroke is a rule or a frame, whose corners may be round."""
    box = Box.around(outline)
    if min(box.width, box.height) < _THICKEST_RULE:
        return True
    corner = min(_MOST_CORNER, max(box.width, box.height) / 5)
    for start, end in pairwise(outline):
        if not _is_straight(start, end) and abs(start[0] - end[0]) + abs(start[1] - end[1]) > corner:
            return False
    # A curve may be made of many short lines, so each point must also lie along the edge.
    return all(min(x - box.left, box.right - x, y - box.bottom, box.top - y) < corner / 2 for x, y in outline)
