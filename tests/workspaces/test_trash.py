import pytest
from sqlalchemy import select, update

from carrel.accounts.users import get_user
from carrel.db.paged_lists import Paging
from carrel.db.schema import workspaces
from carrel.errors import CarrelError
from carrel.workspaces import trash


def deleted(api):
    agent = api.session()
    api.ok("DELETE", agent.url)
    return agent


def test_an_owner_pages_through_only_their_own_trash(store, owner, user):
    theirs = {deleted(owner).id for _ in range(3)}
    deleted(user("other"))
    pages = [trash.page_of_trash(store, get_user(store, "owner"), Paging(page, 2)) for page in (1, 2)]
    assert {item["id"] for page in pages for item in page["items"]} == theirs
    assert [(page["total"], page["has_more"]) for page in pages] == [(3, True), (3, False)]


@pytest.mark.parametrize("action", [trash.restore, trash.purge])
def test_anothers_item_is_not_in_the_trash(store, owner, user, action):
    agent = deleted(user("other"))
    for name in (agent.id, agent.root.name, "a\0b"):
        with pytest.raises(CarrelError) as refusal:
            action(store, name, get_user(store, "owner"))
        assert refusal.value.code == "not_found"
        assert "carrel" not in refusal.value.hint
    assert len(trash.list_trash(store)) == 1


def test_only_the_operator_is_told_which_path_is_in_the_way(store, owner):
    agent = deleted(owner)
    agent.root.mkdir()
    for asker in (None, get_user(store, "owner")):
        with pytest.raises(CarrelError) as refusal:
            trash.restore(store, agent.id, asker)
        assert (str(agent.root) in str(refusal.value)) == (asker is None)


def test_a_restored_case_gives_up_an_external_id_that_was_reused(store, owner):
    def case_called(external_id):
        case = owner.case()
        with store.db.write() as connection:
            this = workspaces.c.id == case["workspace_id"]
            connection.execute(update(workspaces).where(this).values(external_id=external_id))
        return case

    old, kept = case_called("a"), case_called("b")
    for case in (old, kept):
        owner.ok("DELETE", f"/v1/cases/{case['id']}")
    new = case_called("a")
    for case in (old, kept):
        trash.restore(store, case["id"])
    with store.db.read() as connection:
        names = dict(connection.execute(select(workspaces.c.id, workspaces.c.external_id)).all())
    assert [names[case["workspace_id"]] for case in (old, kept, new)] == [None, "b", "a"]
