"""No call sends a model more than CARREL_MAX_MODEL_CHARS, in any form, and its cursors leave nothing out."""

import json
import re

import pytest

from carrel import search
from carrel.files import list_entries
from carrel.tools.registry import TOOLS
from tests.mcp.wires import Posts

LIMIT = 30_000
DEEP = "/".join(["契約" * 40] * 12)
TEXTS = {
    "controls.txt": ("word " + '\x1b\x07"\\' * 30 + "\n") * 300,
    "chinese.txt": ("word " + "租赁合同" * 100 + "\n") * 100,
    "short.txt": "\n" * 3000 + "word\n" * 600,
    "one-line.txt": "word 😀 " * 6000,
}


def cursor_in(text):
    found = re.search(r'repeat the call with cursor="([^"]+)"', text)
    return found and found[1]


class Model:
    """Calls by one interface, and holds each answer to the limit, however a client may serialise it."""

    def __init__(self, agent, interface, limit=LIMIT):
        self._agent, self._door, self._limit = agent, interface, limit

    def call(self, tool, /, **arguments):
        if self._door == "text/plain":
            text, structure = self._agent.post(tool, {"Accept": "text/plain"}, **arguments).text, None
        else:
            result = Posts(self._agent, f"?text_only={self._door == 'text only'}").call(tool, **arguments)
            text, structure = result["content"][0]["text"], result.get("structuredContent")
        assert len(json.dumps(text, ensure_ascii=False).encode()) <= self._limit, tool
        assert len(json.dumps(structure)) <= self._limit, tool
        return text, structure

    def pages(self, tool, /, **arguments):
        cursor = None
        while True:
            text, structure = self.call(tool, **arguments, cursor=cursor)
            yield structure
            cursor = cursor_in(text)
            assert cursor == structure["next_cursor"]
            if cursor is None:
                return


@pytest.fixture
def nasty(agent):
    (agent.root / DEEP).mkdir(parents=True)
    for name, text in TEXTS.items():
        (agent.root / name).write_text(text)
    for number in range(25):
        (agent.root / DEEP / f"{number}\x01.txt").write_text("word\n")
    for number in range(400):
        (agent.root / f"z{number}").touch()
    return agent


@pytest.mark.parametrize("interface", ["text/plain", "text only", "structured"])
def test_no_default_call_of_any_tool_is_past_the_limit(nasty, interface):
    many = [{"action": "write", "path": f"{DEEP}/new{number}", "content": ""} for number in range(25)]
    calls = [
        ("list_files", {}, None),
        ("list_files", {"path": DEEP}, None),
        *(("read_file", {"path": name}, None) for name in TEXTS),
        *(("search_files", {"pattern": "word", "path": path}, None) for path in (*TEXTS, DEEP)),
        (
            "edit_file",
            {"path": "chinese.txt", "old_text": TEXTS["chinese.txt"], "new_text": "\x1b" * 9000},
            None,
        ),
        ("compare_files", {"path": "one-line.txt", "other": "chinese.txt"}, None),
        ("find_passages", {"query": "word"}, None),
        ("find_passages", {"query": "租赁合同"}, None),
        ("write_file", {"path": "Notes/a.md", "content": "", "description": "租" * 20_000}, None),
        ("change_files", {"changes": many}, None),
        ("create_directory", {"path": f"{DEEP}/d"}, None),
        ("move_file", {"source": f"{DEEP}/d", "destination": f"{DEEP}/e"}, None),
        ("copy_file", {"source": DEEP, "destination": f"{DEEP}2"}, None),
        ("delete_file", {"path": DEEP, "recursive": True}, None),
        ("run_script", {"code": "print('租' * 90_000)"}, None),
        ("run_script", {"code": "print('租' * 90_000)\n1 / 0"}, "script_failed"),
        ("file_history", {}, None),
        ("restore_file", {"path": DEEP}, None),
        ("edit_file", {"path": "one-line.txt", "old_text": "word 😀 " * 6001, "new_text": ""}, "no_match"),
        ("read_file", {"path": "\x01" * 50_000}, "invalid_path"),
        ("租" * 5000, {}, "unknown_tool"),
    ]
    assert {tool for tool, *_ in calls} >= set(TOOLS), "Give each tool a call in the list above."
    for tool, arguments, code in calls:
        text, _ = Model(nasty, interface).call(tool, **arguments)
        assert text.startswith(f"Error {code}: " if code else "")
        assert text.startswith("Error") == bool(code), text


def test_the_cursors_of_shortened_pages_leave_nothing_out(nasty):
    model = Model(nasty, "structured")
    for name, text in TEXTS.items():
        assert "".join(page["content"] for page in model.pages("read_file", path=name)) == text
    listed = [entry for page in model.pages("list_files", recursive=True) for entry in page["entries"]]
    assert len({entry["path"] for entry in listed}) == len(listed) == len(list(nasty.root.rglob("*")))
    found = model.pages("search_files", pattern="word", path="short.txt", limit=1000)
    assert [match["line"] for page in found for match in page["matches"]] == list(range(3001, 3601))


def test_a_models_page_is_nearly_full_and_a_programs_keeps_its_size(agent):
    agent.write("a.txt", ("Plain words. " * 6 + "\n") * 2000)
    assert len(Model(agent, "text/plain").call("read_file", path="a.txt")[0]) > 0.85 * LIMIT
    assert len(agent.read("a.txt")) > 99_000


@pytest.mark.settings(max_model_chars=2000)
def test_a_change_with_a_long_answer_is_made_once_and_the_answer_says_that_it_is_cut(agent):
    changes = [{"action": "write", "path": "log", "content": "x", "mode": "append"}] * 40
    text, structure = Model(agent, "structured", 2000).call("change_files", changes=changes)
    assert agent.read("log") == "x" * 40
    assert structure["shortened"]
    assert "too long" in text.splitlines()[-1]
    assert f"change_id={structure['change_id']}" in text


@pytest.mark.settings(max_model_chars=2000)
def test_what_cannot_fit_at_all_is_refused_with_a_way_out(agent):
    agent.write("a.txt", ("some words of context\n" * 100 + "needle\n") * 2)
    model = Model(agent, "structured", 2000)
    assert model.call("search_files", pattern="needle", context=100)[1]["code"] == "too_large"


@pytest.mark.parametrize("width", [40, 250, 2000])
def test_a_search_with_a_full_page_runs_once(agent, monkeypatch, width):
    agent.write("documents/minutes.txt", ("word".ljust(width, "s") + "\n") * 200)
    runs, collector = [], search.Collector
    monkeypatch.setattr(search, "Collector", lambda *given: runs.append(1) or collector(*given))
    assert Model(agent, "structured").call("search_files", pattern="word")[1]["truncated"]
    assert len(runs) == 1


@pytest.mark.parametrize("interface", ["text only", "structured"])
def test_each_page_of_a_long_listing_is_listed_once(agent, monkeypatch, interface):
    names = [f"minutes-of-the-meeting-{number:04}.txt" for number in range(1000)]
    (agent.root / "many").mkdir()
    for name in names:
        (agent.root / "many" / name).touch()
    runs = []
    monkeypatch.setattr(list_entries, "check_pattern_size", lambda *given: runs.append(1))

    pages = [Model(agent, interface).call("list_files", path="many")[0]]
    while cursor := cursor_in(pages[-1]):
        pages.append(Model(agent, interface).call("list_files", path="many", cursor=cursor)[0])

    assert re.findall(r"many/(\S+)", "\n".join(pages)) == names
    assert len(runs) == len(pages) > 1
