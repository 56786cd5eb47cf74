"""Reading CSV files and sheets as rows of values."""

from datetime import date, datetime, time, timedelta

import pytest

from carrel.authoring.sheets import read_table
from tests.documents.makers import repacked, workbook
from tests.support.files import refused

LEDGER = [
    ["Id", "Payee", "Paid", "Amount"],
    ["007", "Müller, Jörg", date(2025, 4, 3), 1234.5],
    ["012", "Café", date(2025, 4, 13), -20],
]
GERMAN = "Id;Payee;Paid;Amount\r\n007;Müller, Jörg;03.04.2025;1.234,50\r\n012;Café;13.04.2025;-20\r\n"
PLAIN = 'Id,Payee,Paid,Amount\n007,"Müller, Jörg",2025-04-03,1234.5\n012,Café,2025-04-13,-20\n'


@pytest.fixture
def read(jail):
    def read(content, name="a.csv", *arguments, **options):
        data = content.encode() if isinstance(content, str) else content
        return read_table(data, name, jail.settings, *arguments, **options)

    return read


def test_a_csv_reads_alike_however_it_was_saved(read):
    for content in [
        PLAIN,
        GERMAN,
        GERMAN.encode("cp1252"),
        GERMAN.encode("utf-8-sig"),
        GERMAN.replace(";", "\t").encode("utf-16"),
        GERMAN.replace(";", " | "),
        GERMAN.replace("\r\n", "\r"),
        GERMAN.replace("\r\n", ";;\r\n;;;;;\r\n\r\n"),
        "sep=;\r\n" + GERMAN,
        f"```csv\n{PLAIN}```\n",
        PLAIN.replace("1234.5", "１２３４．５"),
        "Payments, April\nAccount;12345\n\n" + GERMAN,
        "Payments;;;\n" + GERMAN,
        "# Exported on 1 May\n" + PLAIN,
        'Id, Payee, Paid, Amount\n="007", "Müller, Jörg", 4/3/2025, "$1,234.50"\n012, Café, 4/13/25, ($20)',
        'Id,Payee,Paid,Amount\n007,"Müller, Jörg" ,3 Apr 2025,1 234.50 EUR\n012,Café,"April 13, 2025",20-',
    ]:
        assert read(content).rows == LEDGER, content
    assert read(PLAIN).remarks == []
    assert read(GERMAN).remarks == []


@pytest.mark.parametrize(
    ("content", "last_row", "remark"),
    [
        ('a,b\nx,"1,234"', ["x", 1234], "could be 1.234"),
        ("a;b\nx;1,234", ["x", 1.234], "could be 1234"),
        ("a;b\n2.5;1.234", [2.5, 1.234], "could be 1234"),
        ("a,b\nx,03/04/2025", ["x", date(2025, 3, 4)], "could be 2025-04-03"),
        ("a,b\n25/12/2024,03/04/2025", [date(2024, 12, 25), date(2025, 4, 3)], "could be 2025-03-04"),
        ("a;b\nx;1.5\nx;2,5", ["x", 2.5], "mixes two ways"),
        ("a,b\nx,1\nx,2\nx,n/a", ["x", "n/a"], "also text"),
        ("a,b\nx,$1\nx,€2", ["x", "€2"], "units differ"),
        ("a,b\nx,12.5%", ["x", 0.125], "fractions"),
        ("a,b,c\n1,2,3\n1,2", [1, 2, None], "Shorter"),
        ("a,b\nx,2\nx,2\nx,1,500", ["x", 1, 500], "Longer"),
        ("Rents\n\na,b\n1,2", [1, 2], "Rents"),
        ("a,b\nx,1\ny,2\nTotal,3", ["Total", 3], "rows[-1] seems to be a total"),
    ],
)
def test_what_was_chosen_or_left_out_is_said(read, content, last_row, remark):
    table = read(content)
    assert table.rows[-1] == last_row
    assert remark in " ".join(table.remarks)


