"""The ways in which models go about everyday office tasks: appending, rearranging rows, converting, reading mail."""

import email
import email.policy
import io
from email.message import EmailMessage

import docx
import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from PIL import Image

from carrel.tools.read_tool import READ_FILE

SCORES = [["Name", "Score", "Town"], ["Liam", 74, "Ayr"], ["Ivy", 64, "Ely"], ["Alice", 78, "Rye"]]


def output_of(agent, code):
    return agent.call("run_script", code=code)["output"]


def text_of(agent, path):
    return agent.call("read_file", path=path)["content"]


def save_workbook(agent, rows, prepare=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.create_sheet("Other")["A1"] = "kept"
    prepare(book.active)
    book.save(agent.root / "a.xlsx")


def saved_sheet(agent, **options):
    book = openpyxl.load_workbook(agent.root / "a.xlsx", **options)
    assert book["Other"]["A1"].value == "kept"
    return book.active


def rewriting(expression):
    return f"head, *rows = read_table('a.xlsx')\nwrite_table('a.xlsx', {expression})"


def save_report(agent):
    document = docx.Document()
    document.add_heading("Report", 1)
    for text in ("First", "Second"):
        document.add_paragraph(text, "List Number")
    paragraph = document.add_paragraph("The end.")
    paragraph.add_run(" Secret").font.hidden = True
    document.save(agent.root / "a.docx")


def test_an_append_to_a_persons_word_file_is_tracked_and_keeps_the_typed_numbers(agent):
    save_report(agent)
    addition = (
        "## More\n\nSome **bold** text.\n\n1. One\n2. Two\n   - inner\n\n| a | b |\n|---|---|\n| 1 | 2 |"
    )
    result = agent.call("write_file", path="a.docx", content=addition, mode="append")
    assert "tracked" in result["warnings"][0]
    output_of(agent, "with open('a.docx', 'a') as file:\n    file.write('Last ')\n    file.write('words.')")
    text = text_of(agent, "a.docx")
    for expected in (
        "2. Second",
        "Some bold text.",
        "\n1. One",
        "\n2. Two",
        "- inner",
        "\n| 1 [Change",
        "Last words.",
    ):
        assert expected in text
    paragraphs = docx.Document(agent.root / "a.docx").paragraphs
    assert paragraphs[4].style.name == "Heading 2"
    assert "".join(each.text for each in paragraphs[4:]) == ""  # this library leaves out what is tracked


def test_an_append_to_a_made_word_file_is_not_tracked_and_has_its_own_footnotes(agent):
    agent.call("write_file", path="a.docx", content="# Title\n\nOld.[^1]\n\n[^1]: Old note.")
    agent.call("write_file", path="a.docx", content="New.[^1]\n\n[^1]: New note.", mode="append")
    read = agent.call("read_file", path="a.docx")
    assert read["has_source"]
    assert "New.[Footnote 2]" in read["content"]
    assert "[Footnote 2] New note." in read["content"]


def test_an_edit_that_adds_another_list_shows_its_typed_numbers(agent):
    save_report(agent)
    new = "Secret\nSteps\n1. One\n2. Two"
    agent.call("edit_file", path="a.docx", old_text="Secret", new_text=new, track_changes=False)
    assert "Steps\n1. One\n2. Two" in text_of(agent, "a.docx")


def test_a_paragraph_that_is_added_after_marked_text_goes_behind_the_mark(agent):
    save_report(agent)
    agent.call("edit_file", path="a.docx", old_text="Secret", new_text="Secret\nMore", track_changes=False)
    assert "[Hidden: Secret]\nMore" in text_of(agent, "a.docx")


@pytest.mark.parametrize(
    ("expression", "expected", "bold"),
    [
        ("[head] + sorted(rows)", [SCORES[0], SCORES[3], SCORES[2], SCORES[1]], "B2"),
        ("[head] + rows[1:]", [SCORES[0], *SCORES[2:]], "B3"),
        ("[head, ['Bo', 1, 'Rum']] + rows", [SCORES[0], ["Bo", 1, "Rum"], *SCORES[1:]], "B5"),
        ("[[b, a] for a, b, _ in [head] + rows]", [[b, a] for a, b, _ in SCORES], "A4"),
    ],
)
def test_rows_and_columns_take_their_formatting_along_under_a_title(agent, expression, expected, bold):
    def prepare(sheet):
        sheet["B6"].font = Font(bold=True)
        sheet.column_dimensions["B"].width = 33

    save_workbook(agent, [["Results"], [], *SCORES], prepare)
    assert output_of(agent, rewriting(expression)) == ""
    sheet = saved_sheet(agent)
    filled = [[value for value in row if value is not None] for row in sheet.values]
    assert [row for row in filled if row] == [["Results"], *expected]
    in_bold = [cell.coordinate for row in sheet.rows for cell in row if cell.font.b]
    assert in_bold == [f"{bold[0]}{int(bold[1]) + 2}"]
    assert sheet.column_dimensions[bold[0]].width == 33


def test_formulas_go_with_their_rows_and_are_never_lost_silently(agent):
    rows = [["Item", "Count", "Twice"], ["b", 2, "=B2*2"], ["a", 5, "=B3*2"], ["Total", "=SUM(B2:B3)"]]
    save_workbook(agent, rows)
    output_of(agent, rewriting("[head] + sorted(rows[:-1]) + rows[-1:]"))
    assert list(saved_sheet(agent).values)[1:] == [
        ("a", 5, "=B2*2"),
        ("b", 2, "=B3*2"),
        ("Total", "=SUM(B2:B3)", None),
    ]
    assert saved_sheet(agent, data_only=True)["C2"].value == 10
    for expression, cell in (("[head, rows[2]] + rows[:2]", "B4"), ("[head, ['a', 5, 11]] + rows[1:]", "C2")):
        assert f"formula in Sheet!{cell}" in agent.refused("run_script", code=rewriting(expression))["detail"]
    output_of(agent, rewriting("[head, rows[1], ['Total', formula('SUM(B2:B2)')]]"))
    assert [row[1] for row in saved_sheet(agent, data_only=True).values][:3] == ["Count", 2, 2]


def add_chart(sheet):
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 2, 2, 4))
    sheet.add_chart(chart)


