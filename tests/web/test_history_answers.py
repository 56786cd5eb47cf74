"""The history's screens speak of the file that was meant, and say all that happened, in a reader's words."""

import pytest

from tests.web.test_history import history, take_back
from tests.web.test_review import last_change, move, redline, take_backs, work
from tests.web.visitor import form_of, link, links, words


@pytest.mark.parametrize("first", [{"action": "write", "content": "new"}, {"action": "delete"}])
def test_a_deleted_files_part_of_a_batch_is_not_taken_back_from_the_next_of_its_name(me, case, first):
    for name in ("a.txt", "b.txt"):
        case.agent.write(name, f"old {name}")
    second = {"action": "write", "path": "b.txt", "content": "new b.txt"}
    case.agent.call("change_files", changes=[{"path": "a.txt", **first}, second])
    entry = me.get(link(history(me, case), "/entry"))
    pages = [each for each in links(entry) if "/change?" in each]
    of_a, of_b = sorted(pages, key=lambda page: "A change to b.txt" in me.reads(page))
    if first["action"] == "write":
        case.agent.call("delete_file", path="a.txt")
    move(case.agent, "b.txt", "a.txt")
    asked = me.reads(link(me.get(of_a), "/take-back"))
    assert ("Replace the later work" in asked, "old b.txt" in asked) == (True, False)
    address = link(me.get(of_b), "/take-back")
    assert "in the way" not in me.reads(address)
    take_back(me, address)
    assert case.agent.read("a.txt") == "old b.txt"


def test_a_deleted_files_move_can_be_taken_back_when_another_has_its_last_name(me, case):
    case.agent.write("a.txt", "old a.txt")
    moved = {"action": "move", "source": "a.txt", "destination": "b.txt"}
    case.agent.call("change_files", changes=[moved, {"action": "write", "path": "c.txt", "content": "new"}])
    entry = me.get(link(history(me, case), "/entry"))
    [page] = [each for each in links(entry) if "/change?" in each and "A change to b.txt" in me.reads(each)]
    case.agent.call("delete_file", path="b.txt")
    case.agent.write("b.txt", "another file")
    address = link(me.get(page), "/take-back")
    assert "bring back a.txt" in me.reads(address)
    me.does(address, "take-back", **{**form_of(me.get(address), "take-back"), "force": "1"})
    texts = [case.agent.read(name) for name in ("a.txt", "b.txt", "c.txt")]
    assert texts == ["old a.txt", "another file", "new"]


def test_the_question_names_a_file_that_has_to_stay_because_another_is_left_alone(me, case, owner):
    other = owner.session(case_id=case.id)
    other.write("brief.txt", "the original")
    move(case.agent, "brief.txt", "backup.txt")
    for name in ("brief.txt", "new.txt"):
        case.agent.write(name, "mine")
    other.write("brief.txt", "theirs")
    listed = work(me, case)
    assert "Later work lies over it in 2 paths" in words(listed)
    assert "backup.txt , which cannot go back" in me.reads(take_backs(listed)[0])
    assert "in the way: 2 paths" in words(take_back(me, take_backs(listed)[0]))


def test_a_script_says_where_a_file_came_from_that_replaced_another(me, case):
    for name in ("draft.txt", "final.txt"):
        case.agent.write(name, f"words of the {name[:5]}")
    case.agent.call(
        "run_script", code="move_file(source='draft.txt', destination='final.txt', overwrite=True)"
    )
    assert "Moved from draft.txt , replacing the file" in me.reads(link(history(me, case), "/script"))


def offered_versions(me, case, version):
    chooser = me.get(f"{case.url}/compare", path="a.txt", version=version)
    return [redline(me.get(each)) for each in links(chooser) if "other_version=" in each]


def test_a_version_is_compared_with_those_of_its_own_file_from_the_older_to_the_newer(me, case):
    versions = [case.agent.write("a.txt", f"It was {days} days late.\n")["version"] for days in "1234"]
    expected = [[("del", "2"), ("ins", "3")], [("del", "1"), ("ins", "2")]]
    assert offered_versions(me, case, versions[1]) == expected
    move(case.agent, "a.txt", "b.txt")
    for text in ("another file", "another file, edited"):
        case.agent.write("a.txt", text)
    assert offered_versions(me, case, versions[1]) == expected


def test_a_refusal_shows_no_versions_id(me, case):
    first, second = (case.agent.write("a.txt", text)["version"] for text in ("first", "second"))
    viewed = me.get(address := link(me.get(last_change(me, case)), "/version"))
    third = case.agent.write("a.txt", "third")["version"]
    unknown = first[::-1]
    refusals = [
        me.post(address, "restore", **form_of(viewed, "restore")),
        me.get(f"{case.url}/version", path="a.txt", version=unknown),
        me.get(f"{case.url}/compare", path="a.txt", version=unknown, other="a.txt"),
    ]
    assert [each.status_code for each in refusals] == [409, 404, 404]
    shown = " ".join(map(words, refusals))
    assert [version for version in (first, second, third, unknown) if version in shown] == []
