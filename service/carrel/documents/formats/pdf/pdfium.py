"""Helpers for calling PDFium's C interface, which is `c` here, and `Box`, a rectangle on a page."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import pypdfium2  # type: ignore[import-untyped,unused-ignore]

c: Any = pypdfium2.raw
Document: Any = pypdfium2.PdfDocument
PdfiumError: Any = pypdfium2.PdfiumError


def unchecked(function: Any, result: Any = ctypes.c_int) -> Any:
    """Return a function of `c` that neither converts its arguments nor releases the interpreter's lock.

    It is several times faster, for what is asked of every character. A pointer must be passed as a ctypes object.
    """
    address = ctypes.cast(function, ctypes.c_void_p)
    fast = ctypes.cast(address, ctypes.PYFUNCTYPE(result))
    fast.argtypes = None  # type: ignore[assignment]
    return fast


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
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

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

    def joined(self, other: "Box") -> "Box":
        """Return the smallest box that holds both."""
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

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


def pixels_of(box: Box, bitmap: Any, page: Any) -> tuple[slice, slice]:
    """Return the rows and the columns that a box takes in a rendering of its whole page."""
    to_bitmap = bitmap.get_posconv(page).to_bitmap
    area = Box.around([to_bitmap(box.left, box.bottom), to_bitmap(box.right, box.top)])
    left, top, right, bottom = (int(side) for side in area)  # pixels count from the top
    return slice(max(top, 0), max(bottom + 1, 0)), slice(max(left, 0), max(right + 1, 0))


def string(function: Callable[..., int], *arguments: Any) -> str:
    """Call one of the functions that fill a buffer with UTF-16, and that give its size if there is none."""
    buffer = ctypes.create_string_buffer(max(function(*arguments, None, 0), 2))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(ctypes.c_ushort)), len(buffer))
    return buffer.raw[:-2].decode("utf-16-le", "replace")
