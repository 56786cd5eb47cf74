"""Reading DOCX files."""

import io

import pytest
from docx import Document
from PIL import Image

from carrel.files.read_lines import read_file
from tests.documents.samples import WORD, docx, paragraph, run
from tests.support.files import places, whole_text

BY_ANN = 'w:author="Ann" w:date="2024-03-01T09:00:00Z"'
RAISED = '<w:vertAlign w:val="superscript"/>'
LOWERED = '<w:vertAlign w:val="subscript"/>'


@pytest.fixture
def read(jail, put):
    """The reply for a document with that body."""

    def reply(*body, **parts):
        put("a.docx", docx("".join(body), **parts))
        return read_file(jail, "a.docx")

    return reply


@pytest.fixture
def lines(read):
    return lambda *body, **parts: read(*body, **parts)["content"].splitlines()


def level(depth, style, text, more=""):
    rules = f'<w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{text}"/>'
    return f'<w:lvl w:ilvl="{depth}">{more}{rules}</w:lvl>'


def listing(number, content):
    shape = f'<w:abstractNum w:abstractNumId="{number}">{content}</w:abstractNum>'
    return f'{shape}<w:num w:numId="{number}"><w:abstractNumId w:val="{number}"/></w:num>'


def item(content, depth=0, number=1, mark=""):
    place = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{number}"/></w:numPr>'
    return paragraph(content, f"{place}<w:rPr>{mark}</w:rPr>")


def field(instruction, result=None, form=""):
    def step(kind, content=""):
        return f'<w:r><w:fldChar w:fldCharType="{kind}">{content}</w:fldChar></w:r>'

    code = instruction if "<" in instruction else f"<w:r><w:instrText>{instruction}</w:instrText></w:r>"
    shown = "" if result is None else step("separate") + run(result)
    return step("begin", f"<w:ffData>{form}</w:ffData>") + code + shown + step("end")


def math(name, **arguments):
    def argument(content):
        return content if "<" in content else f"<m:r><m:t>{content}</m:t></m:r>"

    inside = "".join(f"<m:{key}>{argument(content)}</m:{key}>" for key, content in arguments.items())
    return f"<m:{name}>{inside}</m:{name}>"


def table(*rows):
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{text if '<' in text else paragraph(run(text))}</w:tc>"


def drawing(content, inches=1, description=""):
    size = f'<wp:extent cx="{inches * 914400}" cy="{inches * 914400}"/><wp:docPr descr="{description}"/>'
    return f"<w:r><w:drawing><wp:inline>{size}{content}</wp:inline></w:drawing></w:r>"


def note(kind, number, text):
    return f'<w:{kind} w:id="{number}">{paragraph(run(text))}</w:{kind}>'


def reference(kind, number, more=""):
    return f'<w:r><w:{kind}Reference w:id="{number}" {more}/></w:r>'


CLAUSES = listing(1, level(0, "decimal", "%1.") + level(1, "decimal", "%1.%2"))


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


def test_headings_make_the_outline(jail, root):
    document = Document()
    document.add_heading("Lease")
    document.add_paragraph("Between the parties")
    document.add_heading("Rent", 2)
    document.save(root / "lease.docx")
    outline = read_file(jail, "lease.docx", view="outline")["outline"]
    assert [(each["title"], each["level"], each["line"]) for each in outline] == [
        ("Lease", 1, 1),
        ("Rent", 2, 3),
    ]


