"""What becomes of a reference when its lender's membership changes."""

import pytest

from tests.workspaces.test_references import LEASE, lend


@pytest.mark.parametrize("left", ["own", "lent"])
def test_a_lender_who_is_let_in_again_does_not_bring_an_ended_reference_back(owner, user, left):
    maker = user("maker")
    cases = {"own": owner.case(), "lent": owner.case()}
    agent, firm = (owner.session(case_id=case["id"]) for case in cases.values())
    firm.write("a.txt", LEASE)
    for case in cases.values():
        owner.ok("PUT", f"/v1/cases/{case['id']}/members/maker")
    lend(agent, firm, api=maker)
    lend(agent, firm, "owners")
    assert agent.read("firm:a.txt") == LEASE

    for method in ("DELETE", "PUT"):
        owner.ok(method, f"/v1/cases/{cases[left]['id']}/members/maker")
    assert agent.refused("read_file", path="firm:a.txt")["code"] == "forbidden"
    assert agent.read("owners:a.txt") == LEASE
    lend(agent, firm, api=maker)
    assert agent.read("firm:a.txt") == LEASE
