"""References, starting a case from another, and the admins' screens for limits and holds."""

import pytest

from tests.web.visitor import form_of, link, rows, words


@pytest.fixture
def firm(owner):
    made = owner.case("Firm precedents", case_number="P-1")
    agent = owner.session(case_id=made["id"])
    agent.write("public/lease.md", "Rent is due.\n")
    agent.case_id = made["id"]
    return agent


def add(me, case, firm, query="", **fields):
    return me.post(f"{case.url}/references/new?from={firm.session['workspace_id']}{query}", "add", **fields)


def test_a_reference_is_added_read_and_removed(me, case, firm):
    choice = me.get(f"{case.url}/references/new")
    assert [row.split(" Case")[0] for row in rows(choice)] == ["Firm precedents"]
    form = me.get(link(choice, "/references/new"))
    assert form_of(form, "add")["name"] == "firm-precedents"
    listed = add(me, case, firm, name="firm", folder="public")
    assert "The folder public of Firm precedents (P-1) · set by owner" in rows(listed)[0]
    assert "Rent is due." in case.agent.call("read_file", path="firm:lease.md")["content"]
    assert add(me, case, firm, name="firm").status_code == 409
    assert "The folder public" in me.reads(f"{case.url}/references")
    assert "No references" in words(me.does(f"{case.url}/references", "remove", name="firm"))
    assert me.post(f"{case.url}/references", "remove", name="firm").status_code == 404


def test_a_reference_whose_folder_has_moved_is_unavailable_everywhere_until_set_again(me, owner, case, firm):
    add(me, case, firm, name="firm", folder="public")
    firm.call("move_file", source="public", destination="shared")
    assert "Unavailable. The folder has been moved" in me.reads(f"{case.url}/references")
    assert owner.ok("GET", f"{case.agent.workspace}/references")["items"][0]["available"] is False
    assert case.agent.call("list_files")["references"] == []
    assert "Unavailable" not in words(add(me, case, firm, "&replace=firm", name="firm", folder="shared"))
    assert case.agent.call("list_files")["references"] == ["firm:"]
    owner.ok("DELETE", f"/v1/cases/{firm.case_id}")
    assert "Unavailable. Whoever set it" in me.reads(f"{case.url}/references")


def test_a_member_learns_no_title_of_a_case_that_is_not_theirs(me, visitor, owner, case, firm):
    add(me, case, firm, name="firm")
    member = visitor("member")
    owner.ok("PUT", f"/v1/cases/{case.id}/members/member")
    for screen in ("references", "references/new", f"references/new?from={firm.session['workspace_id']}"):
        assert "precedents" not in member.get(f"{case.url}/{screen}").text
    assert add(member, case, firm, name="mine").status_code == 404


def test_a_case_starts_from_another_and_says_what_it_did_not_get(me, visitor, owner, case, firm):
    case.agent.write("plan.md", "The plan")
    add(me, case, firm, name="firm")
    made = me.does(f"{case.url}/settings", "copy", title="Second", case_number="CV-2")
    assert "plan.md" in words(made)
    assert "Firm precedents" in me.reads(f"{made.url.path}/references")
    member = visitor("member")
    owner.ok("PUT", f"/v1/cases/{case.id}/members/member")
    told = words(member.does(f"{case.url}/settings", "copy", title="Third"))
    assert "1 item did not come along: firm : You have no access" in told


def test_an_admin_finds_a_case_and_holds_it_without_opening_it(me, visitor, owner, case, firm):
    admin = visitor("admin")
    owner.session(name="Translation")
    for search, count in {"owner": 3, "p-1 OWNER": 1, "transl": 1}.items():
        assert len(rows(admin.get("/limits", q=search))) == count
    for nothing in ("", " "):
        assert "Nothing is on hold" in admin.reads("/limits", q=nothing)
    assert len(rows(admin.get("/limits", owner="owner"))) == 3
    address = link(admin.get("/limits", q="test case"), "/limit")
    for refused in (me.get("/limits"), me.get(address), me.post(address, "hold")):
        assert refused.status_code == 403
    admin.does(address, "hold")
    assert admin.get(case.url).status_code == 404
    assert "On hold" in me.reads(f"{case.url}/settings")
    me.does(f"{case.url}/settings", "delete")
    assert me.post("/trash", "purge", id=case.id).status_code == 409
    [held] = rows(admin.get("/limits"))
    assert held.startswith("Test Case Case · owned by owner")
    assert held.endswith("in the trash on hold")
    admin.does(address, "lift")
    me.does("/trash", "purge", id=case.id)
    assert admin.post(address, "hold").status_code == 404


def test_only_the_limits_that_were_typed_are_saved(visitor, user, case):
    admin = visitor("admin")
    api = user("admin")
    route = f"{case.agent.workspace}/limits"
    address = f"/limit?of={case.agent.session['workspace_id']}"
    api.ok("PATCH", route, {"history_bytes": 1_000_000_001, "files": 5})
    form = form_of(admin.get(address), "limits")
    api.ok("PATCH", route, {"history_days": 400, "hold": True})
    admin.does(address, "limits", **{**form, "bytes": "1.5", "files": ""})
    expected = {
        "bytes": 3 << 29,
        "files": None,
        "history_days": 400,
        "history_bytes": 1_000_000_001,
        "hold": True,
    }
    assert api.ok("GET", route).items() >= expected.items()
    assert admin.post(address, "limits", **{**form, "history_days": "7"}).status_code == 409
    for wrong in ("0", "-1", "1,5", "1.5", "nan", "1e3", ".", "9" * 20):
        assert "The number of files must be" in words(admin.post(address, "limits", files=wrong)), wrong
    admin.does(address, "limits", files="200,000")
    assert api.ok("GET", route)["files"] == 200_000
