"""Helpers for calling PDFium's C interface, which is `c` here, and `Box`, a rectangle on a page."""

import ctypes
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import pypdfium2  # type: ignore[import-untyped,unused-ignore]

c: Any = pypdfium2.raw
Document: Any = pypdfium2.PdfDocument
PdfiumError: Any = pypdfium2.PdfiumError

_object_at = ctypes.cast(
    c.FPDFPage_GetObject, ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
)
_kind_of = ctypes.cast(c.FPDFPageObj_GetType, ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p))
_bounds_of = ctypes.cast(c.FPDFPageObj_GetBounds, ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 5))


class Box(NamedTuple):
    """A rectangle in points. Its `top` is greater than its `bottom`."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, points: list[tuple[float, float]]) -> "Box":
        """Return the smallest box that holds these points."""
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def area(self) -> float:
        return max(self.right - self.left, 0) * max(self.top - self.bottom, 0)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    def holds(self, other: "Box") -> bool:
        """Whether the other's centre is in this one."""
        x, y = other.centre
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def within(self, other: "Box") -> "Box":
        """Return the part of this box that lies within the other."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def turned(self, degrees: int) -> "Box":
        """Return where it is once its page has been turned clockwise."""
        box = self
        for _ in range(degrees // 90):
            box = Box(box.bottom, -box.right, box.top, -box.left)
        return box

    def distance(self, other: "Box") -> float:
        """Return the horizontal gap to the other box plus the vertical one."""
        across = max(self.left - other.right, other.left - self.right, 0)
        return across + max(self.bottom - other.top, other.bottom - self.top, 0)


def kinds_of_objects(page: Any) -> set[int]:
    """Return the kinds of object on a page, such as `FPDF_PAGEOBJ_IMAGE`."""
    return set(map(_kind_of, _objects(page)))


def bounds_of_objects(page: Any, kind: int) -> Iterator[list[float]]:
    """Yield the left, bottom, right and top of each object of that kind."""
    sides = (ctypes.c_float * 4)()
    places = [ctypes.addressof(sides) + 4 * at for at in range(4)]
    for each in _objects(page):
        if _kind_of(each) == kind and _bounds_of(each, *places):
            yield sides[:]


def _objects(page: Any) -> Iterator[int]:
    """List a page's objects as plain addresses, which is twice as fast. There may be one for each letter."""
    address = ctypes.cast(page, ctypes.c_void_p).value
    return map(_object_at, repeat(address), range(c.FPDFPage_CountObjects(page)))


def string(function: Callable[..., int], *arguments: Any) -> str:
    """Call one of the functions that fill a buffer with UTF-16, and that give its size if there is none."""
    buffer = ctypes.create_string_buffer(max(function(*arguments, None, 0), 2))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(ctypes.c_ushort)), len(buffer))
    return buffer.raw[:-2].decode("utf-16-le", "replace")
