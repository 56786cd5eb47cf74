"""The view of a workbook's formulas, and sheets that are untidy."""

import pytest

from carrel.files.read_lines import read_file
from tests.documents.makers import archive, repacked, workbook
from tests.support.files import whole_text

SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def view(jail, put):
    def view(name, data):
        put(name, data)
        return read_file(jail, name, view="formulas")["content"].splitlines()

    return view


def orders(book):
    sheet = book.add_worksheet("Orders")
    sheet.write_row("D1", ["Count", "Price", "Sum"])
    for row in range(2, 301):
        sheet.write_row(f"D{row}", [2, 3])
        sheet.write_formula(f"F{row}", f"=D{row}*$E{row}", None, 6)
    sheet.write("F100", 60)
    sheet.write_formula("E301", "=SUM(E2:E300)", None, 897)
    sheet.write_formula("F301", "=SUM(F2:F290)", None, 1788)
    book.add_worksheet("Sum up").write_formula("A1", "=SUM(Orders!D3:D300)", None, 596)


def test_a_total_that_stops_short_is_on_the_first_lines(view):
    def share(xml):
        xml = xml.replace(b"<f>D2*$E2</f>", b'<f t="shared" ref="F2:F3" si="0">D2*$E2</f>')
        return xml.replace(b"<f>D3*$E3</f>", b'<f t="shared" si="0"/>')

    assert view("a.xlsx", repacked(workbook(orders), {SHEET: share}))[:15] == [
        "[Formulas in Orders: 300. Rows: 301]",
        "[Check] F301: F2:F290 leaves out the numbers next to it, in F291:F300",
        "[Check] F100: 60 interrupts the formula above and below it",
        "E301: =SUM(E2:E300) → 897",
        "F301: =SUM(F2:F290) → 1788",
        "F2:F99: =D2*$E2, filled down",
        "F101:F300: =D101*$E101, filled down",
        "[Formulas in Sum up: 1. Rows: 1]",
        "[Check] A1: Orders!D3:D300 leaves out the numbers next to it, in D2",
        "A1: =SUM(Orders!D3:D300) → 596",
        "[Sheet 1: Orders]",
        "|  | D | E | F |",
        "| 1 | Count | Price | Sum |",
        "| 2 | 2 | 3 | =D2*$E2 → 6 |",
        "| 3 | 2 | 3 | =D3*$E3 → 6 |",
    ]


def test_formulas_of_other_formats_are_spelled_as_people_type_them(view):
    content = (
        '<o:c xmlns:o="o"><o:body><o:spreadsheet><o:table o:name="A"><o:table-row>'
        '<o:table-cell o:formula="of:=SUM([.B1:.B3];[$\'C d\'.$A$1])" o:value="4"><o:p>4</o:p></o:table-cell>'
        "</o:table-row></o:table></o:spreadsheet></o:body></o:c>"
    )
    assert "| 1 | =SUM(B1:B3,'C d'!$A$1) → 4 |" in view(
        "a.ods",
        archive(
            {"mimetype": b"application/vnd.oasis.opendocument.spreadsheet", "content.xml": content.encode()}
        ),
    )
    xml = (
        b'<Workbook xmlns="s" xmlns:s="s"><Worksheet s:Name="A"><Table><Row s:Index="3">'
        b'<Cell s:Formula="=SUM(R1C:R[-1]C)"><Data s:Type="Number">4</Data></Cell></Row></Table></Worksheet></Workbook>'
    )
    assert "| 3 | =SUM(A$1:A2) → 4 |" in view("a.xls", xml)


def gate(book):
    sheet = book.add_worksheet()
    sheet.write_row("A1", ["Gate", 40])
    sheet.write("B3", 40)


def test_empty_and_odd_attributes_are_no_damage(jail, put):
    for old, new in [
        (b'<c r="B1"', b'<c s="" t="" r="B1"'),
        (b'<c r="B1"', b'<c s="0.0" r=""'),
        (b'<row r="1"', b'<row r=""'),
        (b"<sheetData>", b'<cols><col min="" max="" hidden="1"/></cols><sheetData>'),
        (b"</sheetData>", b'</sheetData><mergeCells><mergeCell ref=""/></mergeCells>'),
        (b"</sheetData>", b"</sheetData><hyperlinks><hyperlink/></hyperlinks>"),
    ]:
        put("a.xlsx", repacked(workbook(gate), {SHEET: lambda xml, change=(old, new): xml.replace(*change)}))
        assert "| Gate | 40 |" in whole_text(jail, "a.xlsx"), new
