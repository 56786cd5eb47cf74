"""What the history says, what Take back shows and does, versions, a session's work, and checkpoints."""

import re
import shutil
import subprocess

import pytest
from sqlalchemy import update

from carrel.db.schema import changes, workspaces
from carrel.history.outside_changes import reconcile
from carrel.history.pruner import prune
from carrel.workspaces.access import owners_workspace
from tests.documents.samples import docx, paragraph, run
from tests.support.api import snapshot
from tests.support.needs import missing
from tests.web.visitor import field, form_of, link, links, rows, words


def history(me, case, **query):
    return me.get(f"{case.url}/history", **query)


def take_back(me, address):
    """Read the question, and say yes."""
    return me.does(address, "take-back", **form_of(me.get(address), "take-back"))


def notice_outside(store, agent):
    reconcile(owners_workspace(store, agent.session["workspace_id"]))


def checkpoint(agent, name):
    return agent.api.ok("POST", f"{agent.workspace}/checkpoints", {"name": name})["id"]


def word_file(*lines):
    return docx("".join(paragraph(run(line)) for line in lines))


def test_a_change_with_the_long_id_that_follows_a_restored_backup_is_taken_back(me, case, store):
    with store.db.write() as connection:
        connection.execute(update(workspaces).values(last_change=1_800_000_000_000_000))
    case.agent.write("a.txt", "a")
    assert "a.txt" in words(me.get(f"{case.url}/change", id=1_800_000_000_000_001))
    take_back(me, f"{case.url}/take-back?change=1800000000000001")
    assert not (case.agent.root / "a.txt").exists()


def test_a_copy_a_replacing_move_and_a_removed_folder_are_called_what_they_are(me, case):
    case.agent.write("a.txt", "a")
    case.agent.call("copy_file", source="a.txt", destination="b.txt")
    case.agent.write("c.txt", "c")
    case.agent.call("move_file", source="c.txt", destination="b.txt", overwrite=True)
    case.agent.call("create_directory", path="made")
    take_back(me, link(history(me, case), "/take-back"))
    removed, made, moved, _, copied, _ = rows(history(me, case))
    assert removed.startswith("deleted made/ by owner")
    assert made.startswith("added made/")
    assert moved.startswith("moved b.txt from c.txt , replacing the file that was there")
    assert copied.startswith("copied b.txt from a.txt by Research for owner")


def test_a_checkpoints_restore_is_one_entry(me, case):
    address = f"{case.url}/checkpoint?id={checkpoint(case.agent, 'Safe')}"
    for name in "abc":
        case.agent.write(f"{name}.txt", name)
    before = snapshot(case.root)
    me.does(address, "restore", **form_of(me.get(address), "restore"))
    listed = history(me, case)
    assert len(rows(listed)) == 4
    assert rows(listed)[0].startswith("restored The checkpoint “ Safe ” by owner")
    take_back(me, link(listed, "/take-back"))
    assert snapshot(case.root) == before


