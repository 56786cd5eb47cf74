"""`edit_file` on Word files."""

import io
import re
import shutil
import zipfile

import pytest
from docx import Document
from lxml import etree

from tests.documents.libreoffice import save_as
from tests.documents.makers import archive
from tests.documents.samples import RELATIONSHIPS, docx, paragraph, run
from tests.documents.test_docx import BY_ANN, RAISED, cell, field, item, level, listing, table
from tests.support.needs import missing

BOLD = "<w:b/>"
CLAUSES = listing(1, level(0, "decimal", "%1.") + level(1, "lowerLetter", "(%2)"))
NOTE = '<w:r><w:footnoteReference w:id="2"/></w:r>'
NOTES = f'<w:footnote w:id="2">{paragraph(run(" Paid in advance."))}</w:footnote>'


def plain(text):
    return paragraph(run(text))


def members(data):
    package = zipfile.ZipFile(io.BytesIO(data))
    return {name: package.read(name) for name in package.namelist()}


def sketch(node):
    """Word's XML in brief: `{+in+}`, `[-out-]`, `*bold*`, `<link>`, and `¶` for a paragraph's end."""
    name = etree.QName(node).localname
    inner = "".join(sketch(child) for child in node if not child.tag.endswith("Pr"))
    marks = {etree.QName(each).localname for each in node.xpath("*[contains(name(), 'Pr')]//*")}
    change = min(marks & {"ins", "del"}, default="")
    if name == "p":
        return inner + {"ins": "{+¶+}", "del": "[-¶-]", "": "¶"}[change]
    if name == "tr":
        return {"ins": "+", "del": "-", "": ""}[change] + f"({inner})"
    if name == "r" and "b" in marks:
        return f"*{inner}*"
    shapes = {"ins": "{{+{}+}}", "del": "[-{}-]", "hyperlink": "<{}>", "br": "↵", "tab": "→", "tc": "{}|"}
    shapes |= {"commentRangeStart": "«", "commentRangeEnd": "»", "footnoteReference": "†", "fldChar": "·"}
    return shapes.get(name, "{}").format((node.text or "") + inner)


class Lease:
    """A Word file in a session named Ada."""

    def __init__(self, agent):
        self.agent = agent
        self.path = agent.root / "a.docx"

    def make(self, *body, **parts):
        self.path.write_bytes(docx("".join(body), **parts))
        return self

    def edit(self, old_text, new_text, **options):
        self.result = self.agent.call(
            "edit_file", path="a.docx", old_text=old_text, new_text=new_text, **options
        )
        return self.sketch()

    def refused(self, old_text, new_text, **options):
        problem = self.agent.refused(
            "edit_file", path="a.docx", old_text=old_text, new_text=new_text, **options
        )
        return f"{problem['code']} {problem['detail']} {problem['hint']}"

    def part(self, name="main"):
        return members(self.path.read_bytes())[f"word/{name}.xml"]

    def sketch(self, name="main"):
        return sketch(etree.fromstring(self.part(name)))

    def lines(self):
        text = re.sub(r"(?m)^\[Change \d+\] .*\n| ?\[Change \d+\]", "", self.agent.read("a.docx"))
        return text.splitlines()


@pytest.fixture
def lease(owner):
    return Lease(owner.session(name="Ada"))


def test_only_the_words_that_differ_are_marked_and_they_keep_their_formatting(lease):
    body = paragraph(run("The re") + run("nt is ") + run("1,400.00", BOLD) + run(" a month."))
    for old, new, expected in [
        ("rent is 1,400.00 a", "rent is 1,900.00 a", "The rent is [-*1,400.00*-]{+*1,900.00*+} a month.¶"),
        ("The rent", "The fee", "The [-rent-]{+fee+} is *1,400.00* a month.¶"),
        ("400", "500", "The rent is [-*1,400.00*-]{+*1,500.00*+} a month.¶"),
        ("00 a", "00 net a", "The rent is *1,400.00* {+net +}a month.¶"),
        ("is 1,400.00 a", "is a", "The rent is [-*1,400.00* -]a month.¶"),
        ("The", "So\tThe", "{+So→+}The rent is *1,400.00* a month.¶"),
        ("a month", "<w:p/> & {PAGE}", "The rent is *1,400.00* [-a month-]{+<w:p/> & {PAGE}+}.¶"),
    ]:
        assert lease.make(body).edit(old, new) == expected
    assert b'w:author="Ada"' in lease.part()
    assert lease.make(body).edit("1,400.00", "9", track_changes=False) == "The rent is *9* a month.¶"
    assert "+The rent is 9 a month." in lease.result["diff"]


