"""Changing cells of a workbook, and nothing else in it."""

import io
import random
import re
import shutil
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from carrel.authoring.sheets import Formula, read_table, set_cells, write_table
from tests.documents.libreoffice import save_as
from tests.documents.makers import archive, repacked, workbook
from tests.support.files import refused, whole_text
from tests.support.needs import missing

COSTS = "xl/worksheets/sheet1.xml"


def fill(book):
    costs = book.add_worksheet("Costs")
    costs.add_table("A1:B4", {"name": "Bills", "columns": [{"header": "Item"}, {"header": "Cost"}]})
    costs.write_column("A2", ["Gate", "Roof", "Door"])
    costs.write_column("B2", [10, 20, 30], book.add_format({"num_format": "0.00", "italic": True}))
    for row in (2, 3, 4):
        costs.write_formula(f"C{row}", f"=B{row}*2", None, 20 * (row - 1))
    costs.write_array_formula("D2:D4", "{=B2:B4+1}", None, 11)
    costs.write_column("D3", [21, 31])
    costs.write_formula("B6", "=SUM(Bills[Cost])", None, 60)
    costs.write_comment("B2", "Agreed")
    costs.merge_range("A8:B8", "Note")
    chart = book.add_chart({"type": "column"})
    chart.add_series({"values": "=Costs!$C$2:$C$4", "categories": "=Costs!$A$2:$A$4"})
    costs.insert_chart("G2", chart)
    book.define_name("Total", "=Costs!$B$6")
    summary = book.add_worksheet("Sum up")
    summary.write_formula("A1", "=Total+SUM(Costs!C:C)", None, 180)
    summary.write_formula("A2", '=Costs!A2&": "&Costs!D4', None, "Gate: 31")
    summary.write_formula("A3", "=MACRO(Costs!B3)", None, 77)
    summary.write_formula("A4", "=A3+A1", None, 257)
    book.add_worksheet("Other").write("A1", "Untouched")


def share_formulas(xml):
    xml = xml.replace(b"<f>B2*2</f>", b'<f t="shared" ref="C2:C4" si="0">B2*2</f>')
    return xml.replace(b"<f>B3*2</f>", b'<f t="shared" si="0"/>').replace(
        b"<f>B4*2</f>", b'<f t="shared" si="0"/>'
    )


def parts(data):
    opened = zipfile.ZipFile(io.BytesIO(data))
    return {name: opened.read(name) for name in opened.namelist()}


def with_part(data, name, content, kind, owner="xl/_rels/workbook.xml.rels"):
    members = parts(data) | {f"xl/{name}": content}
    relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationship Id="{kind}" Type="{relationships}/{kind}" Target="/xl/{name}"/></Relationships>'
    empty = b'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"></Relationships>'
    members[owner] = members.get(owner, empty).replace(b"</Relationships>", link.encode())
    return archive(members)


BOOK = repacked(workbook(fill), {COSTS: share_formulas})


@pytest.fixture
def change(jail):
    def change(cells, data=BOOK, sheet="Costs", **options):
        return set_cells(data, "a.xlsx", cells, jail.settings, sheet, **options)

    return change


def stored(data, sheet, cells, data_only=True):
    opened = openpyxl.load_workbook(io.BytesIO(data), data_only=data_only)[sheet]
    return [opened[cell].value for cell in cells.split()]


def test_dependent_formulas_and_charts_follow_and_all_else_stays(change):
    with_macro = with_part(BOOK, "vbaProject.bin", b"macro", "vbaProject")
    data, remarks = change({"B4": 100, "A2": "=Fence"}, with_macro)
    assert stored(data, "Costs", "A2 B4 C4 D4 B6") == ["=Fence", 100, 200, 101, 130]
    assert stored(data, "Sum up", "A1 A2 A3 A4") == [390, "=Fence: 101", 77, 467]
    assert len(remarks) == 1
    assert re.findall(rb"<f[ >][^<]*", parts(data)[COSTS]) == re.findall(rb"<f[ >][^<]*", parts(BOOK)[COSTS])
    before, after = parts(with_macro), parts(data)
    differing = {name for name in before | after if before[name] != after[name]}
    assert differing == {COSTS, "xl/worksheets/sheet2.xml", "xl/charts/chart1.xml"}
    assert b"<c:v>200</c:v>" in after["xl/charts/chart1.xml"]
    assert openpyxl.load_workbook(io.BytesIO(data))["Costs"]["B4"].font.i


