"""Restoring after renames, a session's work after others have acted, scripts in the history, and comparing files."""

import io
import re
import zipfile

import pytest

from tests.support.api import snapshot
from tests.web.test_history import checkpoint, history, take_back, word_file
from tests.web.visitor import form_of, link, links, words

LINES = "".join(f"line {number}\n" for number in range(20))


def move(agent, source, destination, **options):
    agent.call("move_file", source=source, destination=destination, **options)


def swap(agent, first, second):
    move(agent, first, "aside")
    move(agent, second, first)
    move(agent, "aside", second)


def last_change(me, case):
    return link(history(me, case), "/change")


def work(me, case):
    return me.get(f"/sessions/{case.agent.id}/work")


def take_backs(response):
    return [each for each in links(response) if "/take-back" in each]


def test_a_version_goes_to_its_file_though_that_is_renamed_before_or_while_it_is_viewed(me, case):
    case.agent.write("a.txt", "first")
    case.agent.write("a.txt", "second")
    change = last_change(me, case)
    move(case.agent, "a.txt", "b.txt")
    case.agent.write("a.txt", "second")
    viewed = me.get(address := link(me.get(change), "/version"))
    assert "A version of b.txt It was called a.txt" in words(viewed)
    swap(case.agent, "a.txt", "b.txt")
    move(case.agent, "a.txt", "c.txt")
    assert "Restored c.txt" in words(me.does(address, "restore", **form_of(viewed, "restore")))
    assert [case.agent.read(name) for name in ("b.txt", "c.txt")] == ["second", "first"]
    assert not (case.root / "a.txt").exists()


def test_a_deleted_files_version_replaces_the_next_of_its_name_only_if_that_is_chosen(me, case):
    case.agent.write("a.txt", "first")
    case.agent.write("a.txt", "second")
    viewed = me.get(address := link(me.get(last_change(me, case)), "/version"))
    case.agent.call("delete_file", path="a.txt")
    case.agent.write("a.txt", "second")
    refused = me.post(address, "restore", **form_of(viewed, "restore"))
    assert (refused.status_code, "another file has its place" in words(refused)) == (409, True)
    for name in ("a (restored).txt", "a (restored 2).txt"):
        me.does(address, "restore-beside")
        assert (case.agent.read(name), case.agent.read("a.txt")) == ("first", "second")
    me.does(address, "restore", **form_of(refused, "restore"))
    assert case.agent.read("a.txt") == "first"


def test_one_file_of_a_batch_is_taken_back_alone_after_a_swap(me, case):
    for by_tool in (False, True):
        first, second = f"a{by_tool}.txt", f"b{by_tool}.txt"
        for name in (first, second):
            case.agent.write(name, f"old {name}")
        writes = [{"action": "write", "path": name, "content": f"new {name}"} for name in (first, second)]
        change_id = case.agent.call("change_files", changes=writes)["change_id"]
        swap(case.agent, first, second)
        if by_tool:
            case.agent.call("restore_file", path=second, change_id=change_id)
        else:
            take_back(me, link(me.get(f"{case.url}/change", id=change_id), "/take-back"))
        assert (case.agent.read(second), case.agent.read(first)) == (f"old {first}", f"new {second}")


def test_the_tool_says_when_a_version_was_that_of_a_file_which_has_moved(case):
    version = case.agent.write("a.txt", "first")["version"]
    move(case.agent, "a.txt", "b.txt")
    assert "b.txt" in case.agent.call("restore_file", path="a.txt", version=version)["detail"]


def test_a_deleted_file_in_a_renamed_folder_is_not_said_to_have_moved(me, case):
    case.agent.write("one/a.txt", "words")
    made = last_change(me, case)
    case.agent.call("delete_file", path="one/a.txt")
    deleted = last_change(me, case)
    move(case.agent, "one", "two")
    assert "It has since been deleted" in me.reads(made)
    assert all("moved" not in me.reads(address) for address in (made, deleted))
    viewed = me.get(address := link(me.get(deleted), "/version"))
    me.does(address, "restore", **form_of(viewed, "restore"))
    assert (case.agent.read("two/a.txt"), (case.root / "one").exists()) == ("words", False)


