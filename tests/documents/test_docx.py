import pytest
from docx import Document

from tests.documents.samples import WORD, docx, run
from tests.support.files import places, whole_text


def test_paragraphs_tables_headers_and_footers_are_text(jail, root):
    document = Document()
    document.add_heading("Lease")
    document.add_paragraph("Rent\tis due.\nMonthly.")
    for text in ("Pay", "Stay"):
        document.add_paragraph(text, style="List Number")
    document.add_paragraph("Keys", style="List Bullet")
    table = document.add_table(2, 2)
    for cell, text in zip(table._cells, ["Item", "Price", "Café", "12 €"], strict=True):
        cell.text = text
    table.cell(1, 0).add_paragraph("au lait")
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.sections[0].footer.paragraphs[0].text = "Draft 2"
    document.save(root / "lease.docx")
    assert whole_text(jail, "lease.docx").splitlines() == [
        *("Lease", "Rent\tis due.", "Monthly.", "1. Pay", "2. Stay", "- Keys"),
        *("| Item | Price |", "| Café au lait | 12 € |", "[Header] Confidential", "[Footer] Draft 2"),
    ]
    assert places(jail, "café.*€", ignore_case=True) == [("lease.docx", 8)]


@pytest.mark.parametrize("namespace", [WORD, "http://purl.oclc.org/ooxml/wordprocessingml/main"])
def test_footnotes_and_comments_follow_the_body(jail, put, namespace):
    data = docx(
        f'<w:p>{run("Held")}<w:r><w:footnoteReference w:id="2"/></w:r></w:p>',
        namespace=namespace,
        footnotes='<w:footnote w:id="0"><w:p><w:r><w:separator/></w:r></w:p></w:footnote>'
        f'<w:footnote w:id="2"><w:p>{run(" See page 4.")}</w:p></w:footnote>',
        comments=f'<w:comment w:id="7"><w:p>{run("Check this")}</w:p></w:comment>',
    )
    put("a.docx", data)
    assert (
        whole_text(jail, "a.docx") == "Held[Footnote 2]\n[Footnote 2] See page 4.\n[Comment 7] Check this\n"
    )


def test_it_reads_as_with_changes_accepted_and_each_word_once(jail, put):
    box = f"<w:txbxContent><w:p>{run('In a box')}</w:p></w:txbxContent>"
    body = (
        f"<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr>{run('In')}{run('dem')}<w:ins>{run('nify')}</w:ins>"
        "<w:del><w:r><w:delText>nity</w:delText></w:r></w:del><w:r><w:instrText>PAGE</w:instrText></w:r>"
        f"<w:moveFrom>{run('moved')}</w:moveFrom><w:hyperlink>{run(' 30&#160;days')}</w:hyperlink>"
        f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
        f"</w:p><w:sdt><w:sdtContent><w:p>{run('Filled in')}</w:p></w:sdtContent></w:sdt>"
    )
    put("a.docx", docx(body))
    assert whole_text(jail, "a.docx") == "Indemnify 30 days\nIn a box\nFilled in\n"


def test_clauses_have_their_numbers(jail, put):
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (style, text) in enumerate(
            [("upperRoman", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")]
        )
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num>'
    )
    body = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{which}"/></w:numPr></w:pPr></w:p>'
        for which, depth in [(1, 0), (1, 1), (1, 2), (1, 2), (1, 1), (1, 0), (1, 1), (2, 0), (2, 0)]
    )
    put("a.docx", docx(body, numbering=numbering))
    assert whole_text(jail, "a.docx").split() == [
        "I.",
        "I.1",
        "(a)",
        "(b)",
        "I.2",
        "II.",
        "II.1",
        "IX.",
        "X.",
    ]
