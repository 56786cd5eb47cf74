"""After any mixture of changes, the history's screens open, and Take back does what it showed."""

import html
import random
import re

import pytest

from tests.support.api import snapshot
from tests.web.visitor import form_of, link, links, words

PATHS = ["a.txt", "b.txt", "one/a.txt", "one/b.txt", "two/a.txt", "one", "two"]


def change_something(chance, agent):
    path, other, line = chance.choice(PATHS), chance.choice(PATHS), f"{chance.random()}\n"
    if path.endswith(".txt") and chance.random() < 0.6:
        return agent.post("write_file", path=path, content=line, mode=chance.choice(["overwrite", "append"]))
    tool = chance.choice(["move_file", "move_file", "copy_file", "delete_file"])
    if tool == "delete_file":
        return agent.post(tool, path=path, recursive=True)
    return agent.post(tool, source=path, destination=other, overwrite=True)


def files(root):
    return {path: content for path, content in snapshot(root).items() if content is not None}


def announced(question):
    """The paths that a question names, with those that it would move them from."""
    listed = question.text.partition('<ul class="effects">')[2]
    found = re.findall(r'<a href="[^"]*/history[^"]*">([^<]*)</a>|from <bdi>([^<]*)</bdi>', listed)
    return {html.unescape(path or source).rstrip("/") for path, source in found}


@pytest.mark.parametrize("seed", [0, 8, 13])
@pytest.mark.slow
def test_every_link_opens_and_take_back_changes_just_what_it_names(me, case, owner, seed):
    chance, agents = random.Random(seed), [case.agent, owner.session(case_id=case.id)]
    screens = [f"{case.url}/history", *(f"/sessions/{agent.id}/work" for agent in agents)]
    taken = 0
    for _ in range(3):
        for _ in range(8):
            change_something(chance, chance.choice(agents))
        for screen in [*screens, f"{case.url}/history?path={chance.choice(PATHS)}"]:
            found = [each for each in links(me.get(screen)) if "?" in each and "/download" not in each]
            for address in chance.sample(found, min(len(found), 3)):
                if address.partition("?")[0] != case.url:  # the file itself may be gone
                    me.reads(address)
            if offered := [each for each in found if "/take-back" in each]:
                question, before = me.get(address := chance.choice(offered)), files(case.root)
                if "There is nothing to take back" in words(question):
                    assert "/work" not in screen, address
                    continue
                me.does(address, "take-back", **form_of(question, "take-back"))
                changed = {path for path, _ in before.items() ^ files(case.root).items()}
                named = announced(question)
                assert all(path in named or path.partition("/")[0] in named for path in changed), address
                taken += bool(changed)
    assert taken


@pytest.mark.parametrize("seed", [1, 5])
@pytest.mark.slow
def test_a_sessions_work_misses_no_write_and_offers_no_empty_take_back(me, case, owner, seed):
    chance, other, written = random.Random(seed), owner.session(case_id=case.id), []
    for step in range(20):
        path, kind = chance.choice(PATHS), chance.random()
        if kind < 0.3 and path.endswith(".txt"):
            if case.agent.post("write_file", path=path, content=f"step {step}.\n", mode="append").is_success:
                written.append(f"+ step {step}.")
        elif kind < 0.4:
            case.agent.post("move_file", source=path, destination=chance.choice(PATHS))
        elif kind < 0.5:
            other.post("restore_file", path=path)
        else:
            change_something(chance, other)
    shown = me.reads(f"/sessions/{case.agent.id}/work")
    assert [line for line in written if line not in shown] == []
    for agent in (case.agent, other):
        for address in (each for each in links(me.get(f"/sessions/{agent.id}/work")) if "/take-back" in each):
            assert "There is nothing to take back" not in me.reads(address), address


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_a_version_is_restored_to_the_file_that_had_it_and_to_no_other(me, case, seed):
    """Each file keeps a first line of its own through all its edits, by which it is known here."""
    chance = random.Random(seed)
    for step in range(24):
        path, other = chance.choice(PATHS), chance.choice(PATHS)
        if path.endswith(".txt") and chance.random() < 0.6:
            case.agent.post("write_file", path=path, content=f"line {step}\n", mode="append")
        elif chance.random() < 0.8:
            case.agent.post("move_file", source=path, destination=other, overwrite=True)
        else:
            case.agent.post("delete_file", path=path, recursive=True)
    pages = [each for each in links(me.get(f"{case.url}/history")) if "/change?" in each]
    addresses = [each for page in pages for each in links(me.get(page)) if "/version?" in each]
    for address in chance.sample(addresses, 6):
        viewed, before = me.get(address), files(case.root)
        content = me.get(link(viewed, "/download")).content
        if "has this content now" in words(viewed) or content in before.values():
            continue
        first_line = content.splitlines()[0]
        own = [path for path, now in before.items() if now.splitlines()[0] == first_line]
        action = "restore-beside" if "keep both" in words(viewed) else "restore"
        me.does(address, action, **form_of(viewed, action))
        after = files(case.root)
        (written,) = (path for path, now in after.items() if before.get(path) != now)
        assert after[written] == content
        assert written in own or written not in before, address
