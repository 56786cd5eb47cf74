"""Markdown becomes a Word file or a PDF. Other programs judge what is in them."""

import io
import re
import shutil
import subprocess
import zipfile

import docx
import pypdfium2
import pytest
from PIL import Image

from tests.support.needs import missing

BOTH = ["out.docx", "out.pdf"]
LETTER = """\
Example LLP
12 Sample Street

# Report on the lease

The rent was ~~400~~ **425** a *year*,[^1] says [the register](https://example.com/?a=1&b=2). Cite `LS-04`.

## Findings

3. Third
   - Nested
     1. Deeper
4. Fourth
7. Seventh

> A quotation

1. Again
1. And again

| Date | Amount |
|---|--:|
| 2026-01-01 | 10,625.00 |

```
x  = 1
```

Ελληνικά, русский, שלום

[^1]: Signed in *March*.
"""
SHOWN = (
    "Example LLP 12 Sample Street Report on the lease The rent was 400 425 a year,1 says the register. Cite LS-04. "
    "Findings 3. Third Nested 1. Deeper 4. Fourth 7. Seventh A quotation 1. Again 2. And again "
    "Date Amount 2026-01-01 10,625.00 x = 1 Ελληνικά, русский,"
)


def run(program, *arguments):
    if not shutil.which(program):
        missing(f"{program} is not installed")
    return subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def pages_of(path):
    return [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path.read_bytes())]


def text_of(path):
    """All of a document's text, without white space."""
    if path.suffix == ".pdf":
        return "".join("".join(pages_of(path)).split())
    return "".join("".join(docx.Document(path).element.body.xpath(".//w:t/text()")).split())


def words(text):
    return " ".join(re.sub("[•–]", "", text).split())


def picture(size, kind="png", **options):
    saved = io.BytesIO()
    Image.new("RGB", size, "navy").save(saved, kind, **options)
    return saved.getvalue()


def test_a_word_file_has_real_styles_lists_tables_and_footnotes(agent):
    assert "warnings" not in agent.write("out.docx", LETTER)
    path = agent.root / "out.docx"
    document = docx.Document(path)
    styles = {paragraph.text: paragraph.style.name for paragraph in document.paragraphs}
    assert styles["Example LLP\n12 Sample Street"] == "Body Text"
    assert [styles[text] for text in ("Report on the lease", "Findings", "Third", "Nested", "A quotation")] == [
        "Heading 1", "Heading 2", "List Number", "List Bullet", "Quote",
    ]  # fmt: skip
    assert document.core_properties.title == "Report on the lease"
    assert document.tables[0].rows[0]._tr.xpath("w:trPr/w:tblHeader")
    assert document.tables[0].cell(1, 1).paragraphs[0].alignment == docx.enum.text.WD_ALIGN_PARAGRAPH.RIGHT

    by_pandoc = words(run("pandoc", path, "--to=gfm", "--wrap=none"))
    for expected in [
        "~~400~~ **425** a *year*,[^1] says [the register](https://example.com/?a=1&b=2). Cite `LS-04`.",
        "3. Third - Nested 1. Deeper 4. Fourth",
        "7. Seventh > A quotation 1. Again 2. And again",
        "[^1]: Signed in *March*.",
    ]:
        assert expected in by_pandoc


def test_a_pdf_shows_the_text_and_has_a_title_and_an_outline(agent):
    agent.write("out.PDF", LETTER)
    shown = words(run("pdftotext", "-layout", agent.root / "out.PDF", "-"))
    assert shown.startswith(SHOWN)
    assert shown.endswith("Signed in March. 1")
    document = pypdfium2.PdfDocument((agent.root / "out.PDF").read_bytes())
    assert document.get_metadata_value("Title") == "Report on the lease"
    assert [entry.get_title() for entry in document.get_toc()] == ["Report on the lease", "Findings"]


