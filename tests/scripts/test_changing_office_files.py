"""What must survive when rows are written back to a workbook, or text is added to a Word file."""

import io
import shutil

import docx
import openpyxl
import pytest
from openpyxl.drawing.image import Image as Picture
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.worksheet.datavalidation import DataValidation
from PIL import Image

from tests.documents.libreoffice import save_as
from tests.operations.test_editing_word import members
from tests.scripts.test_office_tasks import (
    SCORES,
    output_of,
    rewriting,
    save_report,
    save_workbook,
    saved_sheet,
    text_of,
)
from tests.support.needs import missing

COSTS = [["Item", "Cost"], ["a", 1], ["b", 20], ["c", 300], ["Total", "=SUM(B$2:B4)"]]


@pytest.mark.parametrize(
    ("rows", "formula", "total"),
    [
        ("rows[1:]", "=SUM(B$2:B3)", 320),
        ("rows[:2] + rows[3:]", "=SUM(B$2:B3)", 21),
        ("[['d', 4000]] + rows", "=SUM(B$2:B5)", 4321),
        ("rows[:3] + [['d', 4000]] + rows[3:]", "=SUM(B$2:B5)", 4321),
        ("rows + [['Note', 4000]]", "=SUM(B$2:B4)", 321),
    ],
)
def test_a_total_grows_and_shrinks_with_its_rows(agent, rows, formula, total):
    save_workbook(agent, COSTS)
    output_of(agent, rewriting(f"[head] + {rows}"))
    assert dict(saved_sheet(agent).values)["Total"] == formula
    assert output_of(agent, "dict(read_table('a.xlsx'))['Total']") == str(total)


def test_a_total_takes_in_a_spare_row_that_is_filled(agent):
    save_workbook(agent, [*COSTS[:-1], [], COSTS[-1]])
    output_of(
        agent,
        "rows = read_table('a.xlsx', all_rows=True)\nrows[4] = ['d', 4000]\nwrite_table('a.xlsx', rows)",
    )
    assert saved_sheet(agent, data_only=True)["B6"].value == 4321


def test_a_total_keeps_its_spare_rows_and_does_not_take_in_a_subtotal(agent):
    save_workbook(agent, [*COSTS[:-1], [], ["Total", "=SUM(B2:B5)"]])
    output_of(agent, "rows = read_table('a.xlsx', all_rows=True)\ndel rows[1]\nwrite_table('a.xlsx', rows)")
    assert saved_sheet(agent)["B5"].value == "=SUM(B2:B4)"
    code = rewriting("[head] + rows[:-1] + [['Subtotal', 320]] + rows[-1:]")
    save_workbook(agent, [*COSTS[:-1], ["Total", "=SUM(B2:B4)"]])
    assert "formula in Sheet!B5" in agent.refused("run_script", code=code)["detail"]


def test_the_same_rows_and_no_rows_are_each_remarked_on(agent):
    save_workbook(agent, SCORES)
    assert "changed nothing" in agent.call("run_script", code=rewriting("[head] + rows"))["remarks"][-1]
    assert "emptied" in agent.call("run_script", code="write_table('a.xlsx', [])")["remarks"][0]
    assert not any(map(any, saved_sheet(agent).values))


def test_an_appended_paragraph_is_read_only_once(agent):
    save_report(agent)
    agent.call("write_file", path="a.docx", content="The tenant pays the rent in May.", mode="append")
    text = text_of(agent, "a.docx")
    assert text.count("rent in May") == 1
    assert "[inserted: The tenant pays …]" in text


def add_picture(sheet):
    data = io.BytesIO()
    Image.new("RGB", (2, 2)).save(data, "png")
    sheet.add_image(Picture(data), "C2")


def add_choices(sheet):
    sheet.parent["Other"].add_data_validation(DataValidation("list", "Sheet!$A$2:$A$4", sqref="B1"))


def add_highlight(sheet):
    sheet.conditional_formatting.add("A2:A4", FormulaRule(["$B2>70"], font=Font(bold=True)))


@pytest.mark.parametrize(
    ("prepare", "rows", "named"),
    [
        (add_picture, "[head] + sorted(rows)", "picture on C2"),
        (add_choices, "[head, ['Bo', 1, 'Rum']] + rows", "reads A2:A4"),
        (add_highlight, "[[a, c, b] for a, b, c in [head] + rows]", "reads B2"),
    ],
)
def test_cells_are_not_moved_from_under_a_picture_or_a_rule(agent, prepare, rows, named):
    save_workbook(agent, SCORES, prepare)
    assert named in agent.refused("run_script", code=rewriting(rows))["detail"]