def test_what_only_looks_like_a_number_or_a_title_stays(read):
    for content, rows in {
        "id\n12345678901234567890\n5": [["id"], ["12345678901234567890"], ["5"]],
        "zip\n10001\n02134": [["zip"], ["10001"], ["02134"]],
        "code,clause,phone\n12E3,1.2.10,+491701234567": [
            ["code", "clause", "phone"],
            ["12E3", "1.2.10", "+491701234567"],
        ],
        "Amount\n1,5\n2,25": [["Amount"], [1.5], [2.25]],
        "Name\nAnn\nLee, Bo\nCy": [["Name"], ["Ann"], ["Lee, Bo"], ["Cy"]],
        ",a\nx,1\ny,2": [[None, "a"], ["x", 1], ["y", 2]],
        "1,2\n3,4": [[1, 2], [3, 4]],
        'a,b\n"two\nlines",TRUE': [["a", "b"], ["two\nlines", True]],
        "at,n\n2025-04-03 09:30,1": [["at", "n"], [datetime(2025, 4, 3, 9, 30), 1]],
        "a,b": [["a", "b"]],
        "": [],
    }.items():
        assert read(content).rows == rows


def test_bad_input_is_refused_with_its_cause(read):
    with refused("invalid_argument") as caught:
        read('a,b\n1,"open\n2,3\n4,5\n')
    assert "line 2" in caught.value.detail
    with refused("invalid_argument"):
        read('a,b\n1,"' + "x" * 200_000)
    with refused("too_large"):
        read("a,b\n" * 5000 + "x," * 5000)
    with refused("binary_file"):
        read(b"\0\1\2")
    with refused("binary_file"):
        read(workbook(fill)[:900], "a.xlsx")
    with refused("not_found") as caught:
        read(workbook(fill), "a.xlsx", "Rent")
    assert "Rents" in caught.value.hint


def fill(book):
    book.add_worksheet("Empty")
    sheet = book.add_worksheet("Rents")
    sheet.write("A1", "Rents in 2025")
    sheet.write_row("A3", ["Flat", "From", "At", "For", "Rent", "Paid"])
    for column, (value, code) in enumerate(
        [(7, "000"), (45366, 14), (0.5, "h:mm"), (1.5, "[h]:mm"), (9.456, "0")]
    ):
        sheet.write(3, column, value, book.add_format({"num_format": code}))
    sheet.write("F4", True)
    sheet.write_row("A6", ["8", None, None, None, 40])
    sheet.set_row(5, options={"hidden": True})
    book.add_worksheet("Notes").write_column("A1", ["Sum", "=1+2", "=NOSUCH()"])


def test_a_sheet_gives_its_values_and_says_what_else_there_is(read):
    table = read(workbook(fill), "a.xlsx")
    assert table.rows == [
        ["Flat", "From", "At", "For", "Rent", "Paid"],
        ["007", date(2024, 3, 15), time(12), timedelta(hours=36), 9.456, True],
        ["8", None, None, None, 40, None],
    ]
    assert (table.sheet, table.is_shifted) == ("Rents", True)
    for words in ("Rents in 2025", "Hidden rows are included: 6", "stores as text", "Notes"):
        assert words in " ".join(table.remarks)

    whole = read(workbook(fill), "a.xlsx", "rents", all_rows=True)
    assert (whole.rows[5][4], whole.is_shifted) == (40, False)


def test_a_formula_without_a_stored_value_is_never_read_as_zero(read):
    table = read(workbook(fill), "a.xlsx", 3)
    assert table.rows == [["Sum"], [3], [None]]
    assert "A3" in " ".join(table.remarks)


def test_a_files_content_counts_for_more_than_its_name(read):
    page = "<html><table><tr><td>Item<td>Cost<tr><td>Gate<td>1,040.50</table></html>"
    assert read(page, "a.xls").rows == [["Item", "Cost"], ["Gate", 1040.5]]
    assert read(PLAIN, "a.xls").rows == LEDGER
    unstyled = repacked(
        workbook(fill), {"xl/worksheets/sheet2.xml": lambda xml: xml.replace(b' s="1"', b' s=""')}
    )
    assert read(unstyled, "a.csv").rows[1][0] == 7