def test_an_edit_goes_through_links_fields_controls_and_other_peoples_changes(lease):
    link = f'<w:hyperlink w:anchor="x">{run("our terms")}</w:hyperlink>'
    theirs = f'<w:ins w:id="1" {BY_ANN}>{run("in ten days")}</w:ins>'
    gone = f'<w:del w:id="2" {BY_ANN}><w:r><w:delText>never </w:delText></w:r></w:del>'
    blank = (
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Your name')}</w:sdtContent></w:sdt>"
    )
    simple = f'<w:fldSimple w:instr="REF a">{run("4")}</w:fldSimple>'
    for content, old, new, expected in [
        (run("See ") + link, "terms", "rules", "See <our [-terms-]{+rules+}>¶"),
        (run("See ") + link, "terms", "terms now", "See <our terms>{+ now+}¶"),
        (run("See ") + link, "See our", "Read the", "[-See -]{+Read the+}<[-our-] terms>¶"),
        (
            run("Pay ") + gone + theirs,
            "Pay in ten days [Change 1]",
            "Pay in two days",
            "Pay [-never -]{+in [-ten-]+}{+two+}{+ days+}¶",
        ),
        (run("To ") + blank, "[Not filled in: Your name]", "Eve", "To [-Your name-]{+Eve+}¶"),
        (run("In ") + field("REF a", "4"), "In 4", "In 4 too", "In ·REF a·4·{+ too+}¶"),
        (run("Go by ") + field("REF a", "4"), "Go by 4", "Go", "Go[- by ·REF a·4·-]¶"),
        (run("Go by ") + simple, "Go by 4", "Go", "Go[- by ·REF a·4·-]¶"),
        (run("10") + run("6", RAISED), "10^6", "10^7", "10[-6-]{+7+}¶"),
        (run("Cafe\u0301\xa0Ro\xadyal"), "Café Royal", "Café Noir", "Cafe\u0301\xa0[-Ro\xadyal-]{+Noir+}¶"),
    ]:
        edited = lease.make(paragraph(content)).edit(old, new)
        assert new in lease.lines()[0]
        assert edited == expected


def test_a_second_edit_of_ones_own_insertion_leaves_no_trace_of_the_first(lease):
    lease.make(plain("Pay in 30 days."), plain("End."))
    lease.edit("30 days.", "45 days.\nOr else.")
    assert lease.edit("45 days.\nOr else.\nEnd", "60 days.\nEnd") == "Pay in [-30-]{+60+} days.¶End.¶"


