"""The page's buttons under a hold, and what it says of a workspace's own limits."""

from tests.web.visitor import words


def test_the_page_says_that_a_hold_is_in_the_way(me, case, user):
    user("admin").ok("PATCH", f"{case.agent.workspace}/limits", {"hold": True, "history_days": 400})
    assert "400 days" in me.reads(f"{case.url}/history")
    refused = me.post(f"/sessions/{case.agent.id}/settings", "delete")
    assert refused.status_code == 409
    assert "This case is on hold" in words(refused)
    me.does(f"{case.url}/settings", "delete")
    assert "cannot be erased. An admin must lift the hold" in words(me.post("/trash", "purge", id=case.id))