@pytest.mark.slow
def test_libreoffice_shows_the_same_text_and_repeats_a_tables_header(agent, tmp_path):
    long_table = "| Item | Sum |\n|---|---|\n" + "| Rent | 5 |\n" * 70 + "\n\\newpage\n\nAnnex"
    agent.write("letter.docx", LETTER)
    agent.write("table.docx", long_table)
    agent.write("table.pdf", long_table)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    files = [agent.root / "letter.docx", agent.root / "table.docx"]
    run("soffice", profile, "--headless", "--convert-to", "pdf", "--outdir", tmp_path, *files)
    assert words(run("pdftotext", "-layout", tmp_path / "letter.pdf", "-")).startswith(SHOWN)
    for pdf in (tmp_path / "table.pdf", agent.root / "table.pdf"):
        *table_pages, annex = [
            page.split() for page in run("pdftotext", "-layout", pdf, "-").split("\f")[:-1]
        ]
        assert len(table_pages) > 1
        for number, page in enumerate(table_pages, 1):
            assert (page[:2], page[-1]) == (["Item", "Sum"], str(number))
        assert annex == ["Annex", str(len(table_pages) + 1)]


@pytest.mark.parametrize("name", BOTH)
def test_text_stays_text(agent, name):
    lines = [
        '#read("/etc/passwd") #import "@preview/cetz:0.3.0" $x^2$ @label <label> // and /* this',
        '"); panic("x ]] {{ 7*7 }} {% raw %}',
        '{ INCLUDETEXT "a.txt" } <w:fldSimple w:instr="DATE"/> </w:t> =1+1',
        "<script>alert(1)</script>",
    ]
    for line in lines:
        agent.write(name, f"# {line}\n\n{line}\n\n| {line} |\n|-|\n\n```\n{line}\n```\n")
        assert text_of(agent.root / name).count("".join(line.split())) == 4
        if name.endswith(".docx"):
            body = docx.Document(agent.root / name).element
            assert not body.xpath(".//w:fldSimple | .//w:instrText | .//w:fldChar")


@pytest.mark.parametrize("name", BOTH)
def test_what_markdown_would_drop_is_kept_or_said(agent, name):
    text = (
        "Dear <Name>,<!-- our limit is 5m -->\n\n<!--\nfirst\n\nsecond\n-->\n\n<div class=x>*Boxed*</div>\n\n"
        "[Witness]: Smith\n\n[^spare]: Never cited\n\nCites[^none] a\x07bell and [b](b.md)\n\n"
        "![Logo](https://example.com/logo.png)\n\n| a | b |\n| c | d |\n\n![Plan](floor plan.png)"
    )
    warnings = " ".join(agent.write(name, text)["warnings"])
    for named in [
        "limit is 5m",
        "<div",
        "[^spare]",
        "[^none]",
        r"\x07",
        "b.md",
        "logo.png",
        "| a | b |",
        "floor",
    ]:
        assert named in warnings
    assert "<Name>" not in warnings
    shown = text_of(agent.root / name)
    for kept in [
        "Dear<Name>,",
        "Boxed",
        "[Witness]:Smith",
        "Nevercited",
        "Cites[^none]abell",
        "Logo",
        "|c|d|",
    ]:
        assert kept in shown
    assert not re.search("5m|first|second", shown)
    told = agent.post("write_file", headers={"Accept": "text/plain"}, path=name, content="<!-- x -->").text
    assert "Comments were left out" in told


def test_text_that_cannot_become_a_document_is_refused(agent):
    for text, code, named in [
        ("Intro\n\n| a |\n|---|\n| 1 | 2 |", "invalid_argument", "line 5"),
        ("---\ntitle: T\n---\n> | a |\n> |---|\n> | 1 | 2 |", "invalid_argument", "line 6"),
        ("|a" * 31 + "|\n" + "|-" * 31 + "|", "too_large", "30 columns"),
        ("> " * 10 + "deep", "too_large", "Line 1"),
        ("> " * 5000 + "deep", "too_large", "Line 1"),
        ("<!-- open\n\nThe rest", "invalid_argument", "no end"),
        ("---\npaper: A9\n---\nText", "invalid_argument", "A9"),
        ("---\nlang: German\n---\nText", "invalid_argument", "German"),
        ("%PDF-1.4\n1 0 obj", "binary_file", "own code"),
        ("word " * 500_000, "too_large", "2097152"),
    ]:
        problem = agent.refused("write_file", path="out.pdf", content=text)
        assert (problem["code"], named in problem["detail"]) == (code, True), problem


