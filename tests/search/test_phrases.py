import random
import unicodedata

import pytest

from carrel.search import lines, search_files
from tests.documents.samples import docx, pdf, run
from tests.support.files import matches, places, refused

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("the tenant’s deposit", "tenant's deposit"),
        ("the tenant's deposit", "TENANT’S  deposit"),
        ("„so-called“ rent", '"so-called" rent'),
        ("section\xa012", "section 12"),
        ("section\t12", "section\u202f12"),
        ("pages 12–15", "12-15"),
        ("rent—if any—is due", "rent - if any -- is due"),
        ("rent – if any", "rent—if"),
        (unicodedata.normalize("NFD", "Kündigung 계약"), "KÜNDIGUNG 계약"),
        ("Kündigung", unicodedata.normalize("NFD", "kündigung")),
        ("Hauptstraße", "HAUPTSTRASSE"),
        ("ﬁnal oﬀer…", "final offer..."),
        ("ＡＢ２２９１", "ab2291"),
        ("indem\xadnify", "indemnify"),
        ("costs (net) $5.00 [a]*", "(net) $5.00 [a]*"),
        ("force\nmajeure", "force majeure"),
        ("force \r\n\r\n  majeure", "force\nmajeure"),
        ("> > force\n> > majeure", "force majeure"),
        ("shall indem-\nnify", "shall indemnify"),
        ("a third-\nparty claim", "third-party claim"),
        ("the tenant **did not pay** it", "tenant did not pay it"),
        ("the tenant _did_ `not`\n*pay*.", "tenant did not pay."),
        (
            "the [tenant](https://example.com/a_(b) 'T') did [not][1] pay[^2], so",
            "the tenant did not pay, so",
        ),
        ("it is **un**paid (<b>all</b>)", "is unpaid (all)"),
        ("paid $18,450.00 in June", "18450"),
        ("paid $18,450.00 in June", "$18450 in june"),
        ("paid 18.450,50 EUR", "18,450.50"),
        ("paid 18\u202f450 EUR", "18450.00"),
        ("paid 1,84,500", "184500"),
        ("paid 7200 in May", "7,200"),
        ("by e-mail", "email"),
        ("by email", "e-mail"),
        ("the sign-off", "sign off"),
        ("the sign off", "sign-off"),
        ("و کلید ۱۲", "كليد 12"),
        ("הַפִּיקָּדוֹן", "פיקדון"),
        ("счёт", "счет"),
        ("İstanbul şi", "istanbul și"),
        ("本合同自双\n方签字", "双方签字"),
    ],
)
def test_a_phrase_is_found_however_it_is_spelled(jail, put, written, typed):
    put("a.txt", f"İß first\n{written}\nlast")
    (match,) = matches(jail, typed, phrase=True)
    assert (match["line"], [match["text"], *match["after"]]) == (2, written.splitlines())


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("apart", "a part"),
        ("1215", "12-15"),
        ("a.c", "abc"),
        ("abc", "a.c"),
        ("a\nb", "ab"),
        ("2*3", "23"),
        ("did_not", "did not"),
        ("18,450.75", "18,450.00"),
        ("184.50", "18450"),
        ("72.00", "7,200"),
    ],
)
def test_a_phrase_is_not_found_in_other_words(jail, put, written, typed):
    put("a.txt", written)
    assert places(jail, typed, phrase=True) == []


def test_a_phrase_is_found_across_blocks_and_pages_of_results(jail, put, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK", 32)
    chance = random.Random(5)
    for _ in range(30):
        words = chance.choices(["Force", "majeure", "été", "ẞ"], k=60)
        gaps = chance.choices([" ", "\xa0", "\n", "\n\n"], k=60)
        put("a.txt", "".join(map(str.__add__, words, gaps)).encode(chance.choice(["utf-8", "utf-16"])))
        starts = (at for at in range(59) if words[at : at + 2] == ["Force", "majeure"])
        expected = sorted({"".join(gaps[:at]).count("\n") + 1 for at in starts})
        assert [line for _, line in places(jail, "force majeure", phrase=True, limit=2)] == expected


def test_a_long_line_is_shown_around_its_phrase(jail, put):
    put("a.txt", "“x” " * 9000 + "the tenant’s deposit" + " y" * 9000)
    assert "tenant’s deposit" in matches(jail, "tenant's deposit", phrase=True)[0]["text"]


@pytest.mark.parametrize("options", [{}, {"literal": True}, {"phrase": True}])
def test_words_that_wrap_in_a_pdf_are_found_without_phrase(jail, put, options):
    put(
        "a.pdf",
        pdf("Cover", "No claim for force\nmajeure by a third-\nparty, pages 12-\n15, shall indem-\nnify"),
    )
    for words in ("force majeure", "third-party", "12-15", "shall indemnify"):
        assert [match["page"] for match in matches(jail, words, **options)] == [2], words
    assert places(jail, "1215", **options) == []


def test_each_plain_alternative_may_wrap_in_a_pdf_but_not_in_text(jail, put):
    put("a.pdf", pdf("for force\nMajeure"))
    put("a.txt", "for force\nMajeure")
    assert places(jail, "act of god|force majeure", ignore_case=True) == [("a.pdf", 1)]
    assert places(jail, "force majeure") == []


def test_an_empty_reply_says_that_phrase_finds_more(jail, put):
    put("a.docx", docx(f"<w:p>{run('the tenant’s deposit')}</w:p>"))
    assert "phrase=true" in search_files(jail, "tenant's deposit")["hint"]
    assert places(jail, "tenant's deposit", phrase=True) == [("a.docx", 1)]
    assert "hint" not in search_files(jail, "landlord")
    assert "hint" not in search_files(jail, "the landlord", phrase=True)


@pytest.mark.parametrize("literal", [True, False])
@pytest.mark.parametrize(
    ("typed", "line"), [("18450", 1), ("7,200", 2), ("email", 3), ("signoff", 3), ("كليد", 4), ("ROOFER", 1)]
)
def test_an_empty_reply_shows_another_spelling(jail, put, literal, typed, line):
    written = ["The roofer was paid $18,450.00.", "Then 7200.", "The sign-off came by e-mail.", "و کلید"]
    put("a.txt", "\n".join(written))
    result = search_files(jail, typed, literal=literal)
    assert result["matches"] == []
    assert result["hint"].endswith(f"'a.txt', line {line}: {written[line - 1]}")


def test_an_empty_reply_says_when_there_was_too_much_to_look_for_other_spellings(jail, put):
    put("a.txt", "hay\n" * 1_000_000 + "e-mail")
    assert "not looked for" in search_files(jail, "email")["hint"]


@pytest.mark.timeout(30)
@pytest.mark.parametrize("filler", [" \n", "> \n", "** ", "]("])
def test_a_phrase_takes_linear_time(jail, put, filler):
    put("a.txt", "Kind " + filler * 50_000 + "x\nKind\nregards")
    assert [match["after"] for match in matches(jail, "Kind regards", phrase=True)] == [["regards"]]


def test_a_phrase_of_nothing_is_refused(jail):
    with refused("invalid_pattern"):
        search_files(jail, " \xa0\u200b", phrase=True)