def test_a_result_that_cannot_be_computed_is_removed_and_said(change, jail, put):
    data, remarks = change({"B3": 0})
    assert stored(data, "Sum up", "A1 A3 A4") == [120, None, None]
    assert "MACRO" in remarks[0]
    assert "A4" in remarks[1]
    put("a.xlsx", data)
    assert "[Formula with no stored value: =A3+A1]" in whole_text(jail, "a.xlsx")


def test_a_spreadsheet_is_asked_for_the_missing_results_and_true_zeros_still_read(change, jail, put):
    calculated = {
        "xl/workbook.xml": lambda xml: xml.replace(b' fullCalcOnLoad="1"', b""),
        COSTS: lambda xml: xml.replace(b"</f><v>20</v>", b"</f><v>0</v>"),
    }
    data, _ = change({"B3": 1}, repacked(BOOK, calculated))
    assert b'fullCalcOnLoad="1"' in parts(data)["xl/workbook.xml"]
    put("a.xlsx", data)
    assert "| 0 | 11 |" in whole_text(jail, "a.xlsx")


def test_a_formula_is_not_trusted_if_its_old_result_cannot_be_reproduced(change):
    odd = repacked(
        BOOK,
        {COSTS: lambda xml: xml.replace(b'<v>60</v></c></row><row r="8', b'<v>61</v></c></row><row r="8')},
    )
    data, remarks = change({"B2": 1}, odd)
    assert stored(data, "Costs", "C2 B6") == [2, None]
    assert "Costs!B6" in remarks[0]


def test_replacing_a_shared_formula_keeps_the_others_and_drops_the_chain(change):
    chained = with_part(BOOK, "calcChain.xml", b'<calcChain><c r="C2" i="1"/></calcChain>', "calcChain")
    data, remarks = change({"C2": 5}, chained)
    assert stored(data, "Costs", "C2 C3 C4", data_only=False) == [5, "=B3*2", "=B4*2"]
    assert stored(data, "Sum up", "A1") == [165]
    assert not [name for name, content in parts(data).items() if b"calcChain" in content]
    assert "Costs!C2" in remarks[0]


def test_new_cells_take_any_value(change):
    cells = {
        "F20": date(2025, 4, 3),
        "A20": " x_x0041_ ",
        "A7": True,
        "B2": None,
        "'Sum up'!B1": Formula("A1*2"),
    }
    data, _ = change(cells)
    assert stored(data, "Costs", "F20 A7 B2") == [datetime(2025, 4, 3), True, None]
    assert stored(data, "Sum up", "B1") == [300]


def test_an_array_that_spills_reaches_the_formulas_that_read_its_cells(change):
    data, _ = change({"B1": Formula("SUM(A2:A3)")}, sheet="Other")
    data, remarks = change({"A1": Formula("SORT(Costs!B2:B4,1,-1)")}, data, "Other")
    assert stored(data, "Other", "A1 A2 A3 B1") == [30, 20, 10, 30]
    assert "A1:A3" in remarks[0]


def test_a_pivot_table_over_the_cells_is_said_to_be_out_of_date(change, jail, put):
    table = b'<pivotTableDefinition><location ref="F20:G22"/></pivotTableDefinition>'
    cache = b'<pivotCacheDefinition><cacheSource><worksheetSource name="Bills"/></cacheSource></pivotCacheDefinition>'
    data = with_part(BOOK, "pivot.xml", table, "pivotTable", "xl/worksheets/_rels/sheet1.xml.rels")
    data = with_part(data, "cache.xml", cache, "pivotCacheDefinition", "xl/_rels/pivot.xml.rels")
    assert change({"A30": 1}, data).remarks == []
    written = change({"B2": 1}, data)
    assert "pivot table" in written.remarks[0]
    put("a.xlsx", written.data)
    assert "pivot table" in str(read_table(written.data, "a.xlsx", jail.settings).remarks)
    with refused("invalid_argument"):
        change({"G21": 1}, data)