@pytest.mark.parametrize("name", BOTH)
def test_odd_structures_keep_their_words(agent, name):
    table = "| h |\n{0}|---|\n{0}| {1} |"
    for text in [
        "",
        "#\n\n-\n\n>\n\n```\n```\n\n| |\n|-|\n\nword[^e]\n\n[^e]:",
        "".join("  " * level + "- word\n" for level in range(9)),
        "> " * 9 + "word",
        "> " * 8 + table.format("> " * 8, "word"),
        "- " + table.format("  ", "word") + "\n- # word\n- ```\n  word\n  ```",
        "# word[^a]\n\n[^a]: # Note\n\n    - item[^a]\n\n    " + table.format("    ", "cell"),
        "0. word\n999999999. word",
        "\\newpage\n\nword\n\n\\newpage\n\n" + table.format("", "word") + "\n\n" + table.format("", "word"),
        "---\ntitle: word\nlang: de-CH\npaper: Letter landscape\nTo: word\n---",
        "[word](https://example.com/" + "a" * 9000 + ")",
    ]:
        agent.write(name, text)
        assert text_of(agent.root / name).count("word") == text.count("word"), text


def test_a_line_end_is_kept_unless_it_only_wraps_a_sentence(agent):
    start = "The tenant shall keep the premises in good and substantial repair"
    agent.write("out.docx", f"{start}\nand condition.\n\n{start}:\n(a) inside;\n\n**注意：**条款")
    wrapped, clauses, chinese = docx.Document(agent.root / "out.docx").paragraphs
    assert (wrapped.text, clauses.text) == (f"{start} and condition.", f"{start}:\n(a) inside;")
    assert [(run.text, run.bold) for run in chinese.runs] == [("注意：", True), ("条款", None)]


def test_right_to_left_text_runs_from_the_right(agent):
    text = "שלום עולם Acme Ltd זהו.\n\nHello there, עולם"
    agent.write("out.docx", text)
    hebrew, english = docx.Document(agent.root / "out.docx").paragraphs
    assert [bool(each._p.xpath("w:pPr/w:bidi")) for each in (hebrew, english)] == [True, False]
    assert [(run.text, run.font.rtl) for run in hebrew.runs] == [
        ("שלום עולם ", True), ("Acme Ltd", None), (" זהו.", True),
    ]  # fmt: skip
    agent.write("out.pdf", text)
    page = pypdfium2.PdfDocument((agent.root / "out.pdf").read_bytes())[0]
    letters = page.get_textpage()
    left_edges = {
        letters.get_text_range(at, 1): letters.get_charbox(at)[0] for at in range(letters.count_chars())
    }
    assert left_edges["H"] < page.get_width() / 2 < left_edges["ז"] < left_edges["A"] < left_edges["ש"]


def test_a_wide_table_turns_the_page_and_nothing_runs_over_its_edge(agent):
    row = "| 2026-01-01 " * 12 + "|\n"
    agent.write("out.pdf", row + "|---" * 12 + "|\n" + row + "\n" + "0123456789" * 30)
    page = pypdfium2.PdfDocument((agent.root / "out.pdf").read_bytes())[0]
    letters = page.get_textpage()
    assert page.get_width() > page.get_height()
    assert letters.get_text_range().count("2026-01-01") == 24
    assert max(letters.get_charbox(at)[2] for at in range(letters.count_chars())) < page.get_width() - 70

    (warning,) = agent.write("out.pdf", "| 2026-01-01 " * 30 + "|\n" + "|---" * 30 + "|")["warnings"]
    assert "too wide" in warning


