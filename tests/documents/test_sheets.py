"""Reading spreadsheets, with their number formats."""

import struct
from datetime import datetime

import pytest

from carrel.files.read_lines import read_file
from tests.documents.makers import archive, compound_file, png, repacked, workbook
from tests.support.files import matches, refused, whole_text

SHEET = "xl/worksheets/sheet1.xml"
SHOWN = [
    (0.1 + 0.2, "General", "0.3"),
    (123456789012, "General", "123456789012"),
    (0.125, "0.0%", "12.5%"),
    (2.675, "0.00", "2.68"),
    (0.5, "#.##", ".5"),
    (42, "00000", "00042"),
    (1234567.891, "#,##0", "1,234,568"),
    (1234567, '0.0,,"m"', "1.2m"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (1234.5, "0.00 USD", "1234.50 USD"),
    (-5, "#,##0.00_);[Red](#,##0.00)", "(5.00)"),
    (-5, "0;[Red]0", "-5"),
    (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-"),
    (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234"),
    (2025551234, "[<=9999999]###-####;(###) ###-####", "(202) 555-1234"),
    (1.25, "# ?/?", "1 1/4"),
    (0.3, "# ?/8", "2/8"),
    (12345.678, "0.00E+00", "1.23E+04"),
    (0.00099999, "0.0E+0", "1.0E-3"),
    (7, ";;;", "[Hidden: 7]"),
    (7, "@", "7"),
    (7, 'General" days"', "7 days"),
    (45366, 14, "2024-03-15"),
    (45366, "dd/mm/yy", "15/03/24"),
    (45366, "[$-409]dddd, mmmm d, yyyy;@", "Friday, March 15, 2024"),
    (45366.396, "m/d/yyyy h:mm", "3/15/2024 9:30"),
    (1, "yyyy-mm-dd", "1900-01-01"),
    (-1, "yyyy-mm-dd", "-1"),
    (0.5, "h:mm AM/PM", "12:00 PM"),
    (1.5, "[h]:mm", "36:00"),
    (61.25 / 86400, "mm:ss.00", "01:01.25"),
    (True, "General", "TRUE"),
]


@pytest.fixture
def read(jail, put):
    def read(data, name="a.xlsx"):
        put(name, data)
        return read_file(jail, name)

    return read


def rows(result):
    return result["content"].splitlines()[1:]


def test_each_sheet_is_a_page_that_is_found_by_its_name_and_its_rows(jail, read):
    def fill(book):
        book.add_worksheet("Fees").write_row(0, 0, ["Filing", 40])
        book.add_worksheet("Empty")
        hidden = book.add_worksheet("Reserve")
        hidden.write_row(0, 0, ["Appeal", 900])
        hidden.hide()

    assert read(workbook(fill))["content"] == (
        "[Sheet 1: Fees]\n| Filing | 40 |\n[Sheet 2: Empty]\n[Sheet 3: Reserve]\n[Hidden sheet]\n| Appeal | 900 |\n"
    )
    assert [match["page"] for match in matches(jail, "Fees|Appeal")] == [1, 3]
    assert whole_text(jail, "a.xlsx", pages="fees") == "[Sheet 1: Fees]\n| Filing | 40 |\n"


def test_numbers_and_dates_read_as_the_sheet_shows_them(read):
    def fill(book):
        sheet = book.add_worksheet()
        for row, (value, code, _) in enumerate(SHOWN):
            sheet.write(row, 0, value, book.add_format({"num_format": code}))

    assert rows(read(workbook(fill))) == [f"| {text} |" for _, _, text in SHOWN]


@pytest.mark.parametrize("options", [{}, {"date_1904": True}, {"constant_memory": True}])
def test_a_row_reads_the_same_however_the_workbook_stores_it(read, options):
    def fill(book):
        book.add_worksheet().write_row(0, 0, ["due\r\n*on*", None, datetime(2024, 3, 15)])

    data = workbook(fill, default_date_format="d mmm yyyy", **options)
    assert rows(read(data)) == ["| due *on* |  | 15 Mar 2024 |"]


def test_a_sheet_with_prefixes_and_without_addresses_is_read(read):
    sheet = b"""<x:worksheet xmlns:x="http://purl.oclc.org/ooxml/spreadsheetml/main"><x:sheetData><x:row>
        <x:c t="str"><x:v>a</x:v></x:c><x:c/><x:c t="e"><x:f>1/0</x:f><x:v>#DIV/0!</x:v></x:c>
        <x:c t="d"><x:v>2024-03-15</x:v></x:c></x:row></x:sheetData></x:worksheet>"""
    data = repacked(workbook(lambda book: book.add_worksheet()), {SHEET: lambda _: sheet})
    assert rows(read(data)) == ["| a |  | #DIV/0! | 2024-03-15 |"]


def test_a_formula_without_a_stored_value_is_shown_and_reported(read):
    def fill(book):
        sheet = book.add_worksheet()
        for column, stored in enumerate((3, "", 0)):
            sheet.write_formula(0, column, "=1+2", None, stored)

    result = read(workbook(fill))
    assert rows(result) == ["| 3" + " | [Formula with no stored value: =1+2]" * 2 + " |"]
    assert "formulas" in result["unread"]


def test_a_stray_cell_in_the_far_corner_takes_one_short_line(read):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write("A1", "near")
        sheet.write("XFD1048576", "far")

    assert rows(read(workbook(fill))) == ["| near |", "[1048574 empty rows]", "|  | [XFD1048576] far |"]


def test_charts_are_read_and_a_pasted_scan_is_reported(read, tmp_path):
    def fill(book):
        sheet = book.add_worksheet("S")
        sheet.write_row(0, 0, [1, 2])
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=S!$A$1:$B$1", "name": "Hours"})
        chart.set_title({"name": "Billed"})
        sheet.insert_chart("D1", chart)
        book.add_worksheet().insert_image("A1", tmp_path / "scan.png")

    (tmp_path / "scan.png").write_bytes(png(600, 400))
    result = read(workbook(fill))
    assert rows(result)[1:3] == ["[Chart] Billed", "| Hours | 1 | 2 |"]
    assert result["unread_pages"] == [2]


def test_a_damaged_sheet_is_named_and_the_others_are_read(read):
    data = workbook(lambda book: [book.add_worksheet().write(0, 0, text) for text in ("lost", "kept")])
    result = read(repacked(data, {SHEET: lambda old: old[:-30]}))
    assert (result["unread_pages"], rows(result)[-1]) == ([1], "| kept |")


def test_an_encrypted_workbook_is_named_as_that(read):
    with refused("binary_file") as caught:
        read(compound_file({"EncryptionInfo": bytes(9), "EncryptedPackage": bytes(99)}))
    assert "encrypted" in caught.value.detail


XML_SPREADSHEET = """<?xml version="1.0"?><?mso-application progid="Excel.Sheet"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">
<Styles><Style ss:ID="p"><NumberFormat ss:Format="Percent"/></Style></Styles><Worksheet ss:Name="Fees"><Table><Row>
<Cell><Data ss:Type="String">Gebühr</Data></Cell><Cell ss:Index="3" ss:StyleID="p"><Data ss:Type="Number">0.4</Data>
</Cell></Row></Table></Worksheet></Workbook>"""


@pytest.mark.parametrize(
    "data",
    [
        XML_SPREADSHEET.encode(),
        XML_SPREADSHEET.encode("utf-16"),
        b"\r\n<TABLE><TR><TD>Geb&uuml;hr<TD><TD>40.00%</TABLE>",
        workbook(lambda book: book.add_worksheet().write_row(0, 0, ["Gebühr", None, "40.00%"])),
    ],
    ids=["xml", "xml in utf-16", "html", "xlsx"],
)
def test_an_xls_is_read_as_what_it_is(jail, read, data):
    assert read(data, "a.xls")["content"].endswith("| Gebühr |  | 40.00% |\n")
    assert len(matches(jail, r"Gebühr \|")) == 1


def test_an_xls_that_is_delimited_text_stays_a_text(read):
    assert read(b"Filing\t40\n", "a.xls")["content"] == "Filing\t40\n"


def test_an_xlsb_gives_its_cells_and_says_what_it_cannot_give(read):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    cells = (
        record(0, bytes(25)) + record(6, bytes(8) + wide("Filing")) + record(5, struct.pack("<IId", 1, 0, 40))
    )
    binary = {
        "xl/workbook.bin": record(131) + record(156, bytes(8) + wide("rId1") + wide("Fees")) + record(132),
        "xl/worksheets/sheet1.bin": record(129) + record(145) + cells + record(146) + record(130),
        "xl/_rels/workbook.bin.rels": '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/'
        'relationships"><Relationship Id="rId1" Target="worksheets/sheet1.bin" Type="http://schemas.'
        'openxmlformats.org/officeDocument/2006/relationships/worksheet"/></Relationships>',
    }
    result = read(archive(binary), "a.xlsb")
    assert result["content"] == "| Filing | 40 |\n"
    assert "hidden sheets" in result["unread"]


def test_words_that_a_format_puts_around_a_text_are_read(jail, put):
    def fill(book):
        sheet = book.add_worksheet()
        for column, code in enumerate(['"INV-"@', '0;0;0;@" Ltd"', "@", "_(* #,##0_);_(* (#,##0);_(@_)"]):
            sheet.write_string(0, column, "77", book.add_format({"num_format": code}))

    put("a.xlsx", workbook(fill))
    assert "| INV-77 | 77 Ltd | 77 | 77 |" in read_file(jail, "a.xlsx")["content"]


def test_a_loss_that_only_its_colour_marks_has_a_minus_in_opendocument(jail, put):
    shown = [(-20, "$20.00"), (-20, "(20.00)"), (-20, "20.00 CR"), (-0.001, "0.00"), (20, "20.00")]
    cells = "".join(f'<table-cell o:value="{value}"><p>{text}</p></table-cell>' for value, text in shown)
    table = f"<table><table-row>{cells}</table-row></table>"
    content = f'<document xmlns="urn:o" xmlns:o="urn:o"><body><sheets>{table}</sheets></body></document>'
    put(
        "a.ods",
        archive({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content}),
    )
    assert "| -$20.00 | (20.00) | 20.00 CR | 0.00 | 20.00 |" in read_file(jail, "a.ods")["content"]
