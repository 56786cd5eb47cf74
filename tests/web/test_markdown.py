import re

import pytest

from carrel.web.markdown import render


def rendered(text):
    return str(render(text, lambda path, raw: f"/{'view' if raw else 'open'}/{path}", "Notes"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[a](other.md#top)", '<a href="/open/Notes/other.md">a</a>'),
        ("[a](../drafts/a%20b.md)", '<a href="/open/drafts/a b.md">a</a>'),
        ("[a](/README.md)", '<a href="/open/README.md">a</a>'),
        ("![a](plan.png)", '<img src="/view/Notes/plan.png" alt="a"'),
        ("[a](https://other.test/)", '<a href="https://other.test/" rel="noreferrer nofollow">a</a>'),
        (
            "# Key dates\n[a](#key-dates)",
            'id="section-key-dates">Key dates</h2>\n<p><a href="#section-key-dates">',
        ),
        ("| a |\n|--:|\n| b |", '<td class="right">b</td>'),
        ("[a](b.pdf#page=7)", '<a href="/open/Notes/b.pdf&amp;page=7">a</a>'),
        ("Dear Sir,\nThank you", "Dear Sir,<br />\nThank you"),
        ("[^a]: cited by nothing", "cited by nothing"),
        ("a[^<b>]\n\n[^<b>]: c", "<sup>&lt;b&gt;</sup>"),
        ("- [x] done", '<li class="task">☑ done</li>'),
        ("<b onclick=x>", "&lt;b onclick=x&gt;"),
    ],
)
def test_markdown_is_rendered_with_links_into_the_workspace(text, expected):
    assert expected in rendered(text)


@pytest.mark.parametrize(
    "target",
    [
        "http://other.test/a.png",
        "HTTPS://other.test",
        "//other.test/a",
        "data:image/png;base64,AAAA",
        "ftp://a/b",
    ],
)
def test_an_image_from_elsewhere_is_never_loaded(target):
    for text in (f"![a]({target})", f"![a][1]\n\n[1]: {target}", f"[![a]({target})](b.md)"):
        assert "<img" not in rendered(text)
        assert rendered(text).count("<a ") <= 1


@pytest.mark.parametrize(
    "target", ["javascript:a()", "JaVa&#83;cript:a()", "data:text/html,a", "vscode://a", "//a"]
)
def test_a_link_goes_only_to_the_web_or_the_workspace(target):
    assert re.findall("href=", rendered(f"[a]({target}) <{target}>")) == []


def test_a_footnote_is_shown_and_its_mark_leads_to_it():
    page = rendered("It was late.[^1]\n\n[^1]: Lease.pdf")
    target = re.search(r'late.<sup><a href="#([^"]+)">1</a>', page)[1]
    assert re.search(rf'id="{target}">.*Lease.pdf', page)