def test_paragraphs_are_added_removed_split_and_joined(lease):
    body = (
        item(run("Rent is due.")),
        item(run("By transfer."), 1),
        item(run("No pets. No noise.")),
        plain("Signed"),
    )
    for old, new, expected, lines in [
        (
            "(a) By transfer.\n2. No pets.",
            "(a) By transfer.\n(b) In euros.\n2. Keys stay.\n3. No pets.",
            "Rent is due.¶By transfer.¶{+In euros.+}{+¶+}{+Keys stay.+}{+¶+}No pets. No noise.¶Signed¶",
            [
                "1. Rent is due.",
                "(a) By transfer.",
                "(b) In euros.",
                "2. Keys stay.",
                "3. No pets. No noise.",
            ],
        ),
        (
            "(a) By transfer.\n",
            "",
            "Rent is due.¶[-By transfer.-][-¶-]No pets. No noise.¶Signed¶",
            ["1. Rent is due.", "2. No pets. No noise."],
        ),
        (
            "pets. No",
            "pets.\n3. No",
            "Rent is due.¶By transfer.¶No pets.[- -]{+¶+}No noise.¶Signed¶",
            ["1. Rent is due.", "(a) By transfer.", "2. No pets.", "3. No noise."],
        ),
        (
            "due.\n(a) By",
            "due. By",
            "Rent is due.{+ +}[-¶-]By transfer.¶No pets. No noise.¶Signed¶",
            ["1. Rent is due. By transfer.", "2. No pets. No noise."],
        ),
        (
            "is due.",
            "is due.\n30 days are allowed.",
            "Rent is due.¶{+30 days are allowed.+}{+¶+}By transfer.¶No pets. No noise.¶Signed¶",
            ["1. Rent is due.", "30 days are allowed.", "(a) By transfer.", "2. No pets. No noise."],
        ),
    ]:
        assert lease.make(*body, numbering=CLAUSES).edit(old, new) == expected
        assert lease.lines() == [*lines, "Signed"]
        assert "[-" not in lease.make(*body, numbering=CLAUSES).edit(old, new, track_changes=False)
        assert lease.lines() == [*lines, "Signed"]

    assert lease.make(plain("A"), plain("B")).edit("B", "B\nC") == "A¶B{+¶+}{+C+}¶"
    assert lease.make(plain("A"), plain("B")).edit("\nB", "") == "A[-¶-][-B-]¶"
    address = paragraph(run("Elm Road") + "<w:r><w:br/></w:r>" + run("Leeds"))
    assert lease.make(address).edit("Road\nLeeds", "Road\nFlat 2\nLeeds") == "Elm Road↵{+Flat 2↵+}Leeds¶"
    assert lease.make(address).edit("\nLeeds", "") == "Elm Road[-↵Leeds-]¶"


def test_a_new_paragraph_joins_the_list_that_its_number_continues_or_looks_like_the_body(lease):
    alike = listing(1, level(0, "decimal", "%1.") + level(1, "decimal", "%2."))
    intro = paragraph(run("We ") + run("hereby", BOLD) + run(" now") + run(" say:"))
    lease.make(intro, item(run("Rent")), item(run("Pets")), item(run("Fish"), 1), numbering=alike)
    assert "{+Or so.+}" in lease.edit("Fish", "Fish\n2. Cats\n3. Keys\nOr so.")
    assert lease.lines()[3:] == ["1. Fish", "2. Cats", "3. Keys", "Or so."]
    assert re.findall(rb'ilvl w:val="(.)"', lease.part()) == [b"0", b"0", b"1", b"1", b"0"]


def test_cells_are_edited_and_filled_and_rows_added_and_removed(lease):
    rows = table(cell("Gate") + cell("40"), cell("A|B") + "<w:tc><w:p/></w:tc>"), plain("End")
    for old, new, expected in [
        ("| Gate | 40 |", "| Door | 45 |", "([-Gate-]{+Door+}¶|[-40-]{+45+}¶|)(A|B¶|¶|)End¶"),
        ("| A\\|B |  |", "| A\\|B | 7 |", "(Gate¶|40¶|)(A|B¶|{+7+}¶|)End¶"),
        ("40 |", "40 |\n| Key | 5 |", "(Gate¶|40¶|)+({+Key+}{+¶+}|{+5+}{+¶+}|)(A|B¶|¶|)End¶"),
        ("| Gate | 40 |\n", "", "-([-Gate-][-¶-]|[-40-][-¶-]|)(A|B¶|¶|)End¶"),
        ("Gate", "Gate\nand post", "(Gate{+¶+}{+and post+}¶|40¶|)(A|B¶|¶|)End¶"),
    ]:
        assert lease.make(*rows).edit(old, new) == expected
    assert lease.make(*rows).edit("| Gate | 40 |\n", "", track_changes=False) == "(A|B¶|¶|)End¶"
    assert "number of cells" in lease.make(*rows).refused("Gate | 40", "Gate 40")