@pytest.mark.parametrize(
    ("prepare", "named"),
    [
        (add_chart, "a chart"),
        (lambda sheet: sheet.merge_cells("B3:C3"), "merged cells B3:C3"),
        (lambda sheet: sheet.parent["Other"].cell(2, 1, "=Sheet!B3"), "Other!A2"),
    ],
)
def test_rows_are_not_moved_from_under_what_refers_to_them(agent, prepare, named):
    save_workbook(agent, SCORES, prepare)
    assert named in agent.refused("run_script", code=rewriting("[head] + rows[1:]"))["detail"]


def test_the_same_values_change_nothing_and_unrelated_rows_are_refused(agent):
    save_workbook(agent, SCORES)
    code = rewriting("[head] + rows") + "\nset_cells('a.xlsx', {'A2': 'Liam', 'B2': 74.0})"
    assert agent.call("run_script", code=code)["changes"] == []
    problem = agent.refused("run_script", code="write_table('a.xlsx', [['x'], [1]])")
    assert "none of the headings" in problem["detail"]


def test_numbers_get_the_formats_that_are_named(agent):
    save_workbook(agent, SCORES)
    output_of(agent, "set_cells('a.xlsx', {'B2': 0.125, 'B3': 1.0}, formats={'B2': '0.0%'})")
    sheet = saved_sheet(agent)
    assert (sheet["B2"].number_format, repr(sheet["B3"].value)) == ("0.0%", "1")
    output_of(agent, "write_table('b.xlsx', [['Share'], [0.5]], formats={'A': '0%'})")
    assert "| 50% |" in text_of(agent, "b.xlsx")
    problem = agent.refused("run_script", code="write_table('c.xlsx', [[1]], formats={'A': 'percent'})")
    assert "no number format" in problem["detail"]


