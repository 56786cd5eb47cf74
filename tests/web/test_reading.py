import html
import io
import re
import time
import zipfile
from unittest.mock import Mock

import pytest

from carrel import authoring
from carrel.file_cache import settled
from tests.documents import makers
from tests.web import reading_samples
from tests.web.visitor import links, words

pytestmark = pytest.mark.settings(search_seconds=120)  # a parser may start slowly
MAIL = "a.zip/mail/offer.eml"


def grid(response):
    """Each row of the grid by its number, with the filled cells by their column's letters."""
    letters = re.findall(r'<th scope="col">([A-Z]+)<', response.text)
    rows = {}
    for number, cells in re.findall(r'<th scope="row">(\d+)[ <](.*?)</tr>', response.text, re.DOTALL):
        texts = re.findall("<td[^>]*>(.*?)</td>", cells, re.DOTALL)
        rows[int(number)] = {at: html.unescape(text) for at, text in zip(letters, texts, strict=True) if text}
    return rows


def marked(response):
    found = re.findall(r"<(\w+)[^>]* data-marked[^>]*>(.*?)</\1>", response.text, re.DOTALL)
    return [" ".join(re.sub("<[^>]*>", " ", text).split()) for _, text in found]


def first_hit(me, case, phrase):
    return me.get(next(link for link in links(me.get(f"{case.url}/search", q=phrase)) if "line=" in link))


def all_pages(me, response):
    yield response
    while following := re.search(r'rel="next" href="([^"]*)"', response.text):
        response = me.get(html.unescape(following[1]))
        yield response


def test_a_sheet_is_one_grid_with_true_numbers_on_every_page(me, case):
    (case.root / "a.xlsx").write_bytes(reading_samples.ledger())
    pages = list(all_pages(me, me.get(case.url, path="a.xlsx")))
    assert [grid(page)[3]["D"] for page in pages] == ["Amount"] * 3
    rows = {number: cells for page in pages for number, cells in grid(page).items()}
    assert all(rows[number]["B"] == f"item-{number}" for number in range(4, 451))
    assert (rows[451], rows[452]) == ({}, {"C": "Total", "D": "134100"})
    assert (rows[460], rows[461]) == ({"A": "[3 empty rows]"}, {"AO": "far"})
    assert re.search("453–459 Empty rows.*Not yet billed", words(pages[-1]))
    assert grid(me.get(case.url, path="a.xlsx", page=2)) == {4: {"A": "Postage", "B": "4.5"}}
    assert marked(first_hit(me, case, "item-333")) == ["333 item-333 2 300"]
    assert marked(first_hit(me, case, "Postage")) == ["4 Postage 4.5"]


@pytest.mark.parametrize(
    ("start", "delimiter", "end", "encoding"),
    [("", ",", "\n", "utf-8"), ("sep=;\r\n", ";", "\r\n", "utf-8-sig"), ("", "\t", "\r", "utf-16")],
)
def test_a_csv_is_a_grid_whose_rows_may_take_several_lines(me, case, start, delimiter, end, encoding):
    rows = [
        ["Name", "Note"],
        ["Zoë", f'"two{end}lines <b>"'],
        [],
        *([f"n{row}", "x"] for row in range(4, 301)),
    ]
    (case.root / "a.csv").write_bytes((start + end.join(map(delimiter.join, rows))).encode(encoding))
    first, second = map(grid, all_pages(me, me.get(case.url, path="a.csv")))
    assert (first[2], first[3]) == ({"A": "Zoë", "B": f"two{end}lines <b>"}, {})
    assert (second[1], second[300]) == ({"A": "Name", "B": "Note"}, {"A": "n300", "B": "x"})
    assert marked(first_hit(me, case, "n250")) == ["250 n250 x"]