def test_notes_headers_and_text_boxes_are_edited_and_other_parts_keep_their_bytes(lease):
    box = f"<w:txbxContent>{plain('Acme only')}</w:txbxContent>"
    forms = f"<mc:Choice><w:drawing>{box}</w:drawing></mc:Choice><mc:Fallback><w:pict>{box}</w:pict></mc:Fallback>"
    body = (
        paragraph(run("Rent") + NOTE + run(" is due.")),
        paragraph(f"<w:r><mc:AlternateContent>{forms}</mc:AlternateContent></w:r>"),
    )
    lease.make(*body, footnotes=NOTES, header=plain("Acme lease") * 2, files={"vbaProject.bin": b"\0\1"})
    before = members(lease.path.read_bytes())

    lease.edit("[Footnote 1] Paid in advance.", "[Footnote 1] Paid in arrears.")
    assert lease.sketch("footnotes") == " Paid in [-advance-]{+arrears+}.¶"
    after = members(lease.path.read_bytes())
    assert [name for name in before if before[name] != after[name]] == ["word/footnotes.xml"]

    assert "2 times" in lease.refused("Acme", "Apex")
    assert lease.edit("Acme", "Apex", replace_all=True).count("[-Acme-]{+Apex+} only¶") == 2
    assert lease.sketch("header") == "[-Acme-]{+Apex+} lease¶" * 2
    assert lease.edit("Rent[Footnote 1] is", "Fee[Footnote 1] was").startswith(
        "[-Rent-]{+Fee+}† [-is-]{+was+}"
    )
    ids = re.findall(
        rb'<w:(?:ins|del) w:id="(\d+)"', lease.part() + lease.part("header") + lease.part("footnotes")
    )
    assert len(ids) == len(set(ids))

    assert lease.make(*body, footnotes=NOTES).edit("[Footnote 1] is", " is").startswith("Rent[-†-] is")
    assert lease.sketch("footnotes") == "[- Paid in advance.-]¶"


def test_a_comment_goes_on_the_change_or_on_unchanged_words(lease):
    lease.make(plain("Pay in 30 days."))
    assert lease.edit("in 30 days", "in 45 days", comment="Agreed <today>") == "Pay in «[-30-]{+45+}» days.¶"
    assert lease.edit("Pay", "Pay", comment="Pay whom?") == "«Pay» in «[-30-]{+45+}» days.¶"
    text = lease.agent.read("a.docx")
    assert re.findall(r"\] Ada: (.*)", text) == ["Agreed <today>", "Pay whom?"]
    assert lease.edit(text.splitlines()[0], text.splitlines()[0].replace("Pay", "Settle")).startswith(
        "«[-Pay-]"
    )


def test_replace_all_says_what_it_left(lease):
    lease.make(paragraph(field("TOC", "Rent")), plain("Rent and Rent"), paragraph(field("REF a", "Rent")))
    assert (
        lease.edit("Rent", "Fee", replace_all=True)
        == "·TOC·Rent·¶[-Rent-]{+Fee+} and [-Rent-]{+Fee+}¶·REF a·Rent·¶"
    )
    assert lease.result["replacements"] == 2
    assert "line 1, 3" in lease.result["detail"]


def test_what_cannot_be_done_is_refused_with_its_reason(lease):
    bound = f"<w:sdt><w:sdtPr><w:dataBinding/></w:sdtPr><w:sdtContent>{run('Acme')}</w:sdtContent></w:sdt>"
    body = (
        run("It’s clause ")
        + field("REF a", "4")
        + run(" of ")
        + bound
        + run(" at ")
        + run("500", "<w:strike/>")
    )
    lease.make(paragraph(body + NOTE), footnotes=NOTES, footer=plain("Draft"))
    for old, new, reason in [
        ("clause 4", "clause 5", "result of a field (REF)"),
        ("Acme", "Apex", "content control"),
        ("~~500~~", "500", "not typed text"),
        ("clause", "clause[Footnote 2]", "cannot add or move a footnote"),
        ("clause", "cl\x0bause", "control character"),
        ("It's clause", "", "only looks the same"),
        ("**clause**", "", "without Markdown's signs"),
    ]:
        assert reason in lease.refused(old, new)
    assert "no comments in a header" in lease.refused("Draft", "Final", comment="Why?")

    def protected(rule):
        return lease.make(
            plain("Rent"), settings=f'<w:documentProtection w:edit="{rule}" w:enforcement="1"/>'
        )

    assert protected("readOnly").refused("Rent", "Fee").startswith("forbidden")
    assert "only tracked" in protected("trackedChanges").refused("Rent", "Fee", track_changes=False)
    assert "only comments" in protected("comments").refused("Rent", "Fee")
    assert protected("comments").edit("Rent", "Rent", comment="Why?") == "«Rent»¶"

    signed = members(docx(plain("Rent"))) | {"_xmlsignatures/origin.sigs": b""}
    link = f'<Relationship Id="s" Type="{RELATIONSHIPS}/origin" Target="_xmlsignatures/origin.sigs"/><Rel'
    signed["_rels/.rels"] = signed["_rels/.rels"].replace(b"><Rel", b">" + link.encode(), 1)
    lease.path.write_bytes(archive(signed))
    assert "signed" in lease.refused("Rent", "Fee")
    lease.path.write_bytes(docx(plain("Rent"))[:200])
    assert "damaged" in lease.refused("Rent", "Fee")


