"""`carrel doctor` finds each fault, mends it when asked, and deletes no user's file."""

import json
import os
import shutil

import pytest
from sqlalchemy import select, update

from carrel import disk
from carrel.db.schema import workspaces
from carrel.maintenance import doctor
from carrel.maintenance.doctor import run_doctor
from carrel.workspaces import transfers
from carrel.workspaces.access import owners_workspace
from carrel.workspaces.trash import list_trash, restore
from tests.support.api import snapshot


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(doctor, "_MAKING_SECONDS", 0)


def files_of(store):
    return [snapshot(part) for part in (store.data.workspaces, store.data.trash, store.data.history)]


def mend(store):
    """The kinds of fault that are found. Looking changes nothing, and one fix leaves nothing to find."""
    before, found = files_of(store), run_doctor(store)
    assert files_of(store) == before
    assert not found["ok"]
    assert run_doctor(store, fix=True)["ok"]
    assert run_doctor(store)["findings"] == []
    return {finding["kind"] for finding in found["findings"]}


def test_ordinary_use_leaves_nothing_to_find(store, owner):
    agent = owner.session(case_id=owner.case()["id"])
    agent.write("Notes/plan.md", "A plan")
    for _ in range(2):
        agent.raw("PUT", "scan.bin", content=os.urandom(300_000))
    agent.call("copy_file", source="Notes", destination="drafts/notes")
    agent.call("delete_file", path="research")
    owner.ok("POST", f"{agent.workspace}/checkpoints", {})
    owner.ok("DELETE", owner.session().url)
    owner.session()
    assert run_doctor(store) == {"ok": True, "workspaces": 3, "findings": [], "warnings": []}


def test_leftovers_go_wherever_they_lie_and_lookalikes_stay(store, agent, tmp_path):
    agent.write("deep/er/a.txt", "kept")
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / disk.temporary_name()).write_text("not Carrel's to delete")
    (agent.root / "link").symlink_to(outside)
    (agent.root / ".carrel-tmp-my-own.txt").write_text("a user's")
    run_doctor(store, fix=True)
    before, untouched = files_of(store), snapshot(outside)
    for folder in (agent.root, agent.root / "deep/er", store.data.uploads, store.data.root):
        (folder / disk.temporary_name()).write_text("half")
    for folder in (agent.root, store.data.workspaces, store.data.trash):
        (half := folder / disk.temporary_name()).mkdir()
        (half / "link").symlink_to(outside)
    (agent.root / disk.temporary_name()).symlink_to(outside)
    assert len(run_doctor(store)["findings"]) == 8
    assert mend(store) == {"leftover"}
    assert (files_of(store), snapshot(outside)) == (before, untouched)


def test_an_upload_under_way_is_no_leftover(store, agent):
    workspace = owners_workspace(store, agent.session["workspace_id"])
    with transfers.begin_put(workspace, "slow.txt", None) as draft:
        draft.write(b"first half, ")
        os.utime(draft.draft.fd, (1, 1))
        assert run_doctor(store, fix=True)["findings"] == []
        draft.write(b"second half")
        transfers.finish_put(workspace, "slow.txt", draft)
    assert agent.read("slow.txt") == "first half, second half"


def test_wrong_counts_are_corrected(store, agent):
    agent.write("a.txt", "12345")
    with store.db.write() as connection:
        connection.execute(update(workspaces).values(bytes_used=999, files_used=0))
    assert mend(store) == {"wrong_count"}
    with store.db.read() as connection:
        assert connection.execute(select(workspaces.c.bytes_used, workspaces.c.files_used)).one() == (5, 1)


def test_a_change_that_history_missed_is_recorded(store, agent):
    agent.write("a.txt", "old")
    (agent.root / "a.txt").write_text("new")
    os.mkfifo(agent.root / "pipe")
    assert mend(store) == {"unrecorded_changes", "wrong_count"}
    assert agent.call("file_history", path="a.txt")["changes"][0]["action"] == "outside"


