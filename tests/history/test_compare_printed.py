"""Holding a Word draft against its PDF."""

import re

import pytest

from carrel.tools.compare_tool import COMPARE_FILES
from carrel.tools.registry import TOOLS
from carrel.workspaces.access import owners_workspace

ROWS = "".join(f"| Flat {number} | {number},200.00 |\n" for number in range(1, 60))
DRAFT = (
    "The rent is due monthly. It is 900 in all.\n\n- No pets.\n  - No fish.\n\n"
    f"| Unit | Rent |\n|---|--:|\n{ROWS}\nInterest is owed.[^1]\n\n[^1]: At four per cent.\n"
)


@pytest.mark.slow
def test_notes_bullets_page_numbers_and_a_repeated_header_row_are_no_differences(agent, store):
    workspace = owners_workspace(store, agent.session["workspace_id"])
    for path, content in {"a.docx": DRAFT, "a.pdf": DRAFT, "b.pdf": DRAFT.replace("900", "950")}.items():
        TOOLS["write_file"].call(workspace, {"path": path, "content": content})

    def diff(other):
        return COMPARE_FILES.call(workspace, {"path": "a.docx", "other": other})["diff"]

    assert diff("a.pdf") == ""
    assert re.fullmatch(r"Changed line 1, page 1: It is \[-900-\]\{\+950\+\} in all\.\n", diff("b.pdf"))
