"""Reading HTML as text."""

import base64

import pytest

from carrel.files.read_lines import read_file
from tests.documents.makers import archive, mail, png
from tests.support.files import refused, whole_text


@pytest.mark.parametrize(
    ("page", "text"),
    [
        (
            "<p>force\n  <b>maj</b>eure&nbsp;&amp; <a href=#a>more</a><p>next<br>line",
            "force majeure & more\nnext\nline",
        ),
        ("<style>p {}</style><script>if (a<b) '<p>x'</script><!-- c -->a<template><p>x</template>", "a"),
        ("<table><tr><th>a<th><th>c<tr><td colspan=2>d<td><p>e<p>f</table>", "| a |  | c |\n| d |  | e f |"),
        ("<table><tr><td rowspan=2>a<td>b<tr><td>c</table>", "| a | b |\n|  | c |"),
        (
            "<table><tr><td><p>Dear all<table><tr><td>a<td>b</table><td>side</table>",
            "Dear all\n| a | b |\nside",
        ),
        ("<ol start=3><li>a<ol type=i><li value=4>b</ol><li><p>c</ol><ul><li>d", "3. a\niv. b\n4. c\n- d"),
        (
            "<s>500</s>750 is <i hidden>not</i> 10<sup>6</sup>, 1<sup>st</sup>",
            "~~500~~750 is [Hidden: not] 10^6, 1st",
        ),
        (
            "<style>.c1,b.x{text-decoration:line-through} /* } */ #n{DISPLAY: none} .c2{vertical-align:super}"
            "@media print{p{color:red} .c3{display:none}} nav .c3{display:none}</style>"
            "<i class='c0 c1'>500</i><i class=c3>750</i> <i id=n>not</i> <i class=x>10</i><i class=c2>6</i>",
            "~~500~~750 [Hidden: not] 10^6",
        ),
        (
            "<style>ol{list-style-type:lower-alpha}</style><ol><li>x<li style='list-style:upper-roman'>y",
            "a. x\nII. y",
        ),
        (
            "<style>body,.tab,.wide{display:none} .tab.open{display:block} @media screen{.wide{display:block}}"
            "</style><body><p class='tab open'>a<p class=wide>b",
            "a\nb",
        ),
        ("<table><tr><td>a|b<td>c</table>", "| a\\|b | c |"),
        ("a <span style='display: none'>b<br>c</span> d", "a [Hidden: b]\n[Hidden: c] d"),
        (
            "<img alt='A seal' src=a.png><input value=40><input type=checkbox checked>",
            "[Picture: A seal] 40 ☒",
        ),
        ("<p><![if !supportLists]>1.<![endif]> Rent<o:p></o:p><![odd]>", "1. Rent"),
        ("<pre>\na  b\n c</pre>", "a  b\n c"),
        (
            "See <a href='https://example.com/t'>the terms</a>.",
            "See the terms.\n[Link: the terms <https://example.com/t>]",
        ),
        pytest.param("<font>" * 5000 + "deep<script>x</script>", "deep", id="never closed"),
    ],
)
def test_html_reads_as_a_browser_shows_it_when_its_text_is_asked_for(jail, put, page, text):
    put("a.html", page)
    assert whole_text(jail, "a.html", view="text") == text + "\n"
    assert whole_text(jail, "a.html") == page


@pytest.mark.parametrize(
    ("head", "codec", "text"),
    [
        ('<meta charset="koi8-r">', "koi8-r", "Срок"),
        ('<meta http-equiv=Content-Type content="text/html; charset=ISO-8859-1">', "cp1252", "¶ 12, 900 €"),
        ("<meta charset=windows-1252>", "utf-8", "Kündigung"),
        ("<meta charset=utf-8>", "utf-16", "Kündigung"),
        ("<meta charset=utf-16>", "ascii", "Rent"),
    ],
)
def test_html_is_read_in_its_charset(jail, put, head, codec, text):
    put("a.html", f"{head}<p>{text}".encode(codec))
    assert whole_text(jail, "a.html", view="text") == text + "\n"


def test_a_guessed_charset_is_named(jail, put):
    put("a.html", "<p>Die Kündigung ist gültig".encode("cp1252"))
    assert whole_text(jail, "a.html", view="text").startswith("[The encoding is a guess: ")


@pytest.mark.parametrize(
    "page",
    [
        "<frameset><frame src=sheet001.htm></frameset><p>No frames",
        "<div id=app></div><script src=app.js></script>",
        f"<p>Scan:<img src='data:image/png;base64,{base64.b64encode(png(900, 900)).decode()}'>",
    ],
    ids=["frames", "scripts", "scan"],
)
def test_a_page_whose_content_is_not_in_its_text_says_so(jail, put, page):
    put("a.html", page)
    assert read_file(jail, "a.html", view="text")["unread"]


@pytest.mark.parametrize("name", ["a.mht", "a.doc"])
def test_a_page_that_was_saved_as_one_file_is_read(jail, put, name):
    page = mail("<h1>Kündigung</h1>", subtype="html", cte="quoted-printable")
    page.add_related("p {}", subtype="css")
    put(name, page.as_bytes())
    assert whole_text(jail, name).endswith("\n\nKündigung\n")


BOOK = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container><rootfile full-path="b/book.opf"/></container>',
    "b/book.opf": '<package><item id="1" href="a.xhtml"/><item id="2" href="z%20z.xhtml"/>'
    '<itemref idref="2"/><itemref idref="1"/></package>',
    "b/a.xhtml": "<h1>Two</h1>",
    "b/z z.xhtml": "<h1>One</h1>",
}


def test_an_epub_is_read_in_its_order_unless_it_is_locked(jail, put):
    put("a.epub", archive(BOOK))
    assert whole_text(jail, "a.epub") == "One\nTwo\n"
    put("b.epub", archive(BOOK | {"META-INF/encryption.xml": '<e><CipherReference URI="b/a.xhtml"/></e>'}))
    with refused("binary_file") as caught:
        read_file(jail, "b.epub")
    assert "encrypted" in caught.value.detail