def test_a_model_is_told_the_rows_own_numbers(agent):
    save_workbook(agent, [[], ["a"], [], ["b"], [], [], [], ["c"]])
    lines = READ_FILE.render(agent.call("read_file", path="a.xlsx")).split("\n")
    assert lines[lines.index("[Line 3 is row 2]") + 1] == "     3\t| a |"
    assert lines[lines.index("[Line 7 is row 8]") + 1] == "     7\t| c |"
    assert sum("Sheet 1" in line for line in lines) == 1


def test_a_copy_converts_word_files_pages_pictures_and_workbooks(agent):
    save_report(agent)
    agent.call("write_file", path="a.docx", content="| Cost | Due |\n|---|---|\n| 12 | May |", mode="append")
    assert "Not kept" in agent.call("copy_file", source="a.docx", destination="a.pdf")["warnings"][0]
    text = text_of(agent, "a.pdf")
    assert all(words in text for words in ("Report", "2. Second", "The end.", "May"))
    assert "Secret" not in text

    agent.call("write_file", path="two.pdf", content="One\n\n\\newpage\n\nTwo")
    assert "page 1 of 2" in agent.call("copy_file", source="two.pdf", destination="1.png")["warnings"][0]
    agent.call("copy_file", source="two.pdf/2.jpg", destination="2.jpg")
    agent.call("copy_file", source="1.png", destination="1.jpg")
    pictures = [
        Image.open(io.BytesIO((agent.root / name).read_bytes())) for name in ("1.png", "1.jpg", "2.jpg")
    ]
    assert [picture.format for picture in pictures] == ["PNG", "JPEG", "JPEG"]
    assert pictures[1].tobytes() != pictures[2].tobytes()
    assert "no page 3" in agent.refused("copy_file", source="two.pdf/3.jpg", destination="3.jpg")["detail"]

    save_workbook(agent, SCORES[:2])
    agent.call("copy_file", source="a.xlsx", destination="a.csv")
    assert (agent.root / "a.csv").read_text() == "Name,Score,Town\nLiam,74,Ayr\n"


def test_a_script_reads_mail_as_python_does(agent, capsys):
    message = EmailMessage()
    message["From"] = '"Müller, Jo" <jo@example.com>'
    message["To"] = 'a@example.com, "B, C" <b@example.com>'
    message["Subject"] = "Grüße " * 20 + "end"
    message["Date"] = "Tue, 02 Jan 2024 09:30:00 -0330"
    message.set_content("Größe = 5\n", charset="iso-8859-1", cte="quoted-printable")
    message.add_alternative("<p>Größe</p>", subtype="html", cte="base64")
    message.add_attachment(b"\0\1", maintype="application", subtype="pdf", filename="Maß.pdf")
    (agent.root / "a.eml").write_bytes(message.as_bytes(policy=email.policy.SMTP))
    code = """
import email, email.utils
from email import policy
from email.utils import parsedate_to_datetime, getaddresses
with open(PATH, "rb") as file:
    m = email.message_from_binary_file(file, policy=policy.default)
print(m["subject"], m["Cc"], email.utils.parseaddr(m["from"]), getaddresses(m.get_all("to")))
print(parsedate_to_datetime(m["date"]).isoformat(), [part.get_content_type() for part in m.walk()])
print(m.get_body(("plain",)).get_content(), m.get_body().get_content())
print([(part.get_filename(), part.get_content()) for part in m.iter_attachments()])
print(email.message_from_string("To: x\\n\\nHi").get_payload())
"""
    exec(code, {"PATH": agent.root / "a.eml"})
    assert output_of(agent, code.replace("PATH", "'a.eml'")) == capsys.readouterr().out
