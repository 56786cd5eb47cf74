"""Charts and pivot tables keep copies of the cells that they show. This deals with those when the cells change."""

from lxml import etree

from carrel.authoring.sheets.dependencies import Place
from carrel.authoring.sheets.inputs import inputs_of
from carrel.authoring.sheets.sheet_xml import Element, Sheet, parse, stored_in
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.shared.package import OfficePart
from carrel.documents.formats.sheets import references
from carrel.documents.formats.sheets.references import Area
from carrel.errors import quoted

_MOST_POINTS = 100_000


def update_charts(book: Workbook, changed: set[Place]) -> None:
    """Bring the charts' copies of changed cells up to date."""
    for sheet in book.sheets:
        drawings = sheet.part.related("drawing")
        for chart in (chart for drawing in drawings for chart in drawing.related("chart")):
            sources = [element.text or "" for element in parse(chart.data()).iter("{*}f")]
            if any(_is_changed(book, sheet, source, changed) for source in sources):
                for source in list(book.edit(chart).iter("{*}f")):
                    if _is_changed(book, sheet, source.text or "", changed):
                        _update_series(book, sheet, source)


def remarks_on_newer_charts(book: Workbook, changed: set[Place]) -> list[str]:
    """Waterfalls, treemaps and their like have a format of their own, whose copies are left as they are."""
    remarks = []
    for sheet in book.sheets:
        charts = [chart for drawing in sheet.part.related("drawing") for chart in drawing.related("chartEx")]
        sources = [element.text or "" for chart in charts for element in parse(chart.data()).iter("{*}f")]
        if any(_is_changed(book, sheet, source, changed) for source in sources):
            remarks.append(
                f"A chart of a newer type on {quoted(sheet.name)} keeps its old figures until Excel opens the file."
            )
    return remarks


def mark_pivot_tables(book: Workbook, changed: set[Place]) -> list[str]:
    """Have the pivot tables over changed cells refreshed when the file is opened. Returns remarks on them."""
    remarks = []
    for sheet in book.sheets:
        for pivot in sheet.part.related("pivotTable"):
            for cache in pivot.related("pivotCacheDefinition"):
                if any(_is_changed(book, sheet, source, changed) for source in pivot_sources(cache)):
                    book.edit(cache).set("refreshOnLoad", "1")
                    remarks.append(
                        f"The pivot table on {quoted(sheet.name)}, and formulas that read it, keep their old "
                        "figures until a spreadsheet opens the file."
                    )
    return remarks


def pivot_sources(cache: OfficePart) -> list[str]:
    root = cache.root()
    sources = [*root.iterfind(".//{*}worksheetSource"), *root.iterfind(".//{*}rangeSet")]
    return [
        each.get("name") or references.on_sheet(each.get("sheet", ""), each.get("ref", ""))
        for each in sources
    ]


def _is_changed(book: Workbook, sheet: Sheet, source: str, changed: set[Place]) -> bool:
    inputs = inputs_of(book, sheet, source)
    if inputs.are_unknown:
        return True
    return any(other is own and area.holds(*cell) for own, area in inputs.areas for other, cell in changed)


def _update_series(book: Workbook, sheet: Sheet, source: Element) -> None:
    """Fill the copy that follows a chart's reference. One that is not a plain row or column is dropped."""
    copy = source.getnext()
    if copy is None or not copy.tag.endswith("Cache"):
        return
    inputs = inputs_of(book, sheet, source.text)
    is_plain = (
        len(inputs.areas) == 1 and not inputs.functions and copy.tag.endswith(("}numCache", "}strCache"))
    )
    if not is_plain or not _is_short_line(inputs.areas[0][1]):
        copy.getparent().remove(copy)
        return
    data_sheet, area = inputs.areas[0]
    namespace = copy.tag[: copy.tag.index("}") + 1]
    etree.strip_elements(copy, namespace + "pt", namespace + "ptCount", namespace + "extLst")
    etree.SubElement(copy, namespace + "ptCount", val=str(len(area.cells())))
    for index, cell in enumerate(area.cells()):
        stored = stored_in(data_sheet.find(*cell))
        if stored is None or (stored.kind != "n" and copy.tag.endswith("}numCache")):
            continue
        text = book.shared_strings[int(stored.text)] if stored.kind == "s" else stored.text
        point = etree.SubElement(copy, namespace + "pt", idx=str(index))
        etree.SubElement(point, namespace + "v").text = "".join(filter(str.isprintable, text))


def _is_short_line(area: Area) -> bool:
    return (area.top == area.bottom or area.left == area.right) and area.bottom - area.top < _MOST_POINTS
