import re

import pytest

from tests.documents import samples
from tests.web.showcase import pdf
from tests.web.visitor import links, words


def marks(response):
    return re.findall("<mark>(.*?)</mark>", response.text)


@pytest.mark.settings(search_seconds=120)  # the PDF's parser may start slowly
def test_search_marks_matches_in_names_text_and_pdfs_and_links_to_the_line(me, case):
    case.agent.write("drafts/Total(1).txt", "x\n" * 3000 + "The TOTAL( is <b>\n")
    case.agent.raw("PUT", "a.pdf", content=pdf("A total( in a PDF"))
    found = me.get(f"{case.url}/search", q="total(")
    assert re.findall("<mark>(.*?)</mark>", found.text) == ["Total(", "total(", "TOTAL("]
    at_line = me.get(next(link for link in links(found) if "line=3001" in link))
    assert 'id="line">The TOTAL( is &lt;b&gt;<' in at_line.text
    assert re.findall("<mark>(.*?)</mark>", me.get(f"{case.url}/search", q="TOTAL(", case="on").text) == [
        "TOTAL("
    ]


def test_search_says_that_there_are_more_names_and_leads_to_them_all(me, case):
    names = {f"exhibit {number}.txt" for number in range(25)}
    for name in names:
        (case.root / name).touch()
    first = me.get(f"{case.url}/search", q="Exhibit ")
    rest = me.get(next(link for link in links(first) if "names=" in link))
    assert "The first 20 names" in words(first)
    assert {f"exhibit {each}" for each in re.findall(r"</mark> (\d+\.txt)", first.text + rest.text)} == names


def test_a_path_finds_its_file_and_other_words_with_slashes_find_their_lines(me, case):
    others = [
        "https://example.com/a",
        "a/../b",
        "/",
        "./a",
        "12/03/2024",
        "a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/q/r",
    ]
    case.agent.write("drafts/letters/Offer.txt", "\n".join(others))
    for path in ("drafts/letters/Offer.txt", "letters/off"):
        assert [each.lower() for each in marks(me.get(f"{case.url}/search", q=path))] == [path.lower()]
    for phrase in others:
        assert phrase in marks(me.get(f"{case.url}/search", q=phrase))


def test_a_phrase_is_found_over_a_line_end_and_with_either_apostrophe(me, case):
    case.agent.write("a.txt", "It was the tenant’s\nown fault.\n")
    (case.root / "The tenant’s own.txt").touch()
    assert marks(me.get(f"{case.url}/search", q="tenant's own")) == ["tenant’s own", "tenant’s own"]
    case.agent.write("b.txt", "> notice\n> to\n> quit\n")
    assert marks(me.get(f"{case.url}/search", q="notice to quit")) == ["notice &gt; to &gt; quit"]


@pytest.mark.settings(search_seconds=120)
def test_a_hit_on_a_page_opens_that_page_as_text_and_in_the_viewer(me, case):
    (case.root / "a.pdf").write_bytes(
        samples.pdf(*(f"Words of sheet {n}" for n in range(1, 7)), "A needle", "End")
    )
    found = me.get(f"{case.url}/search", q="needle")
    assert "p. 7" in words(found)
    text = me.get(next(link for link in links(found) if "line=" in link))
    assert "Page 7 of 8 View page 7 as it looks A needle" in words(text)
    assert 'id="line">A needle' in text.text
    viewer = re.search(r'href="([^"]*)">View as it looks', text.text)[1].replace("&amp;", "&")
    assert re.search(r'<iframe src="[^"]*#page=7"', me.get(viewer).text)


@pytest.mark.settings(search_seconds=120)
@pytest.mark.parametrize(
    "asked",
    [
        {"q": "When was the deposit returned?"},
        {"q": "deposit returned when", "mode": "question"},
        {"q": "deposit returned when", "mode": "phrase"},
    ],
)
def test_a_question_finds_the_passage_and_leads_to_it(me, case, asked):
    case.agent.write("a.txt", "The landlord returned the <b> deposit on 3 May.\n")
    case.agent.write("b.txt", "The roof leaks.\n")
    found = me.get(f"{case.url}/search", **asked)
    assert marks(found)[:2] == ["returned", "deposit"]
    assert "&lt;b&gt;" in found.text
    assert ("That phrase was not found" in found.text) == (asked.get("mode") == "phrase")
    assert 'id="line">The landlord' in me.get(next(link for link in links(found) if "line=" in link)).text


@pytest.mark.parametrize("mode", ["phrase", "question"])
def test_odd_words_are_answered_and_never_break_the_page(me, case, mode):
    for odd in ("?", "-", "\u200b", "[{a,b}\\", "!a", "a\0b", "ß İ", "a/b", "x" * 5000):
        assert me.get(f"{case.url}/search", q=odd, mode=mode).status_code < 500