def test_several_edits_are_one_change_that_can_be_taken_back(lease):
    before = lease.make(plain("Pay in 30 days.")).path.read_bytes()
    edits = [("30", "45"), ("45 days.", "45 weeks.")]
    changes = [{"action": "edit", "path": "a.docx", "old_text": old, "new_text": new} for old, new in edits]
    batch = lease.agent.call("change_files", changes=changes)
    assert lease.lines() == ["Pay in 45 weeks."]
    lease.agent.call("restore_file", path=".", change_id=batch["change_id"])
    assert lease.path.read_bytes() == before


def test_an_edit_that_changes_nothing_says_why(lease):
    agent = lease.agent
    (agent.root / "a.txt").write_bytes(b"one\r\ntwo\r\n")
    result = agent.call("edit_file", path="a.txt", old_text="one\r\n", new_text="one\n")
    assert (result["replacements"], "line ends" in result["detail"]) == (0, True)
    assert (
        agent.refused("edit_file", path="a.txt", old_text="one", new_text="1", comment="Why?")["argument"]
        == "comment"
    )
    lease.make(item(run("Rent")), numbering=CLAUSES).edit("1. Rent", "2. Rent")
    assert "automatic numbers" in lease.result["detail"]
    assert agent.call("file_history")["changes"] == []


def test_tracked_formatting_and_paragraph_breaks_are_read(lease):
    reformatted = run("Rent", f'{BOLD}<w:rPrChange w:id="1" {BY_ANN}><w:rPr/></w:rPrChange>')
    lease.make(
        paragraph(reformatted + run(" is due."), f'<w:rPr><w:ins w:id="2" {BY_ANN}/></w:rPr>'), plain("Soon.")
    )
    assert lease.agent.read("a.docx").splitlines()[-1] == (
        "[Change 1] Ann, 2024-03-01: [formatted: Rent] is due.[inserted: ¶]"
    )


@pytest.mark.slow
def test_other_programs_read_the_changes(lease):
    if not shutil.which("soffice"):
        missing("LibreOffice is not installed")
    document = Document()
    document.add_paragraph("Pay in 30 days.")
    document.add_paragraph("No pets.")
    document.save(lease.path)
    edit = {"old_text": "30 days.\n", "new_text": "45 days.\nKeys stay.\n", "comment": "As agreed"}
    lease.agent.call("edit_file", path="a.docx", **edit)

    assert [(each.author, each.text) for each in Document(lease.path).comments] == [("Ada", "As agreed")]
    content = members(save_as([("a.docx", lease.path.read_bytes(), ["a.odt"])])["a.odt"])["content.xml"]
    changes = etree.fromstring(content).find(".//{*}tracked-changes")
    assert "".join(changes.find(".//{*}deletion/{*}p").itertext()) == "30"
    assert {each.text for each in changes.iter("{*}creator")} == {"Ada"}
    text = re.sub(r"<office:annotation .*?</office:annotation>", "", content.decode(), flags=re.DOTALL)
    inserted = re.findall(r"<text:change-start (.*?<text:change-end )", text, flags=re.DOTALL)
    assert "".join(re.findall(r">([^<]+)<", "".join(inserted))) == "45Keys stay.", text[-1500:]
