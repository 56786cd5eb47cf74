def test_an_owner_lists_restores_and_purges(owner, agent, store):
    case = owner.case("Lease")
    agent.write("a.txt", "kept")
    owner.ok("DELETE", agent.url)
    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    listed = owner.request("GET", "/v1/trash")
    assert [(item["id"], item["type"]) for item in listed.json()["items"]] == [
        (case["id"], "case"),
        (agent.id, "session"),
    ]
    assert owner.ok("GET", "/v1/trash?page_size=1")["has_more"]

    restored = owner.request("POST", f"/v1/trash/{agent.id}/restore")
    assert (restored.json()["id"], agent.read("a.txt")) == (agent.id, "kept")
    assert str(store.data.root) not in listed.text + restored.text
    assert owner.request("DELETE", f"/v1/trash/{case['id']}").status_code == 204
    assert (owner.ok("GET", "/v1/trash")["total"], list(store.data.trash.iterdir())) == (0, [])


def test_only_the_owner_reaches_it(owner, user):
    case, others = owner.case(), [user("member"), user("admin")]
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    for other in others:
        assert other.ok("GET", "/v1/trash")["items"] == []
        assert other.request("POST", f"/v1/trash/{case['id']}/restore").status_code == 404
        assert other.request("DELETE", f"/v1/trash/{case['id']}").status_code == 404
    assert owner.ok("GET", "/v1/trash")["total"] == 1


def test_a_refusal_names_no_path_and_no_command(owner, agent, store):
    refusals = [owner.request("DELETE", f"/v1/trash/{name}") for name in (agent.id, "%00")]
    owner.ok("DELETE", agent.url)
    agent.root.mkdir()
    refusals.append(owner.request("POST", f"/v1/trash/{agent.id}/restore"))
    assert [each.json()["code"] for each in refusals] == ["not_found", "not_found", "already_exists"]
    assert not any(str(store.data.root) in each.text or "carrel " in each.text for each in refusals)
