"""The undos of release 0.2.0 (revision 0007) did not record what they reversed.

That release made `0.2.0-undos.tar.xz`, a data directory and its backup. After a checkpoint, in one case:

- A deleted `deleted.txt`, that was undone, and B edited it.
- A renamed `d` to `e`, and B took `one.txt` back.
- A edited line 2 of `merged.txt` and B line 28. A's edit was undone, and B edited line 2.
- A wrote `new.txt`.
- C moved a file and a folder out of `open`, wrote secrets into them, and its work was taken back.
"""

import pytest

from tests.support.api import Agent, Api, snapshot
from tests.support.history import numbered, roll_back

pytestmark = pytest.mark.settings(history_days=365_000)


@pytest.fixture
def released(request, unpack):
    """The sessions by their letters, and what is known of the past."""
    facts = unpack("0.2.0-undos.tar.xz")
    owner = Api(request.getfixturevalue("http"), facts["token"])
    return {name: owner.session(case_id=facts["case"], external_id=name) for name in "abc"}, facts


def test_a_sessions_work_is_what_still_stands_of_it(released):
    sessions, facts = released
    a, c = sessions["a"], sessions["c"]
    assert roll_back(c, facts["checkpoint"], session_id=c.id)["differences"] == []
    roll_back(a, facts["checkpoint"], session_id=a.id)
    assert snapshot(a.root / "d") == {"one.txt": b"d/one.txt", "two.txt": b"d/two.txt"}
    assert not (a.root / "e").exists()
    assert not (a.root / "new.txt").exists()
    assert a.read("deleted.txt") == "B's edit"
    assert a.read("merged.txt") == numbered(30).replace("line 2\n", "B too\n").replace("line 28", "B")


def test_what_an_undo_showed_to_a_narrow_token_is_hidden_again(released):
    sessions, facts = released
    whole = sessions["c"]
    narrow = Agent(Api(whole.api.http, facts["narrow_token"]), whole.session)
    for path, version in facts["secrets"].items():
        assert version not in str(narrow.call("file_history", path=path)) + str(narrow.call("file_history"))
        assert narrow.refused("read_file", path=path, version=version)["code"] == "not_found"
        assert whole.call("read_file", path=path, version=version)["content"].startswith("secret")