def test_what_cannot_be_done_truly_is_refused(change):
    for cells in ({"B8": 1}, {"D3": 1}, {"B1": "Price"}, {"B2:B3": 1}, {"B0": 1}, {"B2": Formula("B6")}, {}):
        with refused("invalid_argument"):
            change(cells)
    for data in (b"a,b\n1,2", archive(parts(BOOK) | {"_xmlsignatures/sig1.xml": b"<a/>"})):
        with refused("invalid_argument"):
            change({"B2": 1}, data)
    with refused("not_found"):
        change({"Missing!B2": 1})
    with refused("invalid_argument") as caught:
        change({"B2": 1}, shifted={"Costs"})
    assert "all_rows" in caught.value.hint


def test_random_chains_of_sums_are_never_left_stale(change, jail):
    chance = random.Random(5)
    for _ in range(5):
        spans = {row: sorted(chance.choices(range(row), k=2)) for row in range(20, 60)}
        column = [chance.randrange(9) for _ in range(20)]
        column += [Formula(f"SUM(A{first + 1}:A{last + 1})") for first, last in spans.values()]
        data = write_table([[cell] for cell in column], "a.xlsx", jail.settings).data
        changed = chance.randrange(20)
        column[changed] = 100
        for row, (first, last) in spans.items():
            column[row] = sum(column[first : last + 1])
        data = change({f"A{changed + 1}": 100}, data, None).data
        assert stored(data, "Sheet1", " ".join(f"A{row}" for row in range(1, 61))) == column


@pytest.mark.slow
def test_libreoffice_computes_the_same_values(change, jail):
    if not shutil.which("soffice"):
        missing("LibreOffice")
    formulas = ["SUM(B2:B3*B2:B3)", "SUMPRODUCT((B2:B3>2)*B2:B3)", 'TEXTJOIN("-",TRUE,A2:A3)', "EDATE(C2,1)"]
    rows = [
        ["Item", "Cost", "Due"],
        ["007", 1.5, date(2025, 1, 31)],
        ["=1+1", 4, datetime(2025, 2, 1, 9, 30)],
    ]
    files = {
        "made": write_table(
            rows + [["Sum", Formula(each)] for each in formulas], "a.xlsx", jail.settings
        ).data,
        "edited": change({"C2": 5, "B4": 7, "A10": date(2025, 4, 3), "B10": Formula("Total*2")}).data,
    }
    without_results = {COSTS: lambda xml: re.sub(rb"</f><v>[^<]*</v>", b"</f>", xml)}
    sources = [
        ("edited.xlsx", files["edited"], ["edited.xls"]),
        ("made.xlsx", files["made"], ["made.xlsx.ods"]),
    ]
    sources += [
        (f"{name}-bare.xlsx", repacked(data, without_results), [f"{name}.ods"])
        for name, data in files.items()
    ]
    for name, data in save_as(sources).items():
        ours = read_table(files[name.partition(".")[0]], "a.xlsx", jail.settings, all_rows=True).rows
        assert read_table(data, name, jail.settings, all_rows=True).rows == ours, name


def test_a_chart_of_a_newer_type_that_is_now_out_of_date_is_named(change):
    chart = b"""<chartSpace xmlns="http://schemas.microsoft.com/office/drawing/2014/chartex"><chartData><data id="0">
        <numDim type="val"><f>Total</f><lvl ptCount="1"><pt idx="0">60</pt></lvl></numDim>
        </data></chartData></chartSpace>"""
    book = with_part(BOOK, "charts/chartEx1.xml", chart, "chartEx", "xl/drawings/_rels/drawing1.xml.rels")
    for cells, is_outdated in (({"B4": 100}, True), ({"A4": "Fence"}, False)):
        _, remarks = change(cells, book)
        assert any("chart of a newer type" in remark for remark in remarks) == is_outdated
