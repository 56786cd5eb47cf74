"""Statements as banks and accounting programs export them."""

from datetime import date

import pytest

from carrel.authoring.sheets import read_table
from tests.documents.makers import workbook

NO_HEADER = "There seems to be no header: rows[0] is an entry."


@pytest.fixture
def read(jail):
    return lambda text: read_table(text.encode(), "a.csv", jail.settings)


@pytest.mark.parametrize("delimiter", ";\t|")
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Umsätze;;Kunde: 1\nApril\nLetzter Kontostand;1.000,00\nOhne Vormerkungen\n", "Kontostand;1.945,00"),
        (';\n"Neuer Kontostand";"1.000,00 EUR"\n\n', '\n"Alter Kontostand";"2.120,99 EUR"'),
        ("Umsätze, April\nMuster, Max\nBerlin, 1. Mai\n", ""),
    ],
)
def test_decimal_commas_are_not_taken_for_the_delimiter(read, delimiter, above, below):
    entries = "Tag;Name;Zweck;Betrag\n01.04.2025;A;Miete;-1.050,00\n15.04.2025;B;Lohn;20,50\n"
    table = read((above + entries + below).replace(";", delimiter))
    assert table.rows[:3] == [
        ["Tag", "Name", "Zweck", "Betrag"],
        [date(2025, 4, 1), "A", "Miete", -1050],
        [date(2025, 4, 15), "B", "Lohn", 20.5],
    ]
    assert ("rows[-1] seems to be a total" in " ".join(table.remarks)) == bool(below)


def test_a_list_within_a_cell_does_not_give_the_delimiter(read):
    assert read("id,parts\n1,2;3;4\n5,6;7;8").rows == [["id", "parts"], [1, "2;3;4"], [5, "6;7;8"]]


def test_a_first_row_that_is_an_entry_is_told(read, jail):
    for text in [
        '"04/13/2025","-12.30","*","","SHOP"\n"04/15/2025","1200","*","7","PAY"',
        "Rent,950\nGas,40",
    ]:
        assert NO_HEADER in read(text).remarks
    for text in [
        "Item,2024,2025\nRent,1,2",
        "Item,2025-01-31\nRent,1",
        "Day,1,2\n2025-01-31,5,6",
        "a,b\nc,d",
    ]:
        assert NO_HEADER not in read(text).remarks

    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["Rent", 950.5])
        sheet.write_row("A2", ["Gas", 40])

    assert NO_HEADER in read_table(workbook(fill), "a.xlsx", jail.settings).remarks


def test_three_pairs_of_digits_are_not_silently_a_date(read):
    assert read("Payee,Sort code\nA,20-11-12\nB,30-09-21").rows[1] == ["A", "20-11-12"]
    assert "year first" in " ".join(read("Payee,Paid\nA,25-04-13").remarks)


def test_an_accounting_formats_dash_is_zero(read):
    assert read("a,b\nx,$5.00\ny, $ -   ").rows[2] == ["y", 0]
    assert read("a;b\nx;5,00 €\ny; -   € ").rows[2] == ["y", 0]


def test_quotes_that_were_not_doubled_stay_in_their_cell(read):
    for cell, text in {
        '"To "Bo" for rent, May"': 'To "Bo" for rent, May',
        '"For "rent""': 'For "rent"',
        '"A 5" pipe"': 'A 5" pipe',
    }.items():
        assert read(f'a,b,c\n"x ""y"", z",{cell},"-5.00"\n').rows[1] == ['x "y", z', text, -5]