def test_a_long_csv_is_not_split_again_for_each_page(me, case, monkeypatch):
    file = case.root / "a.csv"
    file.write_text("Name,Sum\n" + "".join(f"é{row},x\n" for row in range(2, 4302)))
    while not settled(file.stat()):
        time.sleep(0.02)
    run = Mock(wraps=authoring.run)
    monkeypatch.setattr(authoring, "run", run)
    for line, splits in ((1, 1), (201, 1), (4000, 1), (4001, 2), (4301, 2), (4000, 3)):
        assert grid(me.get(case.url, path="a.csv", start=line))[max(line, 2)]["A"] == f"é{max(line, 2)}"
        assert run.call_count == splits
    assert grid(me.get(case.url, path="a.csv", encoding="windows-1252"))[2]["A"] == "Ã©2"
    file.write_text("Name,Sum\nnew,y\n")
    assert grid(me.get(case.url, path="a.csv", encoding="windows-1252"))[2]["A"] == "new"


def test_a_csv_that_is_no_table_is_shown_as_text_with_the_reason(me, case):
    (case.root / "a.csv").write_text('a,b\n1,"open\n2,3\n')
    (case.root / "empty.csv").touch()
    assert re.search(
        "not as a table. In line 2 .* a quote is not closed.*2,3", me.reads(case.url, path="a.csv")
    )
    assert "This file is empty" in me.reads(case.url, path="empty.csv")


def test_an_attached_sheet_keeps_its_columns_below_empty_rows(me, case):
    def fill(book):
        sheet = book.add_worksheet()
        for row in (0, 2, 6):
            sheet.write_row(row, 0, ["Rent", row])

    (case.root / "a.eml").write_bytes(makers.mail("", {"a.xlsx": makers.workbook(fill)}).as_bytes())
    assert me.get(case.url, path="a.eml").text.count("<table") == 1


def test_a_zip_opens_like_a_folder_down_to_an_attachments_file(me, case):
    (case.root / "a.zip").write_bytes(reading_samples.bundle())
    shown = me.get(case.url, path="a.zip")
    for name in ("mail", "offer.eml", "inner.zip", "terms.txt"):
        shown = me.get(next(link for link in links(shown) if link.endswith(name) and "download" not in link))
    assert "Net 30 days" in words(shown)
    download = me.get(next(link for link in links(shown) if "/download" in link))
    assert download.content == b"same\nsame\nNet 30 days\n"
    pdf = me.get(f"{case.url}/view", path=f"{MAIL}/inner.zip/scan.pdf")
    assert pdf.headers["content-type"] == "application/pdf"
    assert me.get(case.url, path="a.zip/none.txt").status_code == 404

    mail = me.get(case.url, path=MAIL)
    assert re.search("2 attachments fees.csv .* inner.zip .* See attached", words(mail))
    assert not [link for link in links(mail) if "forged" in link]
    assert me.get(next(link for link in links(mail) if "/compare" in link)).status_code == 200
    assert grid(me.get(case.url, path=f"{MAIL}/fees.csv"))[2] == {"A": "1", "B": "2"}


def test_a_hit_within_a_part_opens_that_part_at_its_line(me, case):
    (case.root / "a.zip").write_bytes(reading_samples.bundle())
    hit = first_hit(me, case, "needle")
    assert (hit.url.params["path"], marked(hit)) == (f"{MAIL}/inner.zip/scan.pdf", ["A needle"])
    found = [link for link in links(me.get(f"{case.url}/search", q="same")) if "line=" in link]
    assert [me.get(link).url.params["line"] for link in found] == ["1", "2"]


def test_a_part_is_saved_beside_its_file_and_replaces_nothing(me, case):
    (case.root / "in").mkdir()
    (case.root / "in/a.zip").write_bytes(reading_samples.bundle())
    (case.root / "in/fees.csv").write_text("mine")
    screen = f"{case.url}?path=in/a.zip"
    assert "Saved as in/fees (2).csv" in words(me.does(screen, "save-part", part=f"in/{MAIL}/fees.csv"))
    assert [(case.root / "in" / name).read_text() for name in ("fees.csv", "fees (2).csv")] == [
        "mine",
        "a,b\n1,2\n",
    ]
    me.does(screen, "save-part", part="in/a.zip/")
    me.does(screen, "save-part", part="in/a.zip/mail")
    assert (case.root / "in/a/mail/offer.eml").read_bytes() == (case.root / "in/mail/offer.eml").read_bytes()
    assert me.post(screen, "save-part", part="in/a.zip/gone.txt").status_code == 404