def test_a_git_commit_is_one_entry_and_all_its_changes_can_be_read(me, case, store):
    if not shutil.which("git"):
        missing("git is not installed")
    for number in range(25):
        case.agent.write(f"drafts/{number}.txt", str(number))
    git = ["git", "-C", case.root, "-c", "user.name=A", "-c", "user.email=a@example.test"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        subprocess.run([*git, *command], check=True)
    notice_outside(store, case.agent)
    listed = history(me, case)
    assert len(rows(listed)) == 26
    total = re.match(r"\w+ (\d+) changes in \.git/ by another program", rows(listed)[0])[1]
    assert len(rows(me.get(link(listed, "/entry")))) == min(int(total), 100) > 25


def test_a_batch_is_taken_back_whole_or_one_file_of_it(me, case):
    writes = [{"action": "write", "path": f"drafts/{name}.txt", "content": name} for name in "abc"]
    change_id = case.agent.call("change_files", changes=writes)["change_id"]
    [row] = rows(listed := history(me, case))
    assert row.startswith("added 3 changes in drafts/")
    assert "Take back all 3" in row
    take_back(me, link(me.get(f"{case.url}/change", id=change_id), "/take-back"))
    assert sorted(path.name for path in case.root.glob("drafts/*.txt")) == ["b.txt", "c.txt"]
    take_back(me, link(listed, "/take-back"))
    assert not any(case.root.glob("drafts/*.txt"))


def test_in_a_lone_session_the_agent_is_told_from_the_person(me, owner):
    agent = owner.session(external_id="ticket-7")
    base = f"/sessions/{agent.id}"
    agent.write("agent.txt", "a")
    me.upload(base, "person.txt", b"b")
    person, by_agent = rows(me.get(f"{base}/history"))
    assert "person.txt by owner" in person
    assert "agent.txt by the session ticket-7 for owner" in by_agent
    assert all("Untitled" not in me.reads(address) for address in ("/", "/sessions", base))


def test_take_back_is_not_offered_where_it_would_do_nothing(me, case, store):
    case.agent.write("a.txt", "one")
    case.agent.write("a.txt", "two")
    take_back(me, link(history(me, case), "/take-back"))
    assert "Nothing to take back" in rows(history(me, case))[1]
    for text in ("unseen until it is there", "replaced"):
        (case.root / "outside.txt").write_text(text)
        notice_outside(store, case.agent)
    newest = rows(history(me, case))[0]
    assert "What it replaced is not kept" in newest
    assert "Take back" not in newest


def test_take_back_shows_the_words_that_it_would_change_and_changes_nothing_yet(me, case):
    case.agent.write("a.txt", "same\nnine days late\n")
    case.agent.write("a.txt", "same\neleven days late\n")
    change = me.get(link(history(me, case), "/change"))
    assert re.findall("<mark>(.*?)</mark>", change.text) == ["nine", "eleven"]
    question = me.get(link(change, "/take-back"))
    assert re.findall("<mark>(.*?)</mark>", question.text) == ["eleven", "nine"]
    assert case.agent.read("a.txt") == "same\neleven days late\n"
    assert "Taken back: a.txt" in words(take_back(me, str(question.url)))
    assert case.agent.read("a.txt") == "same\nnine days late\n"


def test_later_work_in_the_way_is_named_before_it_is_replaced(me, case, owner):
    case.agent.write("a.txt", "one")
    case.agent.write("a.txt", "two")
    address = link(history(me, case), "/take-back")
    owner.session(case_id=case.id, name="Drafting").write("a.txt", "three")
    assert "Later work is in the way" in me.reads(address)
    assert "a.txt by Drafting for owner" in me.reads(address)
    unforced = me.post(address, "take-back", seal=field(me.get(address), "seal"))
    assert (unforced.status_code, case.agent.read("a.txt")) == (409, "three")
    take_back(me, address)
    assert case.agent.read("a.txt") == "one"


@pytest.mark.parametrize("seen", [["one", "two"], ["one", "two", "three"]], ids=["clean", "in the way"])
def test_work_that_came_after_the_question_is_not_replaced(me, case, seen):
    for text in seen:
        case.agent.write("a.txt", text)
    address = f"{case.url}/take-back?change=2"
    form = form_of(me.get(address), "take-back")
    case.agent.write("a.txt", "unseen")
    refused = me.post(address, "take-back", **form)
    assert "The files have changed since you looked" in words(refused)
    assert case.agent.read("a.txt") == "unseen"


@pytest.mark.parametrize("screen", ["change?id", "entry?id", "take-back?change"])
@pytest.mark.parametrize("value", ["abc", "", "-1", "1.0", "2"])
def test_an_id_that_is_no_changes_shows_no_other(me, case, screen, value):
    case.agent.write("a.txt", "a")
    assert me.get(f"{case.url}/{screen}={value}").status_code == 404


def test_versions_follow_a_rename_and_are_viewed_downloaded_and_restored(me, case):
    case.agent.write("draft.txt", "first words")
    case.agent.write("draft.txt", "second words")
    case.agent.call("move_file", source="draft.txt", destination="final/brief.txt")
    versions = history(me, case, path="final/brief.txt")
    assert ["As it is now" in row for row in rows(versions)] == [True, True, False]
    viewed = me.get(address := link(versions, "/version"))
    assert "first words" in words(viewed)
    assert me.get(link(viewed, "/download")).content == b"first words"
    assert case.agent.read("final/brief.txt") == "second words"
    me.does(address, "restore", **form_of(viewed, "restore"))
    assert (case.agent.read("final/brief.txt"), (case.root / "draft.txt").exists()) == ("first words", False)


def test_the_version_from_before_the_first_change_is_there_too(me, case):
    original = (case.root / "README.md").read_bytes()
    case.agent.write("README.md", "replaced")
    viewed = me.get(link(history(me, case, path="README.md"), "/version"))
    assert me.get(link(viewed, "/download")).content == original


@pytest.mark.parametrize("deleted", [False, True])
def test_a_version_does_not_replace_what_was_written_since_it_was_opened(me, case, deleted):
    version = case.agent.write("a.txt", "one")["version"]
    case.agent.write("a.txt", "two")
    if deleted:
        case.agent.call("delete_file", path="a.txt")
    form = form_of(me.get(address := f"{case.url}/version?path=a.txt&version={version}"), "restore")
    case.agent.write("a.txt", "unseen")
    refused = me.post(address, "restore", **form)
    assert (refused.is_client_error, case.agent.read("a.txt")) == (True, "unseen")
    assert "Look at" in words(refused)  # and not the hint that a program gets
    me.does(address, "restore", **form_of(refused, "restore"))
    assert case.agent.read("a.txt") == "one"


def test_word_files_are_compared_by_their_text(me, case):
    for days in ("nine", "eleven"):
        case.agent.raw("PUT", "brief.docx", content=word_file("Brief", f"It was {days} days late."))
    change = me.get(link(history(me, case), "/change"))
    assert re.findall("<mark>(.*?)</mark>", change.text) == ["nine", "eleven"]
    assert "It was nine days late." in me.reads(link(change, "/version"))


def test_a_sessions_work_since_a_checkpoint_is_shown_and_taken_back(me, case, owner):
    lines = [f"line {number}\n" for number in range(20)]
    case.agent.write("shared.txt", "".join(lines))
    since, other = checkpoint(case.agent, "Start"), owner.session(case_id=case.id)
    case.agent.call("edit_file", path="shared.txt", old_text="line 2\n", new_text="mine\n")
    case.agent.write("new.txt", "new")
    case.agent.call("move_file", source="README.md", destination="final/README.md")
    other.call("edit_file", path="shared.txt", old_text="line 18\n", new_text="theirs\n")
    other.write("other.txt", "other")
    work = me.get(f"/sessions/{case.agent.id}/work", since=since)
    shown = words(work)
    assert all(part in shown for part in ("3 paths", "added new.txt", "moved final/README.md from README.md"))
    assert "+ mine" in shown
    assert "theirs" not in shown
    assert "other.txt" not in shown
    everything, moved, new, _ = (each for each in links(work) if "/take-back" in each)
    take_back(me, new)
    assert ((case.root / "new.txt").exists(), "mine" in case.agent.read("shared.txt")) == (False, True)
    take_back(me, moved)
    assert (case.root / "README.md").exists()
    assert "Nothing of this session’s work since then still stands" in words(take_back(me, everything))
    assert case.agent.read("shared.txt") == "".join(lines).replace("line 18", "theirs")
    assert case.agent.read("other.txt") == "other"


def test_a_file_that_a_session_deleted_comes_back_alone_in_its_renamed_folder(me, case, owner):
    other = owner.session(case_id=case.id)
    for name in "abc":
        other.write(f"one/{name}.txt", name)
    for name in "ab":
        case.agent.call("delete_file", path=f"one/{name}.txt")
    other.call("move_file", source="one", destination="two")
    take_back(
        me, next(each for each in links(me.get(f"/sessions/{case.agent.id}/work")) if "back?path" in each)
    )
    assert snapshot(case.root / "two") == {"a.txt": b"a", "c.txt": b"c"}


def test_a_files_versions_open_though_a_file_has_taken_its_folders_name(me, case):
    case.agent.write("one/a.txt", "first words")
    case.agent.call("delete_file", path="one", recursive=True)
    case.agent.write("one", "a file")
    assert "first words" in me.reads(link(history(me, case, path="one/a.txt"), "/version"))


def test_a_checkpoint_shows_its_differences_and_restores_only_those_that_were_seen(me, agent):
    base = f"/sessions/{agent.id}"
    agent.write("a.txt", "before")
    address = link(me.does(f"{base}/checkpoints", "create", name="Safe"), "/checkpoint")
    agent.write("a.txt", "after")
    opened = me.get(address)
    assert all(part in words(opened) for part in ("changed a.txt", "− before", "+ after"))
    agent.write("b.txt", "unseen")
    refused = me.post(address, "restore", **form_of(opened, "restore"))
    assert ("added b.txt" in words(refused), agent.read("b.txt")) == (True, "unseen")
    assert "Before restoring Safe" in words(me.does(address, "restore", **form_of(refused, "restore")))
    assert (agent.read("a.txt"), (agent.root / "b.txt").exists()) == ("before", False)


def test_the_names_of_undo_checkpoints_do_not_grow(me, agent):
    checkpoint(agent, "Safe")
    agent.write("a.txt", "a")
    listed = me.get(f"/sessions/{agent.id}/checkpoints")
    for _ in range(3):
        listed = me.does(link(listed, "/checkpoint"), "restore")
    assert [row.count("Before") for row in rows(listed)] == [1, 1, 1, 0]


@pytest.mark.parametrize("with_messages", [True, False])
def test_a_fork_has_the_files_and_messages_of_its_checkpoint(me, case, owner, with_messages):
    def say(content):
        owner.ok("POST", f"{case.agent.url}/messages", {"role": "user", "content": content})

    case.agent.write("a.txt", "then")
    say("said before")
    address = f"{case.url}/checkpoint?id={checkpoint(case.agent, 'Safe')}"
    case.agent.write("a.txt", "later")
    say("said after")
    fork = me.does(address, "fork", name="Other way", session=case.agent.id * with_messages).url.path
    assert me.get(f"{fork}/download", path="a.txt").content == b"then"
    said = [message["content"] for message in owner.ok("GET", f"/v1{fork}/messages")["items"]]
    assert said == ["said before"] * with_messages
    assert case.agent.read("a.txt") == "later"


def test_a_fork_takes_no_messages_from_another_workspace(me, case, agent):
    address = f"{case.url}/checkpoint?id={checkpoint(case.agent, 'Safe')}"
    assert me.post(address, "fork", session=agent.id).status_code == 404


class TestADeletedSessionsName:
    NAME = "Quince v. Medlar"

    @pytest.fixture
    def gone(self, case, owner, user):
        member = user("member")
        owner.ok("PUT", f"/v1/cases/{case.id}/members/member")
        agent = member.session(case_id=case.id, name=self.NAME)
        agent.write("a.txt", "kept")
        member.ok("DELETE", agent.url)

    def is_stored(self, store):
        with store.db.read() as connection:
            return bool(connection.exec_driver_sql("SELECT count(*) FROM deleted_sessions").scalar())

    def test_stays_in_the_history_even_when_its_user_is_removed(self, me, case, gone, user):
        assert f"by {self.NAME} (deleted) for member" in words(history(me, case))
        user("admin").ok("DELETE", "/v1/users/member")
        assert f"by {self.NAME} (deleted) for member" in words(history(me, case))

    def test_is_erased_with_its_user(self, me, case, gone, user, store):
        user("admin").ok("DELETE", "/v1/users/member", params={"erase": True})
        assert "by a deleted session for member" in words(history(me, case))
        assert not self.is_stored(store)

    def test_is_erased_with_its_case(self, me, case, gone, store):
        me.does(f"{case.url}/settings", "delete")
        assert self.is_stored(store)
        me.does("/trash", "purge", id=case.id)
        assert not self.is_stored(store)

    def test_goes_with_the_last_of_its_changes(self, case, gone, store):
        with store.db.write() as connection:
            connection.execute(update(changes).values(at=1))
        prune(owners_workspace(store, case.agent.session["workspace_id"]))
        assert not self.is_stored(store)

    def test_is_not_kept_if_it_changed_nothing(self, case, owner, store):
        owner.ok("DELETE", case.agent.url)
        assert not self.is_stored(store)
