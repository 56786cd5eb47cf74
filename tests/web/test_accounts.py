"""Names as people type them, one's own tokens, removing a user, the trash, and a form that waits for a sign-in."""

import re

import pytest

from carrel.accounts.users import ensure_user, set_password
from carrel.web.action_names import ACTION_NAMES
from carrel.web.screen import ROUTES
from tests.accounts.test_names import store_as_a_release_did
from tests.support.api import Api
from tests.web.visitor import form_of, rows, words

PASSWORD = "a long password"


def token_in(response):
    return re.search(r'<pre id="token">(.*?)</pre>', response.text)[1]


def test_the_trash_and_its_questions_tell_cases_of_one_title_apart(me, owner):
    for number in ("CV-1", "CV-2"):
        owner.ok("DELETE", f"/v1/cases/{owner.case('Smith', case_number=number)['id']}")
    trash = me.get("/trash")
    assert re.findall(r"Smith \((CV-\d)\) , deleted", words(trash)) == ["CV-2", "CV-1"]
    assert [item["case_number"] for item in owner.ok("GET", "/v1/trash")["items"]] == ["CV-2", "CV-1"]

    me.http.cookies.clear()
    held = words(me.http.post("/trash", data={"do": "purge", **form_of(trash, "purge")}))
    assert "Sign in to go on" in held
    assert "Erase for good. This cannot be taken back. Smith (CV-2)" in held
    assert owner.ok("GET", "/v1/trash")["total"] == 2


def test_a_held_form_names_its_file_and_looks_nothing_up(visitor, case):
    held = words(visitor().http.post(f"{case.url}?path=Notes/plan.md", data={"do": "delete"}))
    assert "Delete a file or folder. Notes/plan.md" in held
    assert "Test Case" not in held


def test_every_form_that_can_be_held_has_words(me):
    screens = [getattr(route.endpoint, "__self__", None) for route in ROUTES]
    actions = {
        (each.route, do) for each in screens if each and each.audience != "anyone" for do in each.actions
    }
    assert actions == {(route, do) for route, names in ACTION_NAMES.items() for do in names}


@pytest.mark.settings(sign_in_attempts=2)
def test_a_name_is_found_in_any_case_and_its_spellings_share_their_attempts(me, case, visitor, store):
    set_password(store, ensure_user(store, "bob"), PASSWORD)
    assert "bob is now a member" in words(me.does(f"{case.url}/settings", "add-member", name="Bob"))
    assert visitor().sign_in(name="Bob", password=PASSWORD).url.path == "/"
    guesses = [visitor().sign_in(name=name, password="wrong").status_code for name in ("Bob", "BOB", "boB")]
    assert guesses == [401, 401, 429]


def test_a_name_that_could_be_either_of_two_users_is_neither(me, case, store):
    store_as_a_release_did(store, "alice", "Alice")
    assert me.post(f"{case.url}/settings", "add-member", name="ALICE").status_code == 404
    assert "Alice is now a member" in words(me.does(f"{case.url}/settings", "add-member", name="Alice"))


def test_folders_are_parted_at_commas_that_are_in_no_folders_name(me, case, owner):
    case.agent.write("Smith, John/a.txt", "a")
    connect = f"/sessions/{case.agent.id}/connect"
    for typed, folders in {
        "drafts, Notes": {"drafts", "Notes"},
        "drafts;Smith, John/letters, Notes,": {"drafts", "Smith, John/letters", "Notes"},
    }.items():
        me.does(connect, "mint", other=typed, name=typed)
        tokens = owner.ok("GET", f"{case.agent.url}/tokens")["items"]
        assert [set(each["write"]) for each in tokens if each["name"] == typed] == [folders]
    assert me.post(connect, "mint", other=" , ").status_code == 422


def test_anyone_makes_and_revokes_a_token_of_their_own(me, visitor, http):
    made = me.does("/account", "token", name="Trying the API", expires="1 day")
    api = Api(http, token_in(made))
    assert api.ok("GET", "/v1/me")["name"] == "owner"
    assert "Trying the API" in rows(made)[0]
    assert "valid until" in rows(made)[0]
    token = form_of(made, "revoke")["token"]
    assert visitor("stranger").post("/account", "revoke", token=token).status_code == 404
    me.does("/account", "revoke", token=token)
    assert api.request("GET", "/v1/me").status_code == 401


def test_a_token_takes_the_password_since_it_could_replace_it(visitor, store):
    set_password(store, ensure_user(store, "bob"), PASSWORD)
    bob = visitor()
    bob.sign_in(name="bob", password=PASSWORD)
    assert bob.post("/account", "token").status_code == 403
    assert token_in(bob.does("/account", "token", current_password=PASSWORD))


def test_removing_a_user_says_where_each_part_of_their_work_goes(visitor, user, owner, case):
    bob, admin = user("bob"), visitor("admin")
    user("carol")
    owner.ok("PUT", f"/v1/cases/{case.id}/members/bob")
    bob.session(case_id=case.id, external_id="first")
    bob.case()
    assert "you name below gets their 1 case." in admin.reads("/user", name="bob")
    bob.case()
    bob.session()
    bob.ok("DELETE", bob.session().url)
    asked = admin.reads("/user", name="bob")
    assert "you name below gets their 2 cases, 1 lone session and 1 item in the trash." in asked
    assert "owner gets the 1 session" in asked
    told = words(admin.does("/user?name=bob", "remove", heir="Carol"))
    assert "carol has their cases" in told
    assert "went to the owners: owner" in told
    assert rows(visitor("owner").get(f"{case.url}/sessions"))[0].startswith("first ")


def test_the_example_of_each_change_in_the_docs_empties_nothing(http):
    document = http.get("/openapi.json").json()
    patches = [each["patch"] for each in document["paths"].values() if "patch" in each]
    assert len(patches) >= 3
    for patch in patches:
        name = patch["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        [example] = document["components"]["schemas"][name]["examples"]
        assert all(example.values()), name