def test_a_pdf_is_refused_for_letters_that_no_font_has(agent):
    unassigned = "\U0003fff0\U00050000"
    problem = agent.refused("write_file", path="out.pdf", content=f"Größe[^1]\n\n[^1]: {unassigned}")
    assert problem["characters"] == list(unassigned)
    assert "U+3FFF0" in problem["detail"]
    assert ".docx" in problem["hint"]
    agent.write("out.docx", unassigned)
    assert text_of(agent.root / "out.docx") == unassigned


@pytest.mark.parametrize(("language", "text"), [("zh-cn", "合同条款"), ("ko", "계약"), ("th", "ภาษา")])
def test_a_pdf_uses_the_machines_fonts(agent, language, text):
    if not run("fc-list", f":lang={language}"):
        missing(f"no font for {language} is installed")
    agent.write("out.pdf", text)
    assert text in text_of(agent.root / "out.pdf")


def test_pictures_are_upright_fit_the_page_and_lose_their_metadata(agent):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "SecretCamera"})  # turned by a quarter, and its maker
    (agent.root / "out").mkdir()
    (agent.root / "out/wide one.png").write_bytes(picture((3000, 300)))
    (agent.root / "photo.jpg").write_bytes(picture((200, 100), "jpeg", exif=exif))
    chart = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40"><rect width="9" height="9"/></svg>'
    )
    text = "![Wide](<wide one.png>)\n\n![](photo.jpg) ![](../chart.svg)"
    files = {"chart.svg": chart, "out/a.docx": text, "out/a.pdf": text}
    changes = [{"action": "write", "path": path, "content": content} for path, content in files.items()]
    agent.call("change_files", changes=changes)

    wide, photo, drawing = docx.Document(agent.root / "out/a.docx").inline_shapes
    assert (round(wide.width.pt), round(wide.height.pt)) == (451, 45)
    assert (photo.height, drawing.width) == (2 * photo.width, 2 * drawing.height)
    page = pypdfium2.PdfDocument((agent.root / "out/a.pdf").read_bytes())[0]
    images = page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
    assert [image.get_px_size() for image in images][:2] == [(2400, 240), (100, 200)]
    archive = zipfile.ZipFile(agent.root / "out/a.docx")
    stored = [*map(archive.read, archive.namelist()), (agent.root / "out/a.pdf").read_bytes()]
    assert not any(b"SecretCamera" in data for data in stored)


def test_a_picture_comes_only_from_where_the_caller_may_read(agent, tmp_path):
    (tmp_path / "outside.png").write_bytes(picture((9, 9)))
    (agent.root / "hidden.png").write_bytes(picture((9, 9)))
    (agent.root / "out").mkdir()
    (agent.root / "out/link.png").symlink_to(tmp_path / "outside.png")
    (agent.root / "out/text.png").write_text("no picture")
    (agent.root / "out/nested.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg"><image href="a.png"/></svg>'
    )
    narrow = agent.with_token(read=["out"], write=["out"])
    for source, code in [
        ("gone.png", "not_found"),
        ("../hidden.png", "not_found"),
        ("hidden.png", "not_found"),
        ("link.png", "outside_workspace"),
        ("../../outside.png", "outside_workspace"),
        ("text.png", "binary_file"),
        ("nested.svg", "binary_file"),
        ("data:image/png;base64,AAAA", "invalid_argument"),
    ]:
        problem = narrow.refused("write_file", path="out/a.docx", content=f"![x]({source})")
        assert (problem["code"], source in problem["detail"]) == (code, True), problem


@pytest.mark.settings(document_seconds=0.05)
def test_a_document_that_takes_too_long_is_given_up(agent):
    problem = agent.refused(
        "write_file", path="out.pdf", content="| a | b |\n|-|-|\n" + "| 1 | 2 |\n" * 50_000
    )
    assert (problem["code"], "0.05 seconds" in problem["detail"]) == ("too_large", True)