@pytest.mark.parametrize("namespace", [WORD, "http://purl.oclc.org/ooxml/wordprocessingml/main"])
def test_footnotes_and_comments_follow_the_body(jail, put, namespace):
    data = docx(
        f'<w:p>{run("Held")}<w:r><w:footnoteReference w:id="2"/></w:r></w:p>',
        namespace=namespace,
        footnotes='<w:footnote w:id="0" w:type="separator"><w:p><w:r><w:separator/></w:r></w:p></w:footnote>'
        f'<w:footnote w:id="2"><w:p>{run(" See page 4.")}</w:p></w:footnote>',
        comments=f'<w:comment w:id="7" w:author="Ann"><w:p>{run("Check this")}</w:p></w:comment>',
    )
    put("a.docx", data)
    assert (
        whole_text(jail, "a.docx")
        == "Held[Footnote 1]\n[Footnote 1] See page 4.\n[Comment 7] Ann: Check this\n"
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
    assert whole_text(jail, "a.docx").splitlines() == [
        *("Indemnify 30 days [Change 1]", "In a box", "Filled in"),
        "[Change 1] Indem[inserted: nify][deleted: nity][moved away: moved] 30 days",
    ]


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


def test_tracked_changes_are_listed_and_shift_no_number(lines):
    def changed(kind, text):
        return f"<w:{kind} {BY_ANN}>{run(text)}</w:{kind}>"

    assert lines(
        item(run("The cap is ") + changed("del", "250") + changed("ins", "900") + run(" euros.")),
        item(changed("del", "No pets."), mark="<w:del/>"),
        item(changed("moveFrom", "Keys."), mark="<w:moveFrom/>"),
        item(run("Term.")),
        item(changed("moveTo", "Keys."), mark="<w:moveTo/>"),
        table(cell("Rent"), f"<w:trPr><w:del {BY_ANN}/></w:trPr>" + cell(item(run("Fee"))) + cell("9")),
        item(run("Law.")),
        numbering=CLAUSES,
    ) == [
        *("1. The cap is 900 euros. [Change 1]", "2. Term. [Change 2]", "3. Keys. [Change 3]"),
        *("| Rent |", "[Change 4]", "4. Law."),
        "[Change 1] Ann, 2024-03-01: The cap is [deleted: 250][inserted: 900] euros.",
        "[Change 2] Ann, 2024-03-01: [deleted: No pets.][moved away: Keys.]Term.",
        "[Change 3] Ann, 2024-03-01: [moved here: Keys.]",
        "[Change 4] Ann, 2024-03-01: [deleted: | Fee | 9 |]",
    ]


def test_numbers_come_through_list_styles_and_paragraph_styles(lines):
    levels = level(0, "decimal", "%1.") + level(1, "decimal", "%1.%2", '<w:pStyle w:val="Sub"/>')
    numbered = '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
    assert lines(
        item(run("Payment"), number=2),
        item(run("Rent is monthly."), depth=1, number=2),
        paragraph(run("In advance."), '<w:pStyle w:val="Child"/>'),
        paragraph(run("Unnumbered."), '<w:pStyle w:val="Sub"/><w:numPr><w:numId w:val="0"/></w:numPr>'),
        numbering=listing(1, levels) + listing(2, '<w:numStyleLink w:val="Clauses"/>'),
        styles=f'<w:style w:styleId="Clauses">{numbered}</w:style><w:style w:styleId="Sub">{numbered}</w:style>'
        '<w:style w:styleId="Child"><w:basedOn w:val="Sub"/></w:style>',
    ) == ["1. Payment", "1.1 Rent is monthly.", "1.2 In advance.", "Unnumbered."]


def test_a_level_may_be_skipped_or_count_on_through_the_one_above(lines):
    levels = level(0, "decimal", "%1.") + level(1, "decimal", "%1/%2", '<w:lvlRestart w:val="0"/>')
    body = (item(run("x"), depth) for depth in (1, 0, 1))
    assert lines(*body, numbering=listing(1, levels)) == ["1/1 x", "2. x", "2/2 x"]


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("ordinal", ["1st", "12th", "22nd", "28th"]),
        ("cardinalText", ["One", "Twelve", "Twenty-two", "Twenty-eight"]),
        ("ordinalText", ["First", "Twelfth", "Twenty-second", "Twenty-eighth"]),
        ("upperLetter", ["A", "L", "V", "BB"]),
        ("chineseCounting", ["一", "十二", "二十二", "二十八"]),
        ("thaiLetters", ["1", "12", "22", "28"]),
    ],
)
def test_numbers_are_spelled_in_their_format_or_the_reply_says_that_they_are_not(read, style, expected):
    reply = read(item("") * 28, numbering=listing(1, level(0, style, "%1")))
    assert [reply["content"].split()[at - 1] for at in (1, 12, 22, 28)] == expected
    assert ("unread" in reply) == (style == "thaiLetters")


def test_notes_have_the_marks_that_word_shows(lines):
    rules = '<w:numFmt w:val="upperLetter"/><w:numStart w:val="3"/><w:numRestart w:val="eachSect"/>'
    assert lines(
        paragraph(reference("footnote", 9) + f"<w:del>{reference('footnote', 4)}</w:del>"),
        paragraph(reference("footnote", 5, 'w:customMarkFollows="1"') + run("*") + reference("endnote", 2)),
        paragraph(reference("footnote", 3), "<w:sectPr/>"),
        paragraph(reference("footnote", 6)),
        f"<w:sectPr><w:footnotePr>{rules}</w:footnotePr></w:sectPr>",
        footnotes="".join(note("footnote", number, f"id {number}") for number in (3, 4, 5, 6, 9)),
        endnotes=note("endnote", 2, "Last"),
    ) == [
        *("[Footnote 1] [Change 1]", "[Footnote *][Endnote i]", "[Footnote 2]", "[Footnote C]"),
        *("[Footnote 1] id 9", "[Footnote *] id 5", "[Footnote 2] id 3", "[Footnote C] id 6"),
        *("[Unused footnote] id 4", "[Endnote i] Last", "[Change 1] [Footnote 1][deleted: [Footnote]]"),
    ]


