from concurrent.futures import ThreadPoolExecutor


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
