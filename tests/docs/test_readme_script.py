"""The script on the README's first screen does what the page says."""

import re
from pathlib import Path

import docx
import openpyxl

README = Path(__file__).parents[2] / "README.md"


def test_the_readmes_script_finds_the_strays_and_one_undo_takes_back_both_files(agent):
    [code] = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)
    agent.write("bank.csv", "Reference;Amount\nA-1;1.200,50\nA-2;80,00\nA-3;19,99\n")
    ledger = openpyxl.Workbook()
    ledger.active.append(["Reference", "Amount"])
    ledger.active.append(["A-2", 80])
    ledger.save(agent.root / "ledger.xlsx")

    result = agent.call("run_script", code=code)

    strays = openpyxl.load_workbook(agent.root / "strays.xlsx").active
    assert list(strays.values) == [("Reference", "Amount"), ("A-1", 1200.5), ("A-3", 19.99)]
    letter = [paragraph.text for paragraph in docx.Document(agent.root / "letter.docx").paragraphs]
    assert letter == ["Your account", "We found 2 payments that were never booked."]
    agent.call("restore_file", path=".", change_id=result["change_id"])
    assert sorted(path.name for path in agent.root.glob("*.*")) == ["bank.csv", "ledger.xlsx"]