def test_work_that_another_deleted_or_changed_back_is_shown_and_cannot_be_taken_back(me, case, owner):
    other = owner.session(case_id=case.id, name="Tidying")
    for name in ("edited.txt", "reverted.txt", "moved.txt"):
        other.write(name, "before\n")
    for name in ("made.txt", "edited.txt", "reverted.txt"):
        case.agent.write(name, f"words in {name}\n")
    move(case.agent, "moved.txt", "gone.txt")
    for name in ("made.txt", "edited.txt", "gone.txt"):
        other.call("delete_file", path=name)
    other.write("made.txt", "another file\n")
    other.write("reverted.txt", "before\n")
    shown = words(listed := work(me, case))
    assert shown.count("Since deleted by Tidying") == 3
    assert "reverted.txt Since changed back" in shown
    assert all(f"+ words in {name}.txt" in shown for name in ("made", "edited", "reverted"))
    assert ("another file" in shown, take_backs(listed)) == (False, [])


@pytest.mark.parametrize("replacing", [{}, {"replace": 1}])
def test_what_another_deleted_is_not_in_the_way_of_the_rest_and_stays_deleted(me, case, owner, replacing):
    other = owner.session(case_id=case.id)
    for name in ("edited.txt", "moved.txt", "old/dropped.txt", "old/other.txt", "kept.txt"):
        other.write(name, "before\n")
    mark = checkpoint(case.agent, "Start")
    for name in ("edited.txt", "kept.txt"):
        case.agent.write(name, "after\n")
    move(case.agent, "moved.txt", "gone.txt")
    move(case.agent, "old", "new")
    case.agent.call("delete_file", path="new/dropped.txt")
    for name in ("edited.txt", "gone.txt", "new"):
        other.call("delete_file", path=name, recursive=True)
    restore = f"{case.agent.workspace}/checkpoints/{mark}/restore"
    for_programs = case.agent.api.request("POST", restore, json={"session_id": case.agent.id}).json()
    assert {each["path"] for each in for_programs["conflicts"]} == {"edited.txt", "gone.txt", "new"}
    listed = work(me, case)
    question = me.get(f"{case.url}/take-back", session=case.agent.id, **replacing)
    assert (words(listed).count("Since deleted"), "in the way" in words(listed) + words(question)) == (
        3,
        False,
    )
    assert "Left alone" not in words(take_back(me, str(question.url)))
    left = {path: content for path, content in snapshot(case.root).items() if path.endswith(".txt")}
    assert left == {"kept.txt": b"before\n", "old/dropped.txt": b"before\n"}
    assert take_backs(work(me, case)) == []


def test_work_that_another_moved_and_partly_reverted_shows_what_is_left(me, case, owner):
    other = owner.session(case_id=case.id)
    other.write("a.txt", LINES)
    case.agent.write("a.txt", LINES.replace("line 2\n", "early\n").replace("line 18", "late"))
    other.call("edit_file", path="a.txt", old_text="early", new_text="line 2")
    move(other, "a.txt", "b.txt")
    shown = words(work(me, case))
    assert "changed b.txt It was then called a.txt . It has been changed again since" in shown
    assert ("+ late" in shown, "early" in shown) == (True, False)


def test_taking_back_all_leaves_conflicting_files_alone_unless_told_otherwise(me, case, owner):
    for name in ("a.txt", "b.txt"):
        case.agent.write(name, "mine\n")
    owner.session(case_id=case.id, name="Drafting").write("a.txt", "theirs\n")
    listed = work(me, case)
    assert "Later work by Drafting for owner is in the way" in words(listed)
    question = me.get(take_backs(listed)[0])
    (replacing,) = (each for each in links(question) if "replace=1" in each)
    assert "Left alone" in words(take_back(me, str(question.url)))
    assert (case.agent.read("a.txt"), (case.root / "b.txt").exists()) == ("theirs\n", False)
    assert "Later work lies over this session’s work in 1 path." in words(work(me, case))
    take_back(me, replacing)
    assert not (case.root / "a.txt").exists()