def test_rows_are_sorted_under_rules_that_stay_right(agent):
    save_workbook(agent, SCORES, lambda sheet: (add_choices(sheet), add_highlight(sheet)))
    output_of(agent, rewriting("[head] + sorted(rows)"))
    assert saved_sheet(agent)["A2"].value == "Alice"


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        ("Item,Rate\nb,12%\na,5%", "| a | 5% |\n| b | 12% |"),
        ("Agreed in May.\n\n| Item | Count |\n|---|---|\n| b | 1 |\n| a | 2 |", "Agreed in May."),
    ],
)
def test_sorting_a_made_workbook_keeps_its_title_and_units(agent, content, kept):
    agent.call("write_file", path="a.xlsx", content=content)
    output_of(agent, rewriting("[head] + sorted(rows)"))
    assert kept in text_of(agent, "a.xlsx")


def test_a_script_says_whether_the_day_comes_first(agent):
    agent.write("a.csv", "Date,Amount\n03/04/2025,1\n")
    assert "day_first=True" in str(agent.call("run_script", code="read_table('a.csv')")["remarks"])
    for day_first, day in ((True, "2025-04-03"), (False, "2025-03-04")):
        result = agent.call("run_script", code=f"print(read_table('a.csv', day_first={day_first})[1][0])")
        assert (result["output"], result.get("remarks")) == (day + "\n", None)
    agent.write("a.csv", "Date,Amount\n04/25/2025,1\n")
    assert "does not fit" in str(
        agent.call("run_script", code="read_table('a.csv', day_first=True)")["remarks"]
    )


@pytest.mark.parametrize("new", ["The end.\nSteps\n1. One\n2. Two", "The end. Or not", "The end.\nA. B"])
def test_new_text_is_not_given_the_space_or_the_format_of_hidden_text(agent, new):
    document = docx.Document()
    paragraph = document.add_paragraph()
    shown = paragraph.add_run("The end.")
    shown.bold = shown.italic = True
    paragraph.add_run(" Secret").font.hidden = True
    document.save(agent.root / "a.docx")
    agent.call("edit_file", path="a.docx", old_text="The end.", new_text=new, track_changes=False)
    paragraphs = docx.Document(agent.root / "a.docx").paragraphs
    assert (
        "\n".join("".join(run.text for run in each.runs if not run.font.hidden) for each in paragraphs) == new
    )


def test_appended_text_gets_no_number_that_its_model_has_switched_off(agent):
    document = docx.Document()
    paragraph = document.add_paragraph("Not a clause.", "List Number")
    paragraph._p.pPr.get_or_add_numPr().get_or_add_numId().val = 0
    document.save(agent.root / "a.docx")
    agent.call("write_file", path="a.docx", content="Nor this.", mode="append")
    assert "\nNor this." in text_of(agent, "a.docx")


@pytest.mark.slow
def test_libreoffice_opens_rewritten_appended_and_converted_files(agent):
    if not shutil.which("soffice"):
        missing("LibreOffice")
    save_workbook(agent, [["Costs"], [], *COSTS[:-1], ["Total", "=SUM(B4:B6)"]])
    output_of(agent, rewriting("[head + ['Paid'], ['d', 4000, True]] + rows[1:]"))
    agent.call("copy_file", source="a.xlsx", destination="a.csv")
    save_report(agent)
    addition = "## More\n\n3. Three\n   - inner\n\n| Cost | Due |\n|--:|---|\n| 12 | May |"
    agent.call("write_file", path="a.docx", content=addition, mode="append")
    targets = {"a.xlsx": "b.ods", "a.csv": "c.xlsx", "a.docx": "d.odt"}
    saved = save_as([(name, (agent.root / name).read_bytes(), [target]) for name, target in targets.items()])

    sheet = members(saved["b.ods"])["content.xml"].decode()
    assert 'table:formula="of:=SUM([.B4:.B6])" office:value-type="float" office:value="4320"' in sheet
    rows = [row[:2] for row in openpyxl.load_workbook(io.BytesIO(saved["c.xlsx"])).active.values]
    assert rows[2:] == [("Item", "Cost"), ("d", 4000), ("b", 20), ("c", 300), ("Total", 4320)]
    text = members(saved["d.odt"])["content.xml"].decode()
    assert "<text:insertion>" in text
    (agent.root / "d.odt").write_bytes(saved["d.odt"])
    assert all(words in text_of(agent, "d.odt") for words in ("More", "3. Three", "inner", "| 12", "May"))
