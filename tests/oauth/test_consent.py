"""The consent screen and the list of connections, over plain HTTP."""

import html
import re

import pytest

from tests.api.test_access import everything
from tests.oauth.application import CALLBACK, Application, query_of
from tests.web.visitor import form_of, links, rows, words


def text_of(result):
    return result["content"][0]["text"]


def test_a_person_signs_in_chooses_a_case_and_is_sent_back(app, visitor, token_of, case):
    person = visitor()
    sign_in = person.get(app.consent_url(state=None) + "&state=ends/")
    form = {"do": "sign-in", "sign_in_token": token_of("owner")}
    cases = person.http.post(str(sign_in.url), data=form)
    assert "Connect “ Assistant ”?" in words(cases)
    assert "sent on to app.example" in words(cases)
    rights = person.get(next(link for link in links(cases) if case.id in link))
    assert "In Test Case" in words(rights)
    assert "frame-ancestors 'none'" in rights.headers["content-security-policy"]
    form = {"do": "allow", "form_token": person.form_token}
    location = person.http.post(str(rights.url), data=form, follow_redirects=False).headers["location"]
    answer = query_of(location)
    assert location.startswith(CALLBACK + "?")
    assert (answer["state"], answer["iss"]) == ("ends/", "http://testserver")
    app.call(app.redeem(answer["code"]).json(), "write_file", path="a.txt", content="from afar")
    assert (case.root / "a.txt").read_text() == "from afar"
    assert "Assistant" in person.reads(f"{case.url}/history")


def test_the_chosen_rights_hold(app, me, case):
    for path in ("open/a.txt", "drafts/b.txt", "closed/c.txt"):
        case.agent.write(path, f"in {path}")
    narrow = app.connect(me, case.id, read="open", other_write="drafts")
    assert "in open/a.txt" in text_of(app.call(narrow, "read_file", path="open/a.txt"))
    assert "closed" not in text_of(app.call(narrow, "list_files", recursive=True))
    reader, lone = app.connect(me, case.id, read_only="on"), app.connect(me)
    for tokens, path in ((narrow, "open/new"), (narrow, "closed/new"), (reader, "drafts/new")):
        assert app.call(tokens, "write_file", path=path, content="x")["isError"]
    assert app.call(lone, "read_file", path="open/a.txt")["isError"]
    app.call(narrow, "write_file", path="drafts/new", content="x")
    assert list(case.root.rglob("new")) == [case.root / "drafts/new"]
    listed = " | ".join(rows(me.get("/connections")))
    assert "works in Test Case Reads open, drafts · writes drafts" in listed
    assert "Reads everything · writes nothing" in listed
    assert "works in a lone session" in listed


def test_a_cases_references_are_named_and_can_be_chosen(app, me, owner, case):
    def page():
        return me.get(app.consent_url(case=case.id)).text

    assert "other workspaces" not in page()
    for name in ("firm", "memory"):
        lent = owner.session()
        lent.write("a.txt", f"in {name}")
        owner.ok(
            "PUT",
            f"{case.agent.workspace}/references/{name}",
            {"workspace_id": lent.session["workspace_id"]},
        )
    assert "also reads other workspaces" in page()
    offered = re.findall(r'name="(read|write)" value="([^"]*)"> <bdi>(\w+:)</bdi>', page())
    assert [(right, label) for right, _, label in offered] == [("read", "firm:"), ("read", "memory:")]
    tokens = app.connect(me, case.id, read=offered[0][1])
    assert "in firm" in text_of(app.call(tokens, "read_file", path="firm:a.txt"))
    assert app.call(tokens, "read_file", path="memory:a.txt")["isError"]


def test_a_refusal_makes_nothing(app, me, visitor, case, store):
    stranger = visitor("stranger")
    before = everything(store)
    denied = query_of(app.ask(me, "deny").headers["location"])
    assert denied == {"error": "access_denied", "state": "a b&c/", "iss": "http://testserver"}
    assert app.ask(stranger, query={"case": case.id}).status_code == 404
    assert app.ask(me, query={"case": case.id}, other_read="../other").status_code == 403
    assert app.ask(me, query={"case": case.id}, read_only="on", write="Notes").status_code == 422
    assert app.ask(me, form_token="wrong").status_code == 403
    assert everything(store) == before


