"""An XLSX file held open for editing. Only the parts that were changed are written again.

`Workbook` has the parts, names and tables, and each `Sheet` the XML of its cells.
"""

import copy
import io
import re
import zipfile
from functools import cached_property
from typing import Any, NamedTuple

from lxml import etree

from carrel.authoring.sheets import tables
from carrel.authoring.sheets.sheet_xml import Element, Sheet, parse, serialise
from carrel.documents import Limits
from carrel.documents.formats.shared.package import OfficePart, attribute
from carrel.documents.formats.sheets import numbers, xlsx_elements
from carrel.documents.formats.sheets.cells import writer_into
from carrel.documents.formats.sheets.references import Area, area_of

_CONTENT_TYPES = "[Content_Types].xml"
_AFTER_CALCULATION = re.compile(
    "oleSize|customWorkbookViews|pivotCaches|smartTag|webPublish|fileRecovery|extLst"
)


class ListedTable(NamedTuple):
    """A range that was made a table, which formulas refer to as `Sales[Amount]`."""

    name: str
    sheet: Sheet
    area: Area
    headings: list[str]
    has_header: bool
    has_totals: bool


class Workbook:
    def __init__(self, data: bytes, limits: Limits) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        writer_into(io.BytesIO(), limits).count_unpacked(
            sum(each.file_size for each in self._archive.infolist())
        )
        self.main = OfficePart.main(data, writer_into(io.BytesIO(), limits), "xl/workbook.xml")
        self._changed: dict[str, Element] = {}
        self._removed: set[str] = set()
        self._date_styles: dict[tuple[int, int], int] = {}
        self._root = parse(self.main.data())
        self.since_1904 = self._is_set("workbookPr", "date1904")
        self.is_uncalculated = self._is_set("calcPr", "fullCalcOnLoad")
        self.sheets = [
            Sheet(
                entry.get("name", ""),
                self.main.require(attribute(entry, "id")),
                is_hidden=entry.get("state") in ("hidden", "veryHidden"),
            )
            for entry in self._root.iterfind("{*}sheets/{*}sheet")
        ]
        self._sheets_by_name = {sheet.name.casefold(): sheet for sheet in self.sheets}
        self._names = {
            (name.get("localSheetId"), name.get("name", "").casefold()): name.text or ""
            for name in self._root.iterfind("{*}definedNames/*")
        }

    @property
    def has_names(self) -> bool:
        """Whether it has defined names, other than those for printing and filtering."""
        return any(not name.startswith("_xl") for _, name in self._names)

    @property
    def is_signed(self) -> bool:
        return any(name.lower().startswith("_xmlsignatures/") for name in self._archive.namelist())

    @cached_property
    def tables(self) -> dict[str, ListedTable]:
        """The tables, by their names in small letters."""
        found = {}
        for sheet in self.sheets:
            for part in sheet.part.related("table"):
                root = part.root()
                name = root.get("displayName", "")
                found[name.casefold()] = ListedTable(
                    name,
                    sheet,
                    area_of(root.attrib["ref"]),
                    [column.get("name", "") for column in root.iterfind("{*}tableColumns/*")],
                    has_header=root.get("headerRowCount") != "0",
                    has_totals=root.get("totalsRowCount", "0") != "0",
                )
        return found

    @cached_property
    def shared_strings(self) -> list[str]:
        return [
            xlsx_elements.rich_text(item)
            for part in self.main.related("sharedStrings")
            for item in part.root()
        ]

    def sheet_named(self, name: str) -> Sheet | None:
        return self._sheets_by_name.get(name.casefold())

    def choose_sheet(self, wanted: str | int | None) -> Sheet:
        """Return the sheet that `read_table` would read."""
        if wanted is None:
            visible = [sheet for sheet in self.sheets if not sheet.is_hidden] or self.sheets
            return next((sheet for sheet in visible if sheet.has_content), visible[0])
        names = [sheet.name for sheet in self.sheets]
        index = tables.find_sheet(names, wanted)
        if index is None:
            raise tables.no_such_sheet(names, wanted)
        return self.sheets[index]

    def meaning_of(self, name: str, sheet: Sheet) -> str | None:
        """Return what a defined name stands for in a sheet's formulas."""
        own = self._names.get((str(self.sheets.index(sheet)), name.casefold()))
        return own or self._names.get((None, name.casefold()))

    def edit(self, part: OfficePart) -> Element:
        """Return a part's XML, which is saved as the caller leaves it."""
        if part.name.lower() not in self._changed:
            self._changed[part.name.lower()] = parse(part.data())
        return self._changed[part.name.lower()]

    def shows_dates(self, style: int) -> bool:
        return style < len(self._styles) and numbers.is_date_code(self._styles[style].code)

    def with_number_format(self, style: int, built_in: int) -> int:
        """Return a style that is like `style`, but for its number format. It is added if need be."""
        if (style, built_in) not in self._date_styles:
            styles = self.edit(self.main.related("styles")[0]).find("{*}cellXfs")
            added = copy.deepcopy(styles[style if style < len(styles) else 0])
            added.attrib.update({"numFmtId": str(built_in), "applyNumberFormat": "1"})
            styles.append(added)
            styles.set("count", str(len(styles)))
            self._date_styles[style, built_in] = len(styles) - 1
        return self._date_styles[style, built_in]

    def drop_calculation_chain(self) -> None:
        """Remove the list of the cells with formulas. Excel makes it anew, but calls a wrong one damage."""
        for chain in self.main.related("calcChain"):
            self._removed.add(chain.name.lower())
            folder, slash, file_name = self.main.name.rpartition("/")
            for index, key in (
                (_CONTENT_TYPES, "ContentType"),
                (f"{folder}{slash}_rels/{file_name}.rels", "Type"),
            ):
                root = self.edit(OfficePart(self.main.package, index))
                root[:] = [entry for entry in root if "calcChain" not in entry.get(key, "")]

    def ask_for_calculation(self) -> None:
        """Have a spreadsheet compute all formulas when it opens the file."""
        root = self.edit(self.main)
        settings = root.find("{*}calcPr")
        if settings is None:
            settings = etree.Element(root.tag.replace("}workbook", "}calcPr"))
            later = (index for index, child in enumerate(root) if _AFTER_CALCULATION.search(child.tag))
            root.insert(next(later, len(root)), settings)
        settings.set("fullCalcOnLoad", "1")

    def save(self) -> bytes:
        parts = {name: serialise(root) for name, root in self._changed.items()}
        parts |= {sheet.part.name.lower(): serialise(sheet.root) for sheet in self.sheets if sheet.is_changed}
        target = io.BytesIO()
        with zipfile.ZipFile(target, "w") as saved:
            for member in self._archive.infolist():
                name = member.filename.lower().replace("\\", "/")
                if name not in self._removed:
                    content = parts.get(name) or self.main.package.read(name)
                    entry = zipfile.ZipInfo(member.filename, member.date_time)
                    saved.writestr(entry, content, zipfile.ZIP_DEFLATED)
        return target.getvalue()

    @cached_property
    def _styles(self) -> list[xlsx_elements.CellStyle]:
        return [
            style for part in self.main.related("styles") for style in xlsx_elements.cell_styles(part.root())
        ]

    def _is_set(self, tag: str, switch: str) -> bool:
        elements: Any = self._root.iterfind("{*}" + tag)
        return any(element.get(switch) in xlsx_elements.TRUE for element in elements)