def test_a_note_gets_its_header_in_its_own_encoding_and_history_keeps_it_as_it_was(store, agent):
    saved = "# Résumé\r\nText\r\n".encode("utf-16")
    agent.raw("PUT", "Notes/windows.md", content=saved)
    others = {"Notes/binary.md": b"\0\1\2\3" * 9, "Notes/a.txt": b"plain", "top.md": b"# Not a note"}
    others["Notes/bom.md"] = "\ufeff_Description: Has one_\n\nText".encode()
    for path, content in others.items():
        agent.raw("PUT", path, content=content)
    assert mend(store) == {"note_without_header"}
    note = agent.root / "Notes/windows.md"
    assert note.read_bytes().decode("utf-16") == "_Description: Résumé_\r\n\r\n# Résumé\r\nText\r\n"
    assert {path: (agent.root / path).read_bytes() for path in others} == others
    agent.call("restore_file", path="Notes/windows.md")
    assert note.read_bytes() == saved


def test_a_missing_notes_folder_is_made(store, agent):
    (agent.root / "Notes").rmdir()
    assert "missing_folder" in mend(store)
    assert (agent.root / "Notes").is_dir()


def test_a_missing_workspace_is_reported_and_never_remade(store, agent):
    shutil.rmtree(agent.root)
    report = run_doctor(store, fix=True)
    assert not report["ok"]
    assert [(each["kind"], each["path"]) for each in report["findings"]] == [
        ("missing_folder", str(agent.root))
    ]
    assert not agent.root.exists()


def test_an_unowned_folder_becomes_a_case_where_it_lies(store, user):
    for home in (store.data.workspaces, store.data.trash):
        (home / f"stray-{home.name}/Notes").mkdir(parents=True)
        (home / f"stray-{home.name}/only-copy.txt").write_text("precious")
    (store.data.workspaces / "stray-workspaces/Notes/bare.md").write_text("No header")
    assert mend(store) == {"unowned_folder"}
    (case,) = user("admin").ok("GET", "/v1/cases")["items"]
    assert case["workspace_path"] == str(store.data.workspaces / "stray-workspaces")
    assert user("admin").session(case_id=case["id"]).read("only-copy.txt") == "precious"
    assert [item["name"] for item in list_trash(store)] == ["Recovered: stray-trash"]
    assert (store.data.trash / "stray-trash/only-copy.txt").read_text() == "precious"


def test_a_delete_that_was_cut_off_is_finished(store, agent):
    agent.write("a.txt", "kept")
    agent.api.ok("DELETE", agent.url)
    (store.data.trash / agent.root.name).rename(agent.root)
    assert mend(store) == {"unfinished_delete"}
    restore(store, agent.id)
    assert agent.read("a.txt") == "kept"


def test_a_kept_version_whose_file_is_gone_can_be_kept_anew(store, agent):
    large = os.urandom(300_000)
    for content in (large, b"small"):
        agent.raw("PUT", "a.bin", content=content)
    shutil.rmtree(store.data.history / agent.session["workspace_id"])
    assert mend(store) == {"missing_version"}
    for content in (large, b"small"):
        agent.raw("PUT", "a.bin", content=content)
    agent.call("restore_file", path="a.bin")
    assert (agent.root / "a.bin").read_bytes() == large


@pytest.mark.settings(lock_seconds=0.05)
def test_a_workspace_that_cannot_be_checked_does_not_stop_the_others(store, owner):
    busy, other = owner.session(), owner.session()
    other.raw("PUT", "Notes/a.md", content=b"bare")
    with store.lock(busy.session["workspace_id"]):
        report = run_doctor(store, fix=True)
    found = {(finding["kind"], finding["fixed"]) for finding in report["findings"]}
    assert (report["ok"], found) == (False, {("unreadable", False), ("note_without_header", True)})


def test_the_command_exits_1_until_the_fault_is_fixed(carrel, agent):
    agent.raw("PUT", "Notes/a.md", content=b"bare")
    found = carrel("doctor")
    assert found.returncode == 1
    assert f"note_without_header: {agent.root}/Notes/a.md" in found.stdout
    fixed = carrel("doctor", "--fix", "--json")
    assert fixed.returncode == 0
    assert [finding["fixed"] for finding in json.loads(fixed.stdout)["findings"]] == [True]


def test_the_leftover_of_a_very_deep_tree_is_deleted(store, agent):
    folder = os.open(agent.root, os.O_RDONLY)
    for name in [".carrel-tmp-0123456789abcdef", *["d"] * 1200]:
        os.mkdir(name, dir_fd=folder)
        outer, folder = folder, os.open(name, os.O_RDONLY, dir_fd=folder)
        os.close(outer)
    os.close(folder)
    assert [(each["kind"], each["fixed"]) for each in run_doctor(store, fix=True)["findings"]] == [
        ("leftover", True)
    ]
    assert os.listdir(agent.root) == ["Notes"]
