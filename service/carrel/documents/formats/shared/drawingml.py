"""Writes Office's shapes as text: text boxes, tables, pictures, charts, diagrams and embedded files.

Their XML, DrawingML, is the same on a slide, over a sheet and in a Word document, so all three readers use this.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import pictures, text_marks
from carrel.documents.formats.shared.bullets import Bullets, depth_of
from carrel.documents.formats.shared.package import OfficePart, attribute, name_of
from carrel.documents.formats.sheets import numbers
from carrel.documents.text_writer import TextWriter

_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_LABEL_TEMPLATES = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_LARGE_SHARE = 0.4  # of a slide; a picture of this size is taken for a scan
_MOST_CHART_POINTS = 1 << 20


class ShapeWriter:
    """Writes the shapes of one part. `page_area` is the area of a slide, and 0 for a sheet.

    With `bullets`, the items of lists are recorded as such.
    """

    def __init__(
        self, part: OfficePart, out: TextWriter, page_area: int = 0, bullets: Bullets | None = None
    ) -> None:
        self._bullets = bullets
        self._part = part
        self._out = out
        self._page_area = page_area

    def write(self, shapes: Iterable[Element], *, is_alone: bool = False, label: str | None = None) -> None:
        """Write shapes, and those within them. `label` starts each line of their text.

        `is_alone` says that there is no text beside them, so that a picture is taken for a scan.
        """
        if label is None:
            label = "" if self._page_area else "[Text box] "
        for shape in shapes:
            name = name_of(shape)
            if name in ("sp", "cxnSp"):
                is_hidden = shape.find("*/{*}cNvPr[@hidden='1']") is not None
                for paragraph, line in _paragraphs_of(shape):
                    with self._as_item(shape, paragraph):
                        self._out.line(label + (text_marks.hidden(line) if is_hidden else line))
                self._write_links(shape)
                self._write_picture(shape, is_alone)
            elif name in ("pic", "bg"):
                self._write_picture(shape, is_alone)
            elif name == "graphicData":
                self._write_graphic(shape)
            elif name == "contentPart":
                self._out.gap("handwriting was not read")
            elif name == "AlternateContent":  # the first alternative is the richest
                self.write(shape[:1], is_alone=is_alone, label=label)
            else:
                self.write(shape, is_alone=is_alone, label=label)

    def _as_item(self, shape: Element, paragraph: Element) -> AbstractContextManager[None]:
        """Record the paragraph as an item of a list, if it is one."""
        if self._bullets is None or not self._bullets.has_bullet(shape, paragraph):
            return nullcontext()
        is_numbered = paragraph.find("{*}pPr/{*}buAutoNum") is not None
        return self._out.structured("bullet", depth=depth_of(paragraph), is_numbered=is_numbered)

    def _follow(self, element: Element | None, name: str) -> OfficePart | None:
        return self._part.follow(attribute(element, name))

    def _write_links(self, shape: Element) -> None:
        for run in shape.iterfind(".//{*}hlinkClick/../.."):
            address = self._part.target(attribute(run.find("*/{*}hlinkClick"), "id"))
            if line := text_marks.link(run.findtext("{*}t", ""), address):
                self._out.line(line)

    def _write_picture(self, shape: Element, is_alone: bool) -> None:
        blip = shape.find(".//{*}blip")
        part = self._follow(blip, "embed")
        if shape.find(".//{*}videoFile") is not None or shape.find(".//{*}audioFile") is not None:
            self._out.gap("a recording was not read")
        elif part is None:
            if attribute(blip, "link"):
                self._out.gap("a picture that is only linked to was not read")
        elif name_of(shape) == "bg" and not is_alone:
            pictures.read(part.data(), self._out, share=0)
        else:
            description = "".join(properties.get("descr", "") for properties in shape.iterfind("*/{*}cNvPr"))
            area = sum(area_of(size) for size in shape.iterfind("{*}spPr/{*}xfrm/{*}ext"))
            is_large = 0 < self._page_area * _LARGE_SHARE <= area
            share = area / self._page_area if area and self._page_area else 1
            pictures.announce_and_read(
                part.data(), self._out, description, prominent=is_alone or is_large, share=share
            )

    def _write_graphic(self, graphic: Element) -> None:
        if (table := graphic.find("{*}tbl")) is not None:
            for row in table.iterfind("{*}tr"):
                self._out.line(text_marks.row(" ".join(lines_of(cell)) for cell in row.iterfind("{*}tc")))
        elif part := self._follow(graphic.find("{*}chart"), "id"):
            self._write_chart(part.root())
        elif part := self._follow(graphic.find("{*}relIds"), "dm"):
            for line in lines_of(part.root()):
                self._out.line(f"[Diagram] {line}")
        elif part := self._follow(graphic.find(".//{*}oleObj"), "id"):
            part.embed(self._out)
        elif self._page_area:  # on a sheet it is a slicer or the like, which only shows the cells again
            self._out.gap("an object was not read")

    def _write_chart(self, chart: Element) -> None:
        """Write a chart's titles, then a row for each series, from the copy of the data that it keeps."""
        self._out.line(" ".join(["[Chart]", "; ".join(lines_of(chart))]).strip())
        since_1904 = any(flag.get("val", "1") in ("1", "true") for flag in chart.iterfind("{*}date1904"))
        values_of = partial(_series_values, since_1904=since_1904)
        written_labels: list[str] = []
        for series in chart.iterfind(".//{*}ser"):
            labels = values_of(series, "cat") or values_of(series, "xVal")
            if labels and labels != written_labels:
                written_labels = labels
                self._out.line(text_marks.row(["", *labels]))
            if values := values_of(series, "val") or values_of(series, "yVal"):
                self._out.line(text_marks.row([series.findtext("{*}tx//{*}v", ""), *values]))
        if self._page_area and chart.find(".//{*}ser//{*}v") is None:
            self._out.gap("a chart's figures were not read")


