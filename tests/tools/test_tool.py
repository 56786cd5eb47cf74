"""The two examples at the top of `tools/tool.py`, which a new tool is copied from, work as printed."""

import textwrap

import pytest

from carrel.change.plan import Plan
from carrel.jail import Jail
from carrel.operations.write import write_file
from carrel.results.changes import WriteResult
from carrel.tools import tool
from carrel.tools.arguments import Arguments, Path
from carrel.tools.name_escapes import escape
from carrel.tools.registry import TOOLS


@pytest.fixture(autouse=True)
def _examples_are_registered(monkeypatch):
    code = "\n".join(line for line in tool.__doc__.splitlines() if line.startswith("    "))
    names = {
        **vars(tool),
        "Arguments": Arguments,
        "Jail": Jail,
        "Path": Path,
        "Plan": Plan,
        "SizeResult": dict,
        "WriteResult": WriteResult,
        "escape": escape,
        "write_file": write_file,
    }
    exec(textwrap.dedent(code), names)
    for example in (names["FILE_SIZE"], names["CLEAR_FILE"]):
        monkeypatch.setitem(TOOLS, example.name, example)


def test_the_reading_example_answers_a_program_and_a_model(agent):
    agent.write("a.txt", "text")
    assert agent.post("file_size", path="a.txt").json() == {"path": "a.txt", "size": 4}
    assert agent.post("file_size", {"Accept": "text/plain"}, path="a.txt").text == "4 bytes."
    assert agent.post("file_size", path="b.txt").json()["code"] == "not_found"


def test_the_changing_example_can_be_taken_back(agent):
    agent.write("a.txt", "text")
    assert agent.post("clear_file", {"Accept": "text/plain"}, path="a.txt").text == "Emptied a.txt."
    assert agent.read("a.txt") == ""
    agent.post("restore_file", path="a.txt")
    assert agent.read("a.txt") == "text"