def test_paragraphs_that_word_shows_as_one_are_one_line(lines):
    assert lines(
        paragraph(run("W"), '<w:framePr w:dropCap="drop"/>'),
        paragraph(run("hereas we agree.")),
        item(run("Rent is due "), mark="<w:del/>"),
        item(run("monthly.")),
        item(run("Term."), mark="<w:vanish/><w:specVanish/>"),
        paragraph(run("One year.")),
        item(run("Draft", "<w:vanish/>"), mark="<w:vanish/>"),
        item(run("Law."), mark="<w:del/>"),
        numbering=CLAUSES,
    ) == [
        "Whereas we agree.",
        "1. Rent is due monthly. [Change 1]",
        "2. Term. One year.",
        "[Hidden: Draft]",
        "3. Law. [Change 2]",
        "[Change 1] Rent is due [deleted: ¶]monthly.",
        "[Change 2] Law.[deleted: ¶]",
    ]


def test_a_bullet_that_is_a_box_shows_whether_it_is_ticked(lines):
    wingdings = '<w:rPr><w:rFonts w:ascii="Wingdings"/></w:rPr>'
    bullets = [("☒", ""), ("\uf0a8", wingdings), ("þ", wingdings), ("\uf0a7", wingdings)]
    numbering = "".join(listing(at, level(0, "bullet", *each)) for at, each in enumerate(bullets, 1))
    body = (item(run("Filed"), number=at) for at in (1, 2, 3, 4))
    assert lines(*body, numbering=numbering) == ["☒ Filed", "☐ Filed", "☑ Filed", "- Filed"]


INLINE = {
    "~~500~~750": run("5", "<w:strike/>") + run("00", "<w:dstrike/>") + run("750", '<w:strike w:val="0"/>'),
    "may [Hidden: not] assign": run("may ") + run("not ", "<w:vanish/>") + run("assign"),
    "[Hidden: by style] shown": run("by style ", '<w:rStyle w:val="Secret"/>')
    + run("shown", '<w:rStyle w:val="Secret"/><w:vanish w:val="false"/>'),
    "10^6 m^2": run("10") + run("6", RAISED) + run(" m") + run("2", '<w:position w:val="8"/>'),
    "10^-3, 2^(n+1)": run("10") + run("-3", RAISED) + run(", 2") + run("n+1", RAISED),
    "1st Acme® CO2": run("1")
    + run("st", RAISED)
    + run(" Acme")
    + run("®", RAISED)
    + run(" CO")
    + run("2", LOWERED),
    "101_2 x_i": run("101") + run("2", LOWERED) + run(" x") + run("i", LOWERED),
    "5 1/2": run("5") + run("1", RAISED) + run("/") + run("2", LOWERED),
    "≤ 5 μg ☑": '<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>'
    + run(" 5 ")
    + run("m", '<w:rFonts w:ascii="Symbol"/>')
    + run("g ")
    + '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>',
    "☐☒☒": "".join(
        field("FORMCHECKBOX", form=f"<w:checkBox>{state}</w:checkBox>")
        for state in (
            '<w:default w:val="1"/><w:checked w:val="0"/>',
            "<w:checked/>",
            '<w:default w:val="1"/>',
        )
    ),
    "Yearly": field(
        "FORMDROPDOWN",
        form='<w:ddList><w:result w:val="1"/><w:listEntry w:val="Monthly"/><w:listEntry w:val="Yearly"/></w:ddList>',
    ),
    "Ann Lee": field("FORMTEXT", "Ann Lee", "<w:textInput/>"),
    "Madam": field("<w:r><w:instrText>IF </w:instrText></w:r>" + field("MERGEFIELD sex", "f"), "Madam"),
    "Type a name": field("MACROBUTTON NoMacro Type a name"),
    "≥": field('SYMBOL 179 \\f "Symbol"'),
    "[Not filled in: Choose]": "<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>"
    f"<w:sdtContent>{run('Choose')}</w:sdtContent></w:sdt>",
    "terms apply [Link: terms <https://example.com/t>]": field('HYPERLINK "https://example.com/t"', "terms")
    + run(" apply"),
    "example.com": field('HYPERLINK "https://example.com/"', "example.com"),
}
EQUATIONS = {
    "1/3": math("f", num="1", den="3"),
    "2 1/2": "<m:r><m:t>2</m:t></m:r>" + math("f", num="1", den="2"),
    "(a+b)/(2c)": math("f", num="a+b", den="2c"),
    "(1/2)/3": math("f", num=math("f", num="1", den="2"), den="3"),
    "x_i^2 y": math("sSubSup", e="x", sub="i", sup="2") + "<m:r><m:t>y</m:t></m:r>",
    "root[3](8)√(2)": math("rad", deg="3", e="8") + math("rad", e="2"),
    "∑_(i=1)^n i": math("nary", naryPr='<m:chr m:val="∑"/>', sub="i=1", sup="n", e="i"),
    "(1+r)^t": math("sSup", e=math("d", e="1+r"), sup="t"),
}


