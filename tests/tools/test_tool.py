"""The two examples at the top of `tools/tool.py`, which a new tool is copied from, work as printed."""

import textwrap

import pytest

from carrel.operations import save
from carrel.tools import tool
from carrel.tools.registry import TOOLS


@pytest.fixture(autouse=True)
def _examples_are_registered(monkeypatch):
    code = "\n".join(line for line in tool.__doc__.splitlines() if line.startswith("    "))
    names = {"SizeResult": dict}
    exec(textwrap.dedent(code), names)
    for example in (names["FILE_SIZE"], names["EXPAND_TABS"]):
        monkeypatch.setitem(TOOLS, example.name, example)


def test_the_reading_example_answers_a_program_and_a_model(agent):
    agent.write("a.txt", "text")
    assert agent.post("file_size", path="a.txt").json() == {"path": "a.txt", "size": 4}
    assert agent.post("file_size", {"Accept": "text/plain"}, path="a.txt").text == "4 bytes."
    assert agent.post("file_size", path="b.txt").json()["code"] == "not_found"


def test_the_changing_example_can_be_taken_back(agent):
    agent.write("a.txt", "a\tb")
    answer = agent.post("expand_tabs", {"Accept": "text/plain"}, path="a.txt")
    assert answer.text == "Expanded the tabs of a.txt."
    assert agent.read("a.txt") == "a   b"
    agent.post("restore_file", path="a.txt")
    assert agent.read("a.txt") == "a\tb"


def test_the_changing_example_does_not_overwrite_what_another_program_saves_meanwhile(agent, monkeypatch):
    agent.write("a.txt", "a\tb")
    put_bytes = save.put_bytes

    def after_another_program_saved(*arguments):
        (agent.root / "a.txt").write_text("theirs")
        return put_bytes(*arguments)

    monkeypatch.setattr(save, "put_bytes", after_another_program_saved)
    assert agent.post("expand_tabs", path="a.txt").json()["code"] == "version_conflict"
    assert agent.read("a.txt") == "theirs"
