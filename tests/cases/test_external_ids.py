from concurrent.futures import ThreadPoolExecutor

import pytest

from carrel.cases.local_sessions import local_session
from carrel.client import Client


def post(api, **fields):
    return api.request("POST", "/v1/cases", json={"title": "Lease", **fields})


def test_a_known_external_id_gives_that_case_unchanged(owner):
    first = post(owner, external_id="m1", extra={"plan": "gold"})
    again = post(owner, external_id="m1", title="Other", extra={})
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert (first.json()["external_id"], first.json()["extra"]) == ("m1", {"plan": "gold"})
    plain = [post(owner, external_id=none).json() for none in (None, "", "")]
    assert [(case["external_id"], case["extra"]) for case in plain] == [(None, {})] * 3
    assert owner.ok("GET", "/v1/cases?external_id=m1")["items"] == [first.json()]


def test_calls_at_once_make_one_case_and_one_folder(owner, store):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: post(owner, external_id="m1"), range(6)))
    assert sorted(each.status_code for each in answers) == [200] * 5 + [201]
    assert len({each.json()["id"] for each in answers}) == len(list(store.data.workspaces.iterdir())) == 1


def test_an_external_id_is_its_owners_alone(owner, user):
    member, shared = user("member"), owner.case(external_id="m1")
    owner.ok("PUT", f"/v1/cases/{shared['id']}/members/member")
    assert member.ok("GET", "/v1/cases?external_id=m1")["items"] == []
    assert post(member, external_id="m1").status_code == 201


def test_the_trash_frees_it_and_the_newer_case_keeps_it(owner):
    old = owner.case(external_id="m1")
    owner.ok("DELETE", f"/v1/cases/{old['id']}")
    new = owner.case(external_id="m1")
    owner.ok("POST", f"/v1/trash/{old['id']}/restore")
    ids = {case["id"]: case["external_id"] for case in owner.ok("GET", "/v1/cases")["items"]}
    assert ids == {old["id"]: None, new["id"]: "m1"}


def test_extra_changes_only_when_it_is_given(owner):
    url = f"/v1/cases/{owner.case(extra={'a': 1})['id']}"
    changes = [{"title": "New"}, {"extra": {"b": "\0"}}, {"extra": None}]
    assert [owner.ok("PATCH", url, each)["extra"] for each in changes] == [{"a": 1}, {"b": "\0"}, {}]


def test_bad_fields_make_nothing(owner, store):
    for fields in ({"external_id": " "}, {"external_id": "x" * 501}, {"external_id": "\0"}, {"extra": [1]}):
        assert post(owner, **fields).json()["code"] == "invalid_argument"
    assert list(store.data.workspaces.iterdir()) == []


@pytest.mark.parametrize(("first", "second"), [("Smith", "Jones"), ("Smith", None), (None, "Smith")])
def test_a_sessions_external_id_is_refused_anywhere_but_where_it_is_in_use(owner, store, first, second):
    case_ids = {None: None, "Smith": owner.case("Smith")["id"], "Jones": owner.case("Jones")["id"]}
    session = owner.session(case_id=case_ids[first], external_id="chat")
    folders = sorted(store.data.workspaces.iterdir())

    refused = owner.request("POST", "/v1/sessions", json={"case_id": case_ids[second], "external_id": "chat"})

    assert (refused.status_code, refused.json()["code"]) == (409, "already_exists")
    assert (refused.json()["argument"], refused.json()["existing"]) == ("external_id", session.id)
    assert sorted(store.data.workspaces.iterdir()) == folders
    assert owner.session(case_id=case_ids[first], external_id="chat").id == session.id


def test_of_calls_at_once_for_several_cases_only_one_gets_the_session(owner):
    def start(case_id):
        return owner.request("POST", "/v1/sessions", json={"case_id": case_id, "external_id": "chat"})

    case_ids = [None, *(owner.case()["id"] for _ in range(5))]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(start, case_ids))
    assert sorted(each.status_code for each in answers) == [201] + [409] * 5


def test_a_name_alone_still_finds_a_session_in_a_case(owner, store, server):
    session = owner.session(case_id=owner.case()["id"], external_id="chat")
    assert local_session(store, "chat", "owner")[1] == session.id
    with Client(server.url, owner.token) as client:
        assert client.session("chat", create=True).id == session.id
