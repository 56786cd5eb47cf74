"""read_file's `offset` from the end, `pages`, `view` and `encoding`."""

import io

import pytest
from reportlab.pdfgen.canvas import Canvas

from carrel.files.read_lines import read_file
from carrel.search import search_files
from carrel.tools.read_tool import READ_FILE
from tests.documents.samples import pdf
from tests.support.files import pages, places, refused, whole_text

said = READ_FILE.render
BOOK = pdf("one", "two\nthree", None, "four\nfive\nsix")


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_negative_offset_counts_from_the_end_and_0_is_the_start(jail, put, codec, ending):
    put("a.txt", ("a\nb\nc" + ending).encode(codec))
    tail = read_file(jail, "a.txt", offset=-2)
    assert (tail["content"], tail["start_line"], tail["total_lines"]) == ("b\nc" + ending, 2, 3)
    assert read_file(jail, "a.txt", offset=-2, limit=1)["content"] == "b\n"
    assert (
        read_file(jail, "a.txt", offset=-9) == read_file(jail, "a.txt", offset=0) == read_file(jail, "a.txt")
    )


@pytest.mark.parametrize(
    ("asked", "text", "line"),
    [
        ("2", "two\nthree\n", 2),
        ("1-2", "one\ntwo\nthree\n", 1),
        (" 4 - 9 ", "four\nfive\nsix\n", 5),
        ("3-", "\nfour\nfive\nsix\n", 4),
    ],
)
def test_pages_are_read_with_the_line_numbers_of_the_whole(jail, put, asked, text, line):
    put("a.pdf", BOOK)
    result = read_file(jail, "a.pdf", pages=asked)
    assert (result["content"], result["start_line"], result["truncated"]) == (text, line, False)
    assert whole_text(jail, "a.pdf", pages=asked, limit=1) == text


@pytest.mark.parametrize("asked", ["0", "5", "3-2", "1,3", "-1", "seven"])
def test_pages_that_are_not_there_are_refused_with_their_number(jail, put, asked):
    put("a.pdf", BOOK)
    with refused("invalid_argument") as caught:
        read_file(jail, "a.pdf", pages=asked)
    assert "has 4 pages" in caught.value.detail


def test_a_file_without_pages_says_so_rather_than_giving_its_start(jail, put):
    put("a.txt", "one")
    with refused("invalid_argument"):
        read_file(jail, "a.txt", pages="2")


def test_a_page_may_be_given_as_a_number(agent):
    (agent.root / "a.pdf").write_bytes(BOOK)
    assert agent.post("read_file", path="a.pdf", pages=2).json()["content"] == "two\nthree\n"


def test_unread_pages_are_named_whichever_page_is_read(jail, put):
    put("a.pdf", BOOK)
    assert read_file(jail, "a.pdf", pages="1")["unread_pages"] == [3]
    text = said(read_file(jail, "a.pdf"))
    assert "[Page 3 of 4, not read]" in text
    assert "carrel[ocr]" in text


def test_a_pdf_has_its_bookmarks_and_printed_page_numbers(jail, put):
    canvas = Canvas(saved := io.BytesIO())
    canvas.addPageLabel(0, style="ROMAN_LOWER")
    canvas.addPageLabel(2, style="ARABIC", start=3)
    for title in ("Contents", "Preface", "Terms"):
        canvas.drawString(50, 700, title)
        canvas.bookmarkPage(title)
        canvas.addOutlineEntry(title, title)
        canvas.showPage()
    canvas.save()
    put("a.pdf", saved.getvalue())
    assert said(read_file(jail, "a.pdf", pages="ii")).startswith("[Page 2 of 3, printed as ii]\n")
    assert said(read_file(jail, "a.pdf", pages="3")).startswith("[Page 3 of 3]\n")
    outline = read_file(jail, "a.pdf", view="outline", pages="2-3")["outline"]
    assert [(each["title"], each["line"], each["page"]) for each in outline] == [
        ("Preface", 2, 2),
        ("Terms", 3, 3),
    ]


def test_markdown_has_an_outline_that_comes_in_pages(jail, put):
    put("a.md", "---\ntitle: x\n---\n# One #\n```sh\n# comment\n```\nTwo\n---\n#tag\n\n---\n### C#\n")
    found = list(pages(read_file, jail, "a.md", view="outline", limit=2))
    assert [page["content"] for page in found] == ["# One (line 4)\n## Two (line 8)\n", "### C# (line 13)\n"]
    put("a.py", "# comment")
    assert "no headings" in said(read_file(jail, "a.py", view="outline"))


def test_a_binary_document_has_no_source_and_needs_no_encoding(jail, put):
    put("a.pdf", BOOK)
    with refused("invalid_argument"):
        read_file(jail, "a.pdf", view="source")
    assert read_file(jail, "a.pdf", encoding="utf-8") == read_file(jail, "a.pdf")


@pytest.mark.parametrize("codec", ["utf-8", "utf-16", "utf-32"])
def test_a_bare_cr_ends_a_line_where_most_lines_end_so(jail, put, codec):
    put("a.csv", 'name,note\rAda,"two\nlines"\rഊ\u0d00,1\r\nlast\r'.encode(codec))
    result = read_file(jail, "a.csv", offset=3)
    assert (result["content"], result["total_lines"]) == ('lines"\rഊ\u0d00,1\r\nlast\r', 5)
    assert said(result).splitlines()[:3] == ['     3\tlines"', "     4\tഊ\u0d00,1", "     5\tlast"]
    assert places(jail, "^last$|note$") == [("a.csv", 1), ("a.csv", 5)]


@pytest.mark.parametrize(
    ("data", "encoding", "text"),
    [
        ("a,é\nb,2\n".encode("utf-16-le"), "utf-16", "a,é\nb,2\n"),
        ("a,é\nb,2\n".encode("utf-16-be"), "UTF-16BE", "a,é\nb,2\n"),
        (b"start\n\0crash\n", "utf-8", "start\n\0crash\n"),
    ],
)
def test_text_with_nul_bytes_is_refused_with_the_way_to_read_it(jail, put, data, encoding, text):
    put("a.log", data)
    with refused("binary_file") as caught:
        read_file(jail, "a.log")
    for words in (str(caught.value), search_files(jail, "a")["skipped"][0]["reason"]):
        assert "NUL" in words
        assert "`encoding`" in words
    assert whole_text(jail, "a.log", encoding=encoding, limit=1) == text


@pytest.mark.parametrize(
    "text", ["Complaint ¶ 12.\n", "Fee £500, €20, 5 ½ %\n" * 9, "28 U.S.C. § 1332 and §§ 3-4\n" * 30]
)
def test_a_guess_is_named_as_one_and_encoding_corrects_it(jail, put, text):
    put("a.txt", text.encode("cp1252"))
    assert "is a guess" in said(read_file(jail, "a.txt"))
    named = read_file(jail, "a.txt", encoding="windows-1252")
    assert (named["content"], "encoding_guessed" in named) == (text, False)


@pytest.mark.parametrize(
    "encoding", ["klingon", "base64", "rot13", "cp037", "unicode_escape", "utf-7", "a\0"]
)
def test_what_is_no_character_set_is_refused(jail, put, encoding):
    put("a.txt", "one")
    with refused("invalid_argument"):
        read_file(jail, "a.txt", encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "utf-16", "utf-32", "shift_jis", "cp1252"])
def test_a_wrong_encoding_gives_wrong_characters_and_no_fault(jail, put, encoding):
    put("a.txt", bytes(range(255, 0, -1)) * 3)
    assert whole_text(jail, "a.txt", encoding=encoding, limit=1).encode()
