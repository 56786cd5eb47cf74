import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from carrel.cases import cases
from carrel.workspaces.case_folder import slug
from tests.support.api import snapshot


def test_a_case_starts_as_the_template(owner):
    case = owner.case("Test Case 123", case_number="2024-CV-001")
    ms = re.fullmatch(r"case_(\d{13})_\w+", case["id"])[1]
    assert Path(case["workspace_path"]).name == f"test-case-123-{ms}"
    assert sorted(snapshot(case["workspace_path"])) == [
        "Notes",
        "README.md",
        "documents",
        "drafts",
        "final",
        "research",
    ]
    assert owner.ok("GET", f"/v1/cases/{case['id']}") == case


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("  Müller v. Société Générale! ", "muller-v-societe-generale"),
        ("計画", "case"),
        ("../../x", "x"),
        ("Straße Øst", "strasse-ost"),
        ("a" * 400, "a" * 80),
    ],
)
def test_slugs(title, expected):
    assert slug(title) == expected


def test_cases_with_one_title_made_in_one_millisecond_get_their_own_folders(owner, monkeypatch):
    monkeypatch.setattr(cases, "now_ms", lambda: 1766650000000)
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(owner.case, ["Same"] * 6))
    assert sorted(Path(case["workspace_path"]).name for case in made) == [
        f"same-176665000000{n}" for n in range(6)
    ]


def test_renaming_a_case_does_not_move_it(owner):
    case = owner.case("Old", case_number="1")
    renamed = owner.ok("PATCH", f"/v1/cases/{case['id']}", {"title": "New"})
    assert (renamed["title"], renamed["case_number"], renamed["workspace_path"]) == (
        "New",
        "1",
        case["workspace_path"],
    )
    assert owner.ok("PATCH", f"/v1/cases/{case['id']}", {"case_number": None})["case_number"] is None


def test_cases_are_paged_newest_first_and_filtered(owner, user):
    for title in ("Alpha 100%", "Bêta", "Gamma"):
        owner.case(title, case_number=f"N-{title[0]}")
    user("stranger").case("Alpha")
    first = owner.ok("GET", "/v1/cases?page_size=2")
    assert [case["title"] for case in first.pop("items")] == ["Gamma", "Bêta"]
    assert first == {"total": 3, "page": 1, "page_size": 2, "has_more": True}
    assert owner.ok("GET", "/v1/cases?page_size=2&page=2")["has_more"] is False
    for query, titles in {
        "BETA": ["Bêta"],
        "%": ["Alpha 100%"],
        "_": [],
        "n-g": ["Gamma"],
        "' OR 1": [],
    }.items():
        assert [
            case["title"] for case in owner.ok("GET", "/v1/cases", params={"q": query})["items"]
        ] == titles


def test_bad_titles_are_refused_and_leave_nothing(owner, store):
    for body in (
        "{}",
        '{"title": " "}',
        '{"title": "a\\u0000"}',
        '{"title": "\\ud800"}',
        '{"title": 1}',
        '{"title": "a", "x": 1}',
        "[",
        "[]",
        "null",
    ):
        response = owner.request("POST", "/v1/cases", content=body)
        assert (response.status_code, response.json()["code"]) == (422, "invalid_argument"), body
    assert os.listdir(store.data.workspaces) == []


def test_a_case_that_fails_halfway_leaves_neither_row_nor_folder(owner, store):
    with store.db.write() as connection:
        connection.exec_driver_sql("ALTER TABLE cases RENAME TO away")
    assert owner.request("POST", "/v1/cases", json={"title": "A"}).status_code == 503
    with store.db.write() as connection:
        connection.exec_driver_sql("ALTER TABLE away RENAME TO cases")
        assert connection.exec_driver_sql("SELECT count(*) FROM workspaces").scalar() == 0
    assert os.listdir(store.data.workspaces) == []


def test_another_template_can_be_named(env, tmp_path, request):
    (tmp_path / "template/exhibits").mkdir(parents=True)
    (tmp_path / "template/intake.md").write_text("Intake")
    env["CARREL_TEMPLATE_DIR"] = str(tmp_path / "template")
    case = request.getfixturevalue("owner").case()
    assert snapshot(case["workspace_path"]) == {"Notes": None, "exhibits": None, "intake.md": b"Intake"}


def test_deleting_a_case_moves_it_to_the_trash_and_ends_its_sessions(owner, store):
    case = owner.case()
    agent = owner.session(case_id=case["id"]).with_token()
    agent.write("a.txt", "kept")
    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    assert (store.data.trash / agent.root.name / "a.txt").read_text() == "kept"
    assert not agent.root.exists()
    assert agent.post("list_files").status_code == 401
    assert owner.request("GET", agent.url).status_code == 404
    assert owner.ok("GET", "/v1/cases")["total"] == owner.ok("GET", "/v1/sessions")["total"] == 0


def test_a_member_can_do_all_but_delete_the_case_or_change_its_members(owner, user):
    case, member = owner.case(), user("member")
    url = f"/v1/cases/{case['id']}"
    user("third")
    assert member.request("GET", url).status_code == 404
    assert owner.ok("PUT", f"{url}/members/member") == owner.ok("PUT", f"{url}/members/member")
    assert [each["name"] for each in member.ok("GET", f"{url}/members")["items"]] == ["member"]
    assert (
        member.ok("PATCH", url, {"title": "Ours"})["title"]
        == member.ok("GET", "/v1/cases")["items"][0]["title"]
    )
    member.session(case_id=case["id"]).write("a.txt", "x")
    for method, path in (
        ("DELETE", url),
        ("PUT", f"{url}/members/third"),
        ("DELETE", f"{url}/members/member"),
    ):
        assert member.request(method, path).json()["code"] == "forbidden"
    assert owner.request("PUT", f"{url}/members/nobody").status_code == 404


def test_a_removed_members_tokens_end_for_good(owner, user):
    case, member = owner.case(), user("member")
    membership = f"/v1/cases/{case['id']}/members/member"
    owner.ok("PUT", membership)
    session = member.session(case_id=case["id"])
    agent, elsewhere = session.with_token(), member.session().with_token()
    owner.ok("DELETE", membership)
    assert (agent.post("list_files").status_code, session.post("list_files").status_code) == (401, 404)
    assert member.ok("GET", "/v1/sessions")["total"] == 1
    elsewhere.call("list_files")
    owner.ok("PUT", membership)
    assert (agent.post("list_files").status_code, session.post("list_files").status_code) == (401, 200)
