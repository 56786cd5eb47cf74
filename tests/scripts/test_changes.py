"""A script's writes are one change, which it sees itself, and which gives way to what others did meanwhile."""

import io
import zipfile

import pytest

from carrel.scripts import run
from tests.support.api import snapshot


def output_of(agent, code):
    return agent.call("run_script", code=code)["output"]


@pytest.fixture
def meanwhile(monkeypatch):
    """Has something happen after the next script's last line, and before its change is made."""

    def arrange(action):
        original = run._flush_at_end

        def flush_and_act(open_files):
            monkeypatch.setattr(run, "_flush_at_end", original)
            original(open_files)
            action()

        monkeypatch.setattr(run, "_flush_at_end", flush_and_act)

    return arrange


def test_one_undo_takes_back_all_and_a_dry_run_or_a_failure_changes_nothing(agent):
    agent.write("a.txt", "a")
    agent.write("old/b.txt", "b")
    before = snapshot(agent.root)
    code = "print('hi')\nopen('new/c.txt', 'w').write('c')\nedit_file('a.txt', 'a', 'A')\n_ = move_file('old', 'kept')"
    problem = agent.refused("run_script", code=code + "\n1 / 0")
    assert (problem["line"], problem["output"]) == (5, "hi\n")
    dry = agent.call("run_script", code=code, dry_run=True)
    assert (dry["change_id"], snapshot(agent.root)) == (None, before)
    made = agent.call("run_script", code=code)
    expected = {"a.txt": "changed", "kept/b.txt": "added", "new/c.txt": "added", "old/b.txt": "deleted"}
    assert {change["path"]: change["change"] for change in made["changes"]} == expected
    assert dry["changes"] == made["changes"]
    agent.call("restore_file", path=".", change_id=made["change_id"])
    assert snapshot(agent.root) == before


def test_the_tools_see_a_scripts_own_writes_as_they_will_be(agent):
    for name in ("stays", "edited", "gone", "dir/moved", "log"):
        agent.write(f"{name}.txt", f"rent {name}\n")
    looks = """
print([(e["path"], e["size"], e.get("description")) for e in list_files(recursive=True)["entries"]])
print(search_files("rent")["matches"], search_files("rent", "there", output="files")["files"])
print(search_files("rent", limit=2)["matches"], list_files("new.txt")["entries"][0]["size"])
print(read_file("log.txt")["content"], read_text("there/moved.txt"), compare_files("stays.txt", "new.txt")["diff"])
"""
    changes = """
open("new.txt", "w").write("rent new\\n")
open("log.txt", "a").write("rent more\\n")
write_file("Notes/n.md", "rent", description="About rent")
change_files([{"action": "edit", "path": "edited.txt", "old_text": "rent", "new_text": "fee"}])
delete_file("gone.txt")
move_file("dir", "there")
"""
    within = output_of(agent, changes + looks)
    assert within == output_of(agent, looks)
    assert "rent more" in within


def test_results_are_whole(agent):
    (agent.root / "long.txt").write_text("a line of some length\n" * 12_000)
    code = "len(search_files('line')['matches']), read_file('long.txt')['content'].count('\\n')"
    assert output_of(agent, code) == "(12000, 12000)"


def test_a_version_is_restored_and_passages_name_what_they_miss(agent):
    version = agent.write("a.txt", "The first rent")["version"]
    agent.write("a.txt", "The second rent")
    code = f"restore_file('a.txt', {version!r})\nfind_passages('rent')['passages']"
    result = agent.call("run_script", code=code)
    assert (result["output"], agent.read("a.txt")) == ("[]", "The first rent")
    assert result["remarks"][0].startswith("a.txt: ")


def test_documents_tables_and_parts(agent):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("in/a.csv", "n;fee\n007;1,5\n")
    (agent.root / "a.zip").write_bytes(packed.getvalue())
    code = """
import os
print(os.listdir("a.zip"), os.path.isfile("a.zip/in/a.csv"), len(open("a.zip/in/a.csv").read()))
rows = read_table("a.zip/in/a.csv")
write_table("fees.xlsx", rows + [["=sum", formula("B2*2")]])
set_cells("fees.xlsx", {"B2": 4})
print(read_table("fees.xlsx"))
with open("letter.docx", "w") as file:
    file.write("# Notice\\n\\n")
    file.write("Pay soon.")
edit_file("letter.docx", "soon", "now", track_changes=False)
print("Pay now." in read_text("letter.docx"))
"""
    assert output_of(agent, code) == "['in'] True 14\n[['n', 'fee'], ['007', 4], ['=sum', 8]]\nTrue\n"
    assert zipfile.is_zipfile(agent.root / "letter.docx")
    for broken in ("open('b.docx', 'wb').write(b'text')", "open('b.pptx', 'w')", "open('b.xls', 'a')"):
        assert agent.refused("run_script", code=broken)["cause"] == "binary_file"


