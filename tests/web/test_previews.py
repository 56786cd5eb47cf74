import io
import re

import pptx
import pytest

from tests.documents import makers, samples
from tests.web.visitor import field, links, text_box, words

RUSSIAN = "Договор аренды\n"


def link(response, holding):
    return next(each for each in links(response) if holding in each)


def test_all_of_a_long_file_is_reachable(me, case):
    (case.root / "log.txt").write_text("".join(f"entry-{number}\n" for number in range(2500)))
    seen, following = [], [f"{case.url}?path=log.txt"]
    while following:
        part = me.get(following[0])
        seen += re.findall(r">entry-(\d+)<", part.text)
        following = [link for link in links(part) if "cursor=" in link]
    assert seen == list(map(str, range(2500)))


@pytest.mark.parametrize("name", ["log.txt", "log.md"])
def test_a_long_file_stays_at_the_readers_place_when_it_grows(me, case, name):
    case.agent.write(name, "".join(f"entry-{number} {'word ' * 8}\n" for number in range(5000)))
    second = link(me.get(case.url, path=name), "cursor=")
    before = re.findall(r"entry-\d+", me.reads(second))
    case.agent.write(name, "more\n", mode="append")
    assert re.findall(r"entry-\d+", me.reads(second)) == before != []
    assert "entry-500 " in me.reads(link(me.get(second), "start="))


def test_a_place_past_the_end_is_said_to_be_missing(me, case):
    (case.root / "a.txt").write_text("one\n")
    (case.root / "a.pdf").write_bytes(samples.pdf("Only page"))
    for line in (99, 9999):
        seen = me.reads(case.url, path="a.txt", line=line)
        assert f"This file has no line {line}." in seen
        assert "Lines " not in seen
    assert "This file has no page 99. Page 1 of 1" in me.reads(case.url, path="a.pdf", source=1, page=99)


def test_a_notes_link_opens_a_pdf_at_its_page(me, case):
    (case.root / "a.pdf").write_bytes(samples.pdf("Only page"))
    case.agent.write("Notes/a.md", "See [the clause](../a.pdf#page=7).")
    viewer = me.get(link(me.get(case.url, path="Notes/a.md"), "page=7"))
    assert re.search(r'<iframe src="[^"]*path=a.pdf[^"]*#page=7"', viewer.text)


def test_a_documents_text_says_what_was_not_read(me, case):
    (case.root / "a.pdf").write_bytes(samples.pdf("Index of exhibits", None))
    assert "Read only in part: page 2" in me.reads(case.url + "?path=a.pdf&source=1")


def test_mail_shows_its_headers_body_and_attachments_and_has_a_source(me, case):
    mail = makers.mail("We <b>accept.", {"terms.txt": b"Net 30 days"}, subject="Zürich offer")
    (case.root / "a.eml").write_bytes(mail.as_bytes())
    shown = me.get(case.url, path="a.eml")
    assert '<dt>Subject</dt><dd dir="auto">Zürich offer</dd>' in shown.text
    assert re.search("We <b>accept.*Attachment: terms.txt Net 30 days", words(shown))
    assert "Content-Transfer-Encoding: base64" in me.reads(link(shown, "source=1"))


def test_a_workbook_shows_one_sheet_at_a_time(me, case):
    def fill(book):
        fees = book.add_worksheet("Fees")
        fees.write_row(0, 0, ["a|b", None, "<i>"])
        fees.write_row(1, 0, ["secret", 2])
        fees.set_row(1, options={"hidden": True})
        book.add_worksheet("Costs").write(0, 0, "Postage")

    (case.root / "a.xlsx").write_bytes(makers.workbook(fill))
    shown = me.get(case.url, path="a.xlsx")
    rows = [
        re.findall("<td[^>]*>(.*?)</td>", row) for row in re.findall("<tr.*?</tr>", shown.text, re.DOTALL)
    ]
    assert rows == [[], ["a|b", "", "&lt;i&gt;"], ["secret", "2", ""]]
    assert "2 hidden secret" in words(shown)
    second = me.reads(link(shown, "page=2"))
    assert ("Row A 1 Postage" in second, "secret" in second) == (True, False)


def test_slides_are_shown_one_by_one(me, case):
    deck, saved = pptx.Presentation(), io.BytesIO()
    for title in ("Opening", "Damages"):
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
    deck.save(saved)
    (case.root / "a.pptx").write_bytes(saved.getvalue())
    shown = me.get(case.url, path="a.pptx")
    assert "Slide 1 of 2 Opening Slide 2 of 2 Damages" in words(shown)
    assert re.findall("class=title>(.*?)<", shown.text) == ["Opening", "Damages"]


@pytest.mark.parametrize("encoding", ["cp866", "utf-16-be"])
def test_a_chosen_encoding_shows_edits_and_converts_a_file(me, case, encoding):
    (case.root / "a.txt").write_bytes(RUSSIAN.encode(encoding))
    shown = me.get(link(me.get(case.url, path="a.txt"), f"encoding={encoding}"))
    assert RUSSIAN.strip() in words(shown)
    editor = me.get(link(shown, "/edit"))
    saved = me.does(str(editor.url), "save", text=text_box(editor) + "Да", version=field(editor, "version"))
    assert (case.root / "a.txt").read_bytes() == f"{RUSSIAN}Да".encode(encoding)
    assert me.post(str(shown.url), "to-utf8", version=field(shown, "version")).status_code == 409
    me.does(str(shown.url), "to-utf8", version=field(saved, "version"))
    assert (case.root / "a.txt").read_bytes() == f"{RUSSIAN}Да".encode()


def test_a_wrong_encoding_is_refused_and_converts_nothing(me, case):
    version = case.agent.raw("PUT", "a.txt", content=b"caf\xe9 \x81").json()["version"]
    assert "which Carrel does not read" in me.reads(case.url, path="a.txt", encoding="klingon")
    refused = me.post(f"{case.url}?path=a.txt&encoding=windows-1252", "to-utf8", version=version)
    assert "is not windows-1252" in words(refused)
    assert (case.root / "a.txt").read_bytes() == b"caf\xe9 \x81"


def test_every_encoding_that_is_offered_is_read(me, case):
    (case.root / "a.txt").write_text("plain words\n")
    offered = [each for each in links(me.get(case.url, path="a.txt")) if "encoding=" in each]
    assert len(offered) > 20
    assert [each for each in offered if "cannot be shown" in me.reads(each)] == []
