"""What a reference gives after its lender has left, and to a token that does not list it."""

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


def test_history_names_a_lent_file_only_to_tokens_that_may_read_it(owner, agent):
    firm = owner.session()
    firm.write("merger.txt", LEASE)
    lend(agent, firm)
    agent.call("copy_file", source="firm:merger.txt", destination="a.txt")
    script = agent.call("run_script", code="write_file('b.txt', read_text('firm:merger.txt'))")
    history = f"{agent.workspace}/history"
    urls = (history, f"{history}?after=0", f"{history}/{script['change_id']}/script")

    def names_it(caller):
        answers = [caller.post("file_history"), *(caller.api.request("GET", url) for url in urls)]
        return ["merger" in answer.text for answer in answers]

    assert names_it(agent.with_token()) == [True] * 4
    assert names_it(agent.with_token(read=[".", "firm:"])) == [True, True, True, False]
    assert names_it(agent.with_token(read=["."])) == [False] * 4
