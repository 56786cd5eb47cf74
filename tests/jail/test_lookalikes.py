import os

import pytest

from tests.support.files import listed

PAIRS = [
    ("Tenant\u2019s reply.txt", "Tenant's reply.txt"),
    ("O'Brien.txt", "O\u2019Brien.txt"),
    ("\u201cDraft\u201d.txt", '"Draft".txt'),
    ("2023\u20132024.txt", "2023-2024.txt"),
    ("Ku\u0308ndigung.txt", "K\u00fcndigung.txt"),
    ("\u200ereport.txt", "report.txt"),
]


def names(agent, folder="."):
    return sorted(set(os.listdir(agent.root / folder)) - {"Notes"})


@pytest.mark.parametrize(("on_disk", "typed"), PAIRS)
def test_an_append_finds_the_file_and_the_folder_that_look_the_same(agent, on_disk, typed):
    (agent.root / on_disk).mkdir()
    (agent.root / on_disk / on_disk).write_text("one\n")
    assert agent.write(f"{typed}/{typed}", "two\n", mode="append")["path"] == f"{on_disk}/{on_disk}"
    assert (names(agent), names(agent, on_disk)) == ([on_disk], [on_disk])
    assert (agent.root / on_disk / on_disk).read_text() == "one\ntwo\n"


@pytest.mark.parametrize(("on_disk", "typed"), PAIRS)
def test_a_glob_finds_what_looks_the_same(jail, put, on_disk, typed):
    put(f"{on_disk}/{on_disk}")
    for pattern in (f"{typed}/*", f"*/{typed[:-3]}*", f"{on_disk}/{on_disk}"):
        assert listed(jail, pattern=pattern) == [f"{on_disk}/{on_disk}"]


def test_the_exact_name_wins_and_a_third_spelling_is_refused(agent):
    twins = ["a\u2018s", "a\u2019s"]
    for name in twins:
        (agent.root / name).write_text(name)
    agent.write("other", "x")
    assert [agent.read(name) for name in twins] == twins
    for tool, code, arguments in [
        ("read_file", "not_found", {"path": "a's"}),
        ("write_file", "invalid_path", {"path": "a's", "content": "x", "mode": "append"}),
        ("create_directory", "invalid_path", {"path": "a's"}),
        ("move_file", "invalid_path", {"source": "other", "destination": "a's"}),
        ("copy_file", "invalid_path", {"source": "other", "destination": "a's"}),
    ]:
        problem = agent.refused(tool, **arguments)
        assert (problem["code"], problem["similar_paths"]) == (code, twins)
    assert agent.refused("write_file", path="a's/b", content="x")["similar_paths"] == [
        f"{name}/b" for name in twins
    ]


def test_a_move_or_copy_does_not_make_a_twin_of_another_file(agent):
    agent.write("it\u2019s.txt", "kept")
    agent.write("other.txt", "other")
    for tool in ("move_file", "copy_file"):
        assert agent.refused(tool, source="other.txt", destination="it's.txt")["code"] == "already_exists"


@pytest.mark.parametrize("inside", ["", "/a.txt"])
def test_one_spelling_can_be_renamed_to_the_other_and_that_taken_back(agent, inside):
    agent.write(f"it\u2019s{inside}", "one")
    agent.call("move_file", source="it\u2019s", destination="it's")
    assert (names(agent), agent.read(f"it's{inside}")) == (["it's"], "one")
    agent.call("restore_file", path="it's")
    assert names(agent) == ["it\u2019s"]


@pytest.mark.parametrize(("stored", "asked"), [("O’B.txt", "O'B.txt"), ("a–b.txt", "a-b.txt")])
def test_a_deleted_file_is_restored_by_its_plain_spelling(agent, stored, asked):
    agent.write(stored, "x")
    agent.call("delete_file", path=asked)
    assert agent.call("restore_file", path=asked)["path"] == stored
