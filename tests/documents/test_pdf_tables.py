"""A PDF's table keeps its columns over pages and in either direction, and a long file is read as far as time allows."""

import itertools
import time

import pytest

from carrel.documents import cache
from carrel.documents.ocr_batches import Recogniser
from carrel.documents.text_writer import TextWriter
from carrel.files.read_lines import read_file
from tests.documents.makers import archive
from tests.documents.printed import printed_by_chromium
from tests.documents.samples import raw_pdf, shown
from tests.documents.test_pdf_layout import FROM_THE_RIGHT, STATEMENT, as_rows, cells, html_table, many_pages
from tests.support.files import whole_text

PLACES = (72, 130, 260, 340)
PAID_IN = [["06 Mar", "Oak Lettings", "", "700.00"], ["07 Mar", "Refund", "", "12.00"]]


def page(table, places=PLACES, top=700):
    return "".join(shown(text, x, y, size=10) for text, x, y in cells(table, places, top) if text)


@pytest.fixture
def lines(jail, put):
    def of(*pages):
        put("a.pdf", raw_pdf(*pages))
        return whole_text(jail, "a.pdf").splitlines()

    return of


def test_a_table_that_goes_on_without_headings_keeps_its_empty_columns(lines):
    undated = [["", *row[1:]] for row in PAID_IN]
    tables = [STATEMENT, PAID_IN, undated, PAID_IN[:1]]
    assert lines(*map(page, tables)) == [row for table in tables for row in as_rows(table)]


def test_a_table_goes_on_past_another_and_past_a_footer(lines):
    head = [["Account", "20417781"], ["Branch", "Hull"]]
    footer = page([["Bank", "2"]], (72, 340), top=60)
    second = page(head, (420, 500), top=780) + page(PAID_IN, top=600) + footer
    assert lines(page(STATEMENT), second) == [*as_rows(STATEMENT + head + PAID_IN), "Bank 2"]


def test_a_table_with_headings_of_its_own_continues_none(lines):
    fees = [["Fee", "Amount"], ["Card", "3.00"], ["Post", "1.00"]]
    assert lines(page(STATEMENT), page(fees, (72, 340))) == as_rows(STATEMENT + fees)


def test_what_stands_above_a_ruled_table_is_not_in_its_headings(lines):
    people = page([["Chair", "Clerk"]], (72, 200), top=740)
    agenda = [["Time", "Item"], ["Ten", "Welcome"], ["Noon", "Budget"]]
    rules = "".join(f"60 {y} m 400 {y} l S " for y in (760, 696, 682, 668))
    assert lines(people + page(agenda, (72, 200)) + rules)[-3:] == as_rows(agenda)


def test_rows_of_numbers_with_units_stay_apart_between_two_rules(lines):
    table = [["Cause", "Change"], ["Volume", "(3)pts"], ["Price", "2 pts"], ["Total", "(1)pt"]]
    rules = "".join(f"60 {y} m 400 {y} l S " for y in (696, 668))
    assert lines(page(table, (72, 200)) + rules) == as_rows(table)


def test_the_last_row_of_a_ruled_table_keeps_its_wrapped_cell(lines):
    table = [["Payee", "Purpose", "Sum"], ["Elm", "Rent", "7.00"], ["Oak", "Repair of", "9.00"]]
    rules = "".join(f"60 {y} m 400 {y} l S " for y in (696, 682, 648))
    rest = shown("the roof", 200, 654, size=10) + shown("Thanks", 200, 636, size=10)
    assert lines(page(table, (72, 200, 340)) + rest + rules)[2:] == [
        "| Oak | Repair of the roof | 9.00 |",
        "Thanks",
    ]


def test_a_raised_capital_is_marked(lines):
    assert lines(shown("500") + shown("B", 90.5, 724, size=7)) == ["500^B"]


@pytest.mark.slow
def test_a_table_is_read_from_the_side_of_its_own_script(jail, put, tmp_path):
    arabic = [["البيان", "مدين", "دائن"], ["متجر الميناء", "120.00", ""], ["إيجار", "", "640.00"]]
    pages = [
        "".join(f"<p dir=rtl>{line}</p>" for line in FROM_THE_RIGHT) + html_table(STATEMENT, "class=grid"),
        "<p>The tenant pays the rent on the first day of each month.</p>"
        + html_table(arabic, "class=grid dir=rtl"),
    ]
    put("a.pdf", printed_by_chromium(tmp_path, pages))
    rows = [line for line in whole_text(jail, "a.pdf").splitlines() if line.startswith("|")]
    assert rows == as_rows(STATEMENT + arabic)


def test_the_pdfs_of_an_archive_share_the_time_and_more_time_reads_more(jail_with, put, monkeypatch):
    def parse_here(source, target, job, limits, *_):
        with open(target, "wb", closefd=False) as file:
            out = TextWriter(file, limits, Recogniser([], 0))
            out.read("zip", data)
            return out.finish() | {"recognised": []}

    monkeypatch.setattr(cache, "parse", parse_here)
    monkeypatch.setattr(time, "process_time", itertools.count().__next__)  # a page takes a second
    data = archive({"a.pdf": many_pages(4), "b.pdf": many_pages(9), "c.txt": "The end"})
    put("a.zip", data)
    reply = read_file(jail_with(document_seconds=10), "a.zip")
    assert "pages 4-9 were not read" in reply["unread"]
    assert reply["content"].endswith("Sheet 3\n[File: c.txt]\nThe end\n")
    assert "unread" not in read_file(jail_with(document_seconds=60), "a.zip")