def test_every_time_among_a_sessions_checkpoints_is_one_that_the_browser_localises(me, case):
    checkpoint(case.agent, "Start")
    page = work(me, case).text
    assert "UTC" in page
    assert "UTC" not in re.sub("<time .*?</time>", "", page)


def test_a_script_is_shown_with_its_code_and_what_it_changed(me, case):
    case.agent.write("a.txt", "plain\n")
    code = (
        "# <b>tidy</b>\nopen('b.txt', 'w').write('new words')\nmove_file(source='a.txt', destination='c.txt')"
    )
    case.agent.call("run_script", code=code)
    listed = history(me, case)
    assert words(listed).count("with a script") == 1
    shown = words(script := me.get(link(listed, "/script")))
    assert all(part in shown for part in ("# <b>tidy</b>", "+ new words", "moved c.txt from a.txt"))
    assert link(me.get(link(script, "/change")), "/script")
    assert me.get(f"{case.url}/script", id=1).status_code == 404


def redline(response):
    return re.findall("<(del|ins)>(.*?)</", response.text)


def test_a_document_is_compared_with_a_part_that_is_chosen_on_the_page(me, case):
    case.agent.raw("PUT", "lease.docx", content=word_file("Lease", "Rent is 900 a month, due in advance."))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("reply.txt", "Lease\nRent is 950 a month, due in <arrears>.\n")
    case.agent.raw("PUT", "mail.zip", content=packed.getvalue())
    chooser = me.get(f"{case.url}/compare", path="lease.docx")
    inside = me.get(next(each for each in links(chooser) if "folder=mail.zip" in each))
    compared = me.get(next(each for each in links(inside) if "other=mail.zip/reply.txt" in each))
    assert redline(compared) == [
        ("del", "900"),
        ("ins", "950"),
        ("del", "advance"),
        ("ins", "&lt;arrears&gt;"),
    ]
    assert redline(me.get(link(compared, "/compare")))[:2] == [("del", "950"), ("ins", "900")]


def test_versions_are_compared_and_what_cannot_be_is_said(me, case):
    for days in ("nine", "ten", "eleven"):
        case.agent.write("a.txt", f"It was {days} days late.\n")
    assert redline(me.get(link(me.get(last_change(me, case)), "/compare"))) == [
        ("del", "ten"),
        ("ins", "eleven"),
    ]
    earliest = [each for each in links(me.get(f"{case.url}/compare", path="a.txt")) if "version=" in each][-1]
    assert redline(me.get(earliest)) == [("del", "nine"), ("ins", "eleven")]
    assert "byte for byte" in me.reads(f"{case.url}/compare", path="a.txt", other="a.txt")
    case.agent.raw("PUT", "a.bin", content=bytes(9))
    assert "has no text" in words(me.get(f"{case.url}/compare", path="a.txt", other="a.bin"))
    assert me.get(f"{case.url}/compare", path="a.txt", other="missing").status_code == 404


def test_what_a_session_wrote_after_the_question_was_shown_is_not_taken_back_unseen(me, case):
    case.agent.write("a.txt", "a start")
    question = me.get(address := take_backs(work(me, case))[0])
    case.agent.write("a.txt", "the whole brief")
    refused = me.post(address, "take-back", **form_of(question, "take-back"))
    assert (refused.is_client_error, "the whole brief" in words(refused)) == (True, True)
    assert case.agent.read("a.txt") == "the whole brief"
    me.does(address, "take-back", **form_of(refused, "take-back"))
    assert not (case.root / "a.txt").exists()
