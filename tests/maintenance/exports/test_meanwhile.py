"""What others do and see in the middle of an import or an export, and an import that is sent twice."""

import random

import pytest

from carrel.accounts.removal import holdings_of
from carrel.accounts.users import get_user
from carrel.cases.directory import find_labels
from carrel.db.paged_lists import Paging
from carrel.history.pruner import prune
from carrel.maintenance.backups.create_backup import take_backup
from carrel.maintenance.backups.restore_backup import restore_backup
from carrel.maintenance.cleanup import clean_up
from carrel.maintenance.doctor import run_doctor
from carrel.maintenance.exports import staged_rows
from carrel.maintenance.exports.read_rows import WorkspaceRows
from carrel.maintenance.user_erasure import erase_user
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces import new_workspace, trash
from carrel.workspaces.access import owners_workspace
from tests.support.api import Agent
from tests.support.exports import all_that_is_stored, counterpart, export, imported, try_import
from tests.support.history import checkpoint


@pytest.fixture
def in_case(owner):
    agent = owner.session(case_id=owner.case(external_id="matter")["id"], external_id="chat")
    owner.ok("POST", f"{agent.url}/messages", {"role": "user", "content": "x"})
    agent.write("a.txt", "first")
    agent.write("a.txt", "second")
    return agent


@pytest.fixture
def once_before(monkeypatch):
    """Have `action` run before the next call of a function."""

    def arrange(holder, name, action):
        original = getattr(holder, name)

        def act_first(*arguments):
            monkeypatch.setattr(holder, name, original)
            action()
            return original(*arguments)

        monkeypatch.setattr(holder, name, act_first)

    return arrange


def test_others_write_between_an_imports_rows_and_see_nothing_of_it(in_case, user, store, monkeypatch):
    data = export(in_case)
    other = user("other")
    commit_rows = staged_rows.StagedRows.insert
    turns = []

    def take_a_turn():
        in_case.write("meanwhile.txt", str(len(turns)))
        turns.append([other.ok("GET", f"/v1/{listed}")["items"] for listed in ("cases", "sessions", "trash")])

    class TakingTurns:
        is_sqlite = False

        def write(self):
            take_a_turn()
            return store.db.write()

    def insert(rows, db):
        commit_rows(rows, TakingTurns())
        assert find_labels(store, Paging(), "case", reader=None)["total"] == 1
        assert holdings_of(store, get_user(store, "other")).in_trash == 0
        clean_up(store)
        report = run_doctor(store, fix=True)
        assert (report["workspaces"], report["findings"]) == (1, [])
        other.session(external_id="chat")

    monkeypatch.setattr(staged_rows.StagedRows, "insert", insert)
    twin = counterpart(other, imported(other, data), in_case.id)
    assert len(turns) > 3
    assert all(seen == [[], [], []] for seen in turns)
    assert twin.read("a.txt") == "second"
    assert (twin.session["name"], twin.session["external_id"]) == ("chat", None)


@pytest.mark.parametrize("erase", [False, True])
def test_an_import_whose_user_goes_meanwhile_leaves_nothing(in_case, user, store, once_before, erase):
    data = export(in_case)
    admin = user("admin")
    _, *folders = all_that_is_stored(store)

    def remove():
        if erase:
            erase_user(store, "other", by=None)
        else:
            admin.ok("DELETE", "/v1/users/other")

    once_before(new_workspace, "move_into_place", remove)
    assert try_import(user("other"), data).status_code == 404
    rows, *folders_now = all_that_is_stored(store)
    assert folders_now == folders
    assert (rows["workspaces"], rows["messages"]) == (1, 1)


@pytest.mark.slow
def test_a_backup_in_the_middle_of_an_import_restores_without_it(
    in_case, owner, store, once_before, tmp_path
):
    once_before(new_workspace, "move_into_place", lambda: take_backup(store, tmp_path / "backup"))
    imported(owner, export(in_case))
    target = Settings(data_dir=tmp_path / "restored", database_url=None)
    manifest = restore_backup(target, tmp_path / "backup")
    assert (manifest["workspaces"], manifest["failed"]) == (1, [])
    with Store(target) as restored:
        clean_up(restored)
        rows, *_ = all_that_is_stored(restored)
    assert (rows["workspaces"], rows["cases"], rows["messages"]) == (1, 1, 1)


def test_a_repeated_import_makes_no_second_copy(in_case, owner, once_before):
    data = export(in_case)
    answers = []

    def send(body=data):
        answers.append(owner.request("POST", "/v1/imports", content=body, headers={"Idempotency-Key": "k"}))

    once_before(new_workspace, "move_into_place", send)  # one repeat overtakes the first request
    send()
    send()
    assert [answer.status_code for answer in answers] == [201] * 3
    assert answers[0].json() == answers[1].json() == answers[2].json()
    assert ["Idempotent-Replayed" in answer.headers for answer in answers] == [False, True, True]
    in_case.write("b.txt", "another export")
    send(export(in_case))
    assert answers[-1].json()["argument"] == "Idempotency-Key"
    assert owner.ok("GET", "/v1/cases")["total"] == 2


@pytest.fixture
def with_packs(agent):
    agent.raw("PUT", "a.bin", content=random.Random(2).randbytes(400_000))
    checkpoint(agent)
    agent.write("a.bin", "replaced")
    return agent


def test_an_export_that_pruning_overtakes_lists_no_checkpoint_without_its_content(
    with_packs, owner, store, once_before
):
    workspace = owners_workspace(store, with_packs.session["workspace_id"])
    once_before(WorkspaceRows, "copy_contents", lambda: prune(workspace, keep=0))
    answer = imported(owner, export(with_packs))
    assert answer["notes"] == []
    assert owner.ok("GET", f"{Agent(owner, answer).workspace}/checkpoints")["items"] == []


@pytest.mark.parametrize("erase", [False, True])
def test_what_is_deleted_during_its_export_is_not_given_out(with_packs, owner, store, once_before, erase):
    def delete():
        owner.ok("DELETE", with_packs.url)
        if erase:
            trash.purge_unscrubbed(store, with_packs.id)

    once_before(WorkspaceRows, "copy_contents", delete)
    assert owner.request("GET", f"{with_packs.workspace}/export").status_code == 404