def test_a_faulty_request_is_explained_and_never_redirects_by_itself(app, me, store):
    before = everything(store)
    for changes, error in [
        ({"redirect_uri": "https://other.example/callback"}, None),
        ({"redirect_uri": CALLBACK + "/../other"}, None),
        ({"redirect_uri": "https://app.example:444/callback"}, None),
        ({"client_id": "mine"}, None),
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ]:
        for answer in (me.get(app.consent_url(**changes)), app.ask(me, query=changes)):
            assert answer.status_code == 400, changes
            ways_out = re.findall(r'href="(https://[^"]*)', answer.text)
            assert [query_of(html.unescape(url))["error"] for url in ways_out] == ([error] if error else [])
    assert everything(store) == before


@pytest.mark.parametrize(
    ("registered", "used", "shown"),
    [
        ("http://127.0.0.1/done", "http://127.0.0.1:5123/done", "127.0.0.1:5123"),
        ("http://[::1]:1/done?app=1", "http://[::1]:2/done?app=1", "[::1]:2"),
        ("com.example.app:/done", "com.example.app:/done", "com.example.app:/done"),
        ("editor://app.example/done", "editor://app.example/done", "editor://app.example/done"),
    ],
)
def test_a_program_on_the_persons_device_takes_any_port_or_its_own_scheme(http, me, registered, used, shown):
    app = Application(http, redirect_uris=[registered])
    page = me.reads(app.consent_url(redirect_uri=used))
    assert f"sent on to {shown} ," in page
    assert "a program on your own device" in page
    location = app.ask(me, query={"redirect_uri": used}).headers["location"]
    assert location.startswith(used)
    assert app.works(app.redeem(query_of(location)["code"], redirect_uri=used).json())
    assert me.get(app.consent_url(redirect_uri=used.replace("done", "other"))).status_code == 400


def test_a_clients_name_stays_one_short_line_of_text(http, me):
    app = Application(http, client_name='<img src=x>"\u202e\0\n{{ 7 }}' + "a" * 500)
    app.connect(me)
    for url in (app.consent_url(), app.consent_url(lone="new"), "/connections", "/sessions"):
        page = me.get(url).text
        assert "&lt;img src=x&gt;&#34; {{ 7 }}aaa" in page
        assert "<img" not in page
        assert "a" * 100 not in page


def test_a_person_revokes_their_own_connections_alone(app, me, visitor):
    tokens = app.connect(me)
    form = form_of(me.get("/connections"), "revoke")
    assert "Assistant" not in words(visitor("admin").does("/connections", "revoke", **form))
    assert app.works(tokens)
    assert "no longer works" in words(me.does("/connections", "revoke", **form))
    assert "had already ended" in words(me.does("/connections", "revoke", **form))
    assert not app.works(tokens)
    assert app.refresh(tokens).status_code == 400


@pytest.mark.parametrize("lost", ["membership", "session", "token", "case", "user"])
def test_a_connection_ends_with_what_it_rests_on(app, visitor, owner, user, case, store, lost):
    member, membership = visitor("member"), f"/v1/cases/{case.id}/members/member"
    owner.ok("PUT", membership)
    tokens = app.connect(member, case.id)
    session = "/v1/sessions/" + owner.ok("GET", "/v1/sessions")["items"][0]["id"]
    [token] = owner.ok("GET", f"{session}/tokens")["items"]
    urls = {
        "membership": membership,
        "session": session,
        "token": f"{session}/tokens/{token['id']}",
        "case": f"/v1/cases/{case.id}",
        "user": "/v1/users/member",
    }
    assert app.works(tokens)
    (user("admin") if lost == "user" else owner).ok("DELETE", urls[lost])
    assert not app.works(tokens)
    assert app.refresh(tokens).status_code == 400
    assert everything(store)[0]["oauth_connections"] == []