def area_of(size: Element) -> int:
    """Return the area that an element gives by its width `cx` and its height `cy`."""
    return int(size.get("cx", 0)) * int(size.get("cy", 0))


def lines_of(shape: Element) -> Iterator[str]:
    """Yield a line for each paragraph that has text, with its number if it is in a numbered list."""
    return (line for _, line in _paragraphs_of(shape))


def _paragraphs_of(shape: Element) -> Iterator[tuple[Element, str]]:
    counts: dict[int, int] = {}  # the latest number at each depth
    for paragraph in shape.iterfind(".//{*}p"):
        text = "".join(map(_run_text, paragraph)).replace("\xa0", " ").strip()
        if not text:
            continue
        depth = depth_of(paragraph)
        numbering = paragraph.find("{*}pPr/{*}buAutoNum")
        # Deeper lists end here. A paragraph without a number also ends the list at its own depth.
        counts = {level: count for level, count in counts.items() if level <= depth}
        if numbering is None:
            counts.pop(depth, None)
            yield paragraph, text
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(numbering.get("startAt", 1))
            yield paragraph, f"{_list_label(counts[depth], numbering.get('type', ''))} {text}"


def _list_label(count: int, scheme: str) -> str:
    """Spell an item's number. A scheme such as `alphaLcParenR` names the numerals and then the punctuation."""
    style = next((style for name, style in _NUMERALS.items() if scheme.startswith(name)), "1")
    template = next((template for name, template in _LABEL_TEMPLATES.items() if scheme.endswith(name)), "{}.")
    return template.format(text_marks.numeral(count, style))


def _run_text(run: Element) -> str:
    name = name_of(run)
    if name == "br":
        return " "
    if name == "m":  # its fractions and powers are lost, so its pieces must not run together
        pieces = [piece.text or "" for piece in run.iterfind(".//{*}t")]
        return f"[Equation: {' '.join(pieces)}]"
    text = "" if run.get("type") == "slidenum" else run.findtext("{*}t", "")
    for properties in run.iterfind("{*}rPr"):
        if not properties.get("baseline", "0").startswith(("0", "-")):
            text = text_marks.raised(text)
        if properties.get("strike", "noStrike") != "noStrike":
            text = text_marks.struck(text)
    return text


def _series_values(series: Element, name: str, since_1904: bool) -> list[str]:
    """List the labels or the values of a chart's series, as their number format shows them."""
    code = series.findtext(f"{{*}}{name}//{{*}}formatCode")
    points: dict[int, str] = {}
    for point in series.iterfind(f"{{*}}{name}//{{*}}pt"):
        text = point.findtext("{*}v", "")
        with suppress(ValueError):
            text = numbers.format_number(float(text), code, since_1904) if code else text
        index = int(point.get("idx", 0))
        points[index] = f"{text} {points.get(index, '')}".strip()  # labels may have several levels
    count = min(max(points, default=-1) + 1, _MOST_CHART_POINTS)
    return [points.get(index, "") for index in range(count)]
