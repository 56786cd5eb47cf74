"""The shapes on a slide or over a sheet: text, tables, pictures, charts, diagrams and embedded files."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import pictures, text_marks
from carrel.documents.formats.shared.package import Part, attribute, name_of
from carrel.documents.formats.sheets import numbers
from carrel.documents.text_writer import TextWriter

_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_BRACKETS = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_LARGE_SHARE = 0.4


class Drawing:
    def __init__(self, part: Part, out: TextWriter, page_area: int = 0) -> None:
        """`page_area` is that of a slide. A sheet has none."""
        self._part, self._out, self._page_area = part, out, page_area

    def write(self, shapes: Iterable[Element], *, is_alone: bool = False, label: str | None = None) -> None:
        """`is_alone` says that there is no text beside them."""
        if label is None:
            label = "" if self._page_area else "[Text box] "
        for shape in shapes:
            name = name_of(shape)
            if name in ("sp", "cxnSp"):
                is_hidden = shape.find("*/{*}cNvPr[@hidden='1']") is not None
                for line in lines_of(shape):
                    self._out.line(label + (text_marks.hidden(line) if is_hidden else line))
                self._write_links(shape)
                self._write_picture(shape, is_alone)
            elif name in ("pic", "bg"):
                self._write_picture(shape, is_alone)
            elif name == "graphicData":
                self._write_graphic(shape)
            elif name == "contentPart":
                self._out.gap("handwriting was not read")
            else:  # of alternatives, the first is the richest
                self.write(shape[:1] if name == "AlternateContent" else shape, is_alone=is_alone, label=label)

    def _follow(self, element: Element | None, name: str) -> Part | None:
        return self._part.follow(attribute(element, name))

    def _write_links(self, shape: Element) -> None:
        for run in shape.iterfind(".//{*}hlinkClick/../.."):
            address = self._part.target(attribute(run.find("*/{*}hlinkClick"), "id"))
            if line := text_marks.link(run.findtext("{*}t", ""), address):
                self._out.line(line)

    def _write_picture(self, shape: Element, is_alone: bool) -> None:
        if name_of(shape) == "bg" and not is_alone:
            return
        if shape.find(".//{*}videoFile") is not None or shape.find(".//{*}audioFile") is not None:
            self._out.gap("a recording was not read")
        elif part := self._follow(shape.find(".//{*}blip"), "embed"):
            description = "".join(each.get("descr", "") for each in shape.iterfind("*/{*}cNvPr"))
            area = sum(area_of(each) for each in shape.iterfind("{*}spPr/{*}xfrm/{*}ext"))
            is_large = 0 < self._page_area * _LARGE_SHARE <= area
            share = area / self._page_area if area and self._page_area else 1
            pictures.show(part.data(), self._out, description, prominent=is_alone or is_large, share=share)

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
        """Its titles, then a row for each series, from the copy of the data that it keeps."""
        self._out.line(" ".join(["[Chart]", "; ".join(lines_of(chart))]).strip())
        heads: list[str] = []
        for series in chart.iterfind(".//{*}ser"):
            labels = _points(series, "cat") or _points(series, "xVal")
            if labels and labels != heads:
                heads = labels
                self._out.line(text_marks.row(["", *labels]))
            if values := _points(series, "val") or _points(series, "yVal"):
                self._out.line(text_marks.row([series.findtext("{*}tx//{*}v", ""), *values]))
        if self._page_area and chart.find(".//{*}ser//{*}v") is None:
            self._out.gap("a chart's figures were not read")


def area_of(size: Element) -> int:
    return int(size.get("cx", 0)) * int(size.get("cy", 0))


def lines_of(shape: Element) -> Iterator[str]:
    """A line for each paragraph that has text."""
    counts: dict[int, int] = {}
    for paragraph in shape.iterfind(".//{*}p"):
        if not (text := "".join(map(_run, paragraph)).replace("\xa0", " ").strip()):
            continue
        depth = sum(int(each.get("lvl", 0)) for each in paragraph.iterfind("{*}pPr"))
        numbered = paragraph.find("{*}pPr/{*}buAutoNum")
        counts = {at: count for at, count in counts.items() if at < depth + (numbered is not None)}
        if numbered is not None:
            counts[depth] = counts.get(depth, int(numbered.get("startAt", 1)) - 1) + 1
            kind = numbered.get("type", "")
            shape_of_label = next((each for name, each in _BRACKETS.items() if kind.endswith(name)), "{}.")
            text = f"{shape_of_label.format(text_marks.numeral(counts[depth], _NUMERALS.get(kind[:7], '1')))} {text}"
        yield text


def _run(run: Element) -> str:
    name = name_of(run)
    if name == "br":
        return " "
    if name == "m":  # its fractions and powers are lost, so its pieces must not run together
        return f"[Equation: {' '.join(each.text or '' for each in run.iterfind('.//{*}t'))}]"
    text = "" if run.get("type") == "slidenum" else run.findtext("{*}t", "")
    for looks in run.iterfind("{*}rPr"):
        if looks.get("baseline", "0")[0] not in "0-":
            text = text_marks.raised(text)
        if looks.get("strike", "noStrike") != "noStrike":
            text = text_marks.struck(text)
    return text


def _points(series: Element, name: str) -> list[str]:
    code = series.findtext(f"{{*}}{name}//{{*}}formatCode")
    points: dict[int, str] = {}
    for point in series.iterfind(f"{{*}}{name}//{{*}}pt"):
        text = point.findtext("{*}v", "")
        with suppress(ValueError):
            text = numbers.format_number(float(text), code) if code else text
        at = int(point.get("idx", 0))
        points[at] = f"{text} {points.get(at, '')}".strip()  # labels may have several levels
    return [points.get(at, "") for at in range(min(max(points, default=-1) + 1, 1 << 20))]
