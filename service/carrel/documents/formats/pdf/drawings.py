"""Finds the drawings on a PDF's page, such as a signature or a chart. Rules, frames and shading are none."""

from collections.abc import Iterable, Iterator

from carrel.documents.formats.pdf.graphics import Graphics
from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box

_NEAR = 12  # points between two strokes of one drawing
_LARGEST_BULLET = 6.5  # points
_MOST_INDENTS = 6
_MOST_APART = 100  # a page with more drawings is one drawing
_LETTER_WIDTH = 5  # points


def drawings_on(graphics: Graphics, characters: PageCharacters, sheet: Box, fields: list[Box]) -> list[Box]:
    """Return where each drawing is. The border of one of the form's `fields`, which may be round, is none."""
    shapes = [shape.box for shape in graphics.shapes if not any(_borders(shape.box, box) for box in fields)]
    boxes = [box.within(sheet) for box in (*shapes, *_bar_charts(graphics.blocks, characters))]
    boxes = [box for box in boxes if box.area]
    dots = [box for box in boxes if max(box.width, box.height) <= _LARGEST_BULLET]
    if len({round(dot.left) for dot in dots}) <= _MOST_INDENTS:  # they are a list's, and not a chart's
        boxes = [box for box in boxes if max(box.width, box.height) > _LARGEST_BULLET]
    drawings = clustered(boxes, _NEAR)
    scattered = [box for box in drawings if max(box.width, box.height) <= _LARGEST_BULLET]
    if not scattered:
        return drawings
    return [box for box in drawings if box not in scattered] + [around(scattered)]


def clustered(boxes: Iterable[Box], near: float) -> list[Box]:
    """Join the boxes that are `near` to one another."""
    clusters: list[Box] = []
    for box in boxes:
        cluster = box
        apart = []
        for other in clusters:
            if other.distance(cluster) <= near:
                cluster = cluster.joined(other)
            else:
                apart.append(other)
        clusters = [*apart, cluster]
        if len(clusters) > _MOST_APART:
            clusters = [around(clusters)]
    return clusters


def around(boxes: list[Box]) -> Box:
    """Return the smallest box that holds all these."""
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return Box(min(lefts), min(bottoms), max(rights), max(tops))


def _borders(shape: Box, field: Box) -> bool:
    return field.holds(shape) and 0.5 * field.area < shape.area < 2 * field.area


def _bar_charts(blocks: list[Box], characters: PageCharacters) -> Iterator[Box]:
    """Find bars: rectangles of one thickness that start from one line, differ in length, and are not full of text."""
    standing: dict[tuple[int, int], list[Box]] = {}
    lying: dict[tuple[int, int], list[Box]] = {}
    for block in blocks:
        standing.setdefault((round(block.bottom), round(block.width)), []).append(block)
        lying.setdefault((round(block.left), round(block.height)), []).append(block)
    for bars in standing.values():
        if len({round(bar.height / 2) for bar in bars}) > 1 and len({round(bar.left) for bar in bars}) > 1:
            yield around(bars)
    for bars in lying.values():
        if len({round(bar.width / 2) for bar in bars}) > max(2, len(bars) / 2):
            letters = sum(len(characters.within(bar)) for bar in bars)
            if letters * _LETTER_WIDTH < sum(bar.width for bar in bars) / 4:
                yield around(bars)