def test_text_keeps_the_meaning_that_its_looks_and_fields_give_it(lines):
    styles = '<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>'
    assert lines(*map(paragraph, INLINE.values()), styles=styles) == list(INLINE)


def test_equations_read_as_one_would_type_them(lines):
    assert lines(*(paragraph(f"<m:oMath>{each}</m:oMath>") for each in EQUATIONS.values())) == list(EQUATIONS)


def test_values_stay_in_their_columns_where_cells_are_merged_or_nested(lines):
    assert lines(
        table(
            cell("Region", '<w:gridSpan w:val="2"/>') + cell("Fee"),
            cell("North", '<w:vMerge w:val="restart"/>') + cell("a|b") + cell("5"),
            cell("", "<w:vMerge/>") + cell(table(cell("x") + cell("1"), cell("y") + cell("2"))) + cell("6"),
            '<w:trPr><w:gridBefore w:val="2"/></w:trPr>' + cell("11"),
        )
    ) == [
        *("| Region |  | Fee |", "| North | a\\|b | 5 |"),
        *("| [Merged with above] | [Row: x; 1] [Row: y; 2] | 6 |", "|  |  | 11 |"),
    ]


@pytest.mark.parametrize(("inches", "said"), [(1, "small pictures"), (4, "scanned")])
def test_a_picture_is_named_as_unread_however_small_it_is(read, inches, said):
    picture = drawing('<a:blip r:embed="p.png"/>', inches, "Our seal")
    Image.new("L", (9, 9)).save(png := io.BytesIO(), "PNG")
    reply = read(paragraph(run("See ") + picture), files={"p.png": png.getvalue()})
    assert reply["content"] == "See [Picture: Our seal]\n"
    assert said in reply["unread"]


def test_charts_diagrams_and_files_within_are_read_or_named(read):
    def points(axis, *values):
        each = (f'<pt idx="{at}"><v>{value}</v></pt>' for at, value in enumerate(values))
        return f"<{axis}><cache>{''.join(each)}</cache></{axis}>"

    def graphic(content):
        return drawing(f"<a:graphicData>{content}</a:graphicData>")

    series = points("tx", "Rent") + points("cat", "May", "June") + points("val", 900, 950)
    reply = read(
        paragraph(graphic('<c:chart r:id="chart.xml"/>') + graphic('<a:relIds r:dm="smart.xml"/>')),
        '<w:altChunk r:id="more.docx"/>',
        paragraph('<w:r><w:object><v:OLEObject r:id="plan.bin"/></w:object></w:r>'),
        paragraph(graphic('<c:chart r:id="lost.xml"/>')),
        files={
            "chart.xml": f'<chart xmlns="urn:c"><p><r><t>Costs</t></r></p><ser>{series}</ser></chart>',
            "smart.xml": '<data xmlns="urn:d"><pt><p><r><t>Board</t></r></p></pt><pt/></data>',
            "more.docx": docx(paragraph(run("Annex"))),
            "plan.bin": bytes(range(256)),
        },
    )
    assert reply["content"].splitlines()[1:8] == [
        *("[Chart] Costs", "|  | May | June |", "| Rent | 900 | 950 |", "[Diagram] Board"),
        *("[Inserted file: more.docx]", "Annex", "[Object: plan.bin]"),
    ]
    assert "plan.bin" in reply["unread"]
    assert "an object was not read" in reply["unread"]


@pytest.mark.parametrize("kind", ["styles", "numbering", "header", "footnotes", "comments"])
def test_a_damaged_part_is_named_and_the_body_is_read(read, kind):
    reply = read(item(run("Rent")), **{kind: "<w:p>"})
    assert reply["content"] == "Rent\n"
    assert f"its {kind} part is damaged" in reply["unread"]