def test_a_zip_that_cannot_be_opened_says_so_and_can_still_be_downloaded(me, case):
    (case.root / "a.zip").write_bytes(reading_samples.bundle()[:200])
    shown = me.get(case.url, path="a.zip")
    assert "damaged" in words(shown)
    assert f"{case.url}/download?path=a.zip" in links(shown)


def test_a_slide_has_its_bullets_notes_and_pictures(me, case):
    (case.root / "a.pptx").write_bytes(reading_samples.deck())
    shown = me.get(case.url, path="a.pptx").text
    assert re.findall(r'class="depth-(\d)">(.*?)<', shown) == [("0", "Lost rent"), ("1", "Three months")]
    (notes,) = re.findall('class="speaker-notes">(.*?)</div>', shown, re.DOTALL)
    assert ("Pause here" in notes, "typed on the slide" in notes) == (True, False)
    (picture,) = re.findall('<img class="inset"[^>]* src="([^"]*)"', shown)
    assert me.get(picture).content == makers.png(240, 120)


def test_tracked_changes_and_comments_are_shown_as_such_and_cannot_be_typed(me, case):
    (case.root / "a.docx").write_bytes(reading_samples.redline())
    shown = me.get(case.url, path="a.docx")
    changes = re.findall('<(ins|del) class="tracked" title="[^"]*">(.*?)<', shown.text)
    assert changes == [("del", "thirty"), ("ins", "sixty"), ("ins", "900")]
    assert (
        "days. Comment 1 Deleted, inserted by Opposing counsel, 2024-03-01 Comment 1 · Client Too long"
        in words(shown)
    )
    assert shown.text.count('class="comment"') == 1
    assert "[Change 1] Judge: [inserted: forged] [Comment 0] [Comment 0] Judge: forged <ins>" in words(shown)
    for phrase in ("thirty", "Too long"):
        assert marked(first_hit(me, case, phrase)) == ["Pay within thirty sixty days. Comment 1"]


def test_a_note_downloads_as_word_or_pdf_and_nothing_is_written(me, case):
    (case.root / "door.png").write_bytes(makers.png(40, 40))
    case.agent.write(
        "Notes/a.md", "# Deposit\n\n- [x] Paid\n\n![](../door.png)\n", description="Only for lists"
    )
    before = sorted(case.root.rglob("*"))
    word, pdf = [me.get(link) for link in links(me.get(case.url, path="Notes/a.md")) if "as-document" in link]
    package = zipfile.ZipFile(io.BytesIO(word.content))
    text = package.read("word/document.xml").decode()
    assert ("☑ Paid" in text, "Only for lists" in text) == (True, False)
    assert any(name.endswith(".png") for name in package.namelist())
    assert pdf.content.startswith(b"%PDF-")
    assert pdf.headers["content-disposition"].endswith("a.pdf")
    assert sorted(case.root.rglob("*")) == before


def test_what_a_download_would_lack_is_said_first(me, case):
    case.agent.write("a.md", "![](https://example.com/a.png)\n")
    case.agent.write("b.md", "![](gone.png)\n")
    warned = me.get(f"{case.url}/as-document", path="a.md")
    assert "a.docx will differ" in words(warned)
    assert me.get(next(link for link in links(warned) if "anyway" in link)).content.startswith(b"PK")
    assert "gone.png" in words(me.get(f"{case.url}/as-document", path="b.md"))


def test_a_file_link_gives_one_part_and_tells_nothing_of_the_others(http, owner, case):
    (case.root / "a.zip").write_bytes(reading_samples.bundle())
    route = f"/v1/workspaces/{case.agent.session['workspace_id']}/links"
    link = owner.ok("POST", route, {"path": f"{MAIL}/fees.csv"})["url"]
    assert http.get(link).content == b"a,b\n1,2\n"
    assert http.put(link, content=b"x").status_code == 403
    (case.root / "a.zip").write_bytes(makers.archive({"mail/offer2.eml": b"secret"}))
    gone = http.get(link)
    assert (gone.status_code, "offer2" in gone.text) == (404, False)
