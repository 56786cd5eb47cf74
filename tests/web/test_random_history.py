"""After any mixture of changes, the history's screens open, and Take back does what it showed."""

import html
import random
import re

import pytest

from tests.support.api import snapshot
from tests.web.visitor import form_of, links, words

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