def test_a_guess_reaches_the_model_unasked(agent):
    (agent.root / "old.txt").write_bytes("Die Kündigung für Müller ist gültig.".encode("cp1252"))
    for code in ("text = read_text('old.txt')", "open('old.txt').read()\n1 / 0"):
        assert (
            "old.txt: The encoding is a guess"
            in agent.post("run_script", {"Accept": "text/plain"}, code=code).text
        )


@pytest.mark.parametrize(
    "code",
    [
        "write_file('d/a.txt', read_text('d/a.txt') + 'x')",
        "text = open('d/a.txt').read()\nopen('d/a.txt', 'a').write(text)",
        "read_file('d/a.txt')\nmove_file('d/a.txt', 'b.txt')",
        "search_files('old')\ndelete_file('d', recursive=True)",
        "edit_file('d/a.txt', 'old', 'new')",
        "copy_file('d', 'e')",
    ],
)
def test_a_script_is_refused_if_what_it_read_and_replaces_has_changed(agent, meanwhile, code):
    agent.write("d/a.txt", "old")
    meanwhile(lambda: agent.write("d/a.txt", "odd"))  # which also shows that the script holds no lock
    assert agent.post("run_script", code=code).json()["code"] == "version_conflict"
    assert snapshot(agent.root) == {"Notes": None, "d": None, "d/a.txt": b"odd"}


@pytest.mark.parametrize("code", ["delete_file('d', recursive=True)", "write_file('d/new.txt', 'mine')"])
def test_a_file_that_came_meanwhile_is_not_lost(agent, meanwhile, code):
    agent.write("d/a.txt", "old")
    meanwhile(lambda: agent.write("d/new.txt", "theirs"))
    assert agent.post("run_script", code=code).status_code == 409
    assert agent.read("d/new.txt") == "theirs"


def test_an_append_goes_behind_anothers_and_a_file_only_read_may_change(agent, meanwhile):
    agent.write("log", "1\n")
    agent.write("source", "3\n")
    meanwhile(lambda: (agent.write("log", "2\n", mode="append"), agent.write("source", "other")))
    made = agent.call("run_script", code="open('log', 'a').write(read_text('source'))")
    assert agent.read("log") == "1\n2\n3\n"
    agent.call("restore_file", path=".", change_id=made["change_id"])
    assert agent.read("log") == "1\n2\n"


def test_a_token_that_is_revoked_meanwhile_changes_nothing(agent, meanwhile):
    token = agent.api.ok("POST", f"{agent.url}/tokens")
    meanwhile(lambda: agent.api.ok("DELETE", f"{agent.url}/tokens/{token['id']}"))
    answer = agent.api.http.post(
        f"{agent.url}/tools/run_script",
        json={"code": "write_file('a', 'a')"},
        headers={"Authorization": f"Bearer {token['token']}"},
    )
    assert answer.status_code in (401, 404)
    assert not (agent.root / "a").exists()


@pytest.mark.settings(max_workspace_bytes=100)
def test_the_quota_holds_also_against_what_came_meanwhile(agent, meanwhile):
    assert agent.refused("run_script", code="open('a', 'w').write('x' * 101)")["cause"] == "quota_exceeded"
    meanwhile(lambda: agent.write("b", "x" * 60))
    assert agent.post("run_script", code="write_file('a', 'x' * 60)").json()["code"] == "quota_exceeded"


def test_a_batch_that_fails_half_way_cannot_be_caught(agent):
    code = """
try:
    change_files([{"action": "mkdir", "path": "half"}, {"action": "delete", "path": "none"}])
except BaseException:
    pass
"""
    assert agent.refused("run_script", code=code)["cause"] == "not_found"


def test_a_read_only_token_runs_scripts_that_only_read(agent):
    agent.write("a.txt", "text")
    reader = agent.with_token(read_only=True)
    assert output_of(reader, "read_text('a.txt')") == "text"
    for code in ("open('a.txt', 'w')", "delete_file('a.txt')", "import os\nos.mkdir('d')"):
        assert reader.refused("run_script", code=code)["cause"] == "read_only"
    offered = {tool["name"]: tool for tool in reader.api.ok("GET", "/v1/tools")["tools"]}
    assert offered["run_script"]["annotations"]["readOnlyHint"]


def test_a_repeat_with_the_same_key_gets_the_first_answer(agent):
    key = {"Idempotency-Key": "one"}
    first, again = (agent.post("run_script", key, code="open('log', 'a').write('x')") for _ in range(2))
    assert (again.json(), again.headers["Idempotent-Replayed"]) == (first.json(), "true")
    assert agent.read("log") == "x"
    assert agent.post("run_script", key, code="1").json()["code"] == "invalid_argument"


@pytest.mark.settings(scripts=False)
def test_the_setting_removes_the_tool_everywhere(agent):
    problem = agent.refused("run_script", code="1")
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    texts = [
        problem["hint"],
        agent.api.request("GET", "/v1/tools?format=openai").text,
        agent.api.request("GET", "/openapi.json").text,
        agent.api.request("POST", f"{agent.url}/mcp", json=listing).text,
    ]
    assert problem["code"] == "unknown_tool"
    assert all("read_file" in text and "run_script" not in text for text in texts)
