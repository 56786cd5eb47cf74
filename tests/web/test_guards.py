"""Who may see and change what. These go over every route and every form, so a new one is covered too."""

import pytest

from carrel.web.screen import ROUTES, Screen
from tests.support.api import snapshot
from tests.web.visitor import words

OPEN = ("/sign-in", "/sign-in/link", "/docs")


def addresses(case, lone):
    """Each route's URL, and the actions of its forms."""
    for route in ROUTES:
        screen = getattr(route.endpoint, "__self__", None)
        actions = list(screen.actions) if isinstance(screen, Screen) else []
        for session in (case.agent, lone) if "{session_id}" in route.path else (lone,):
            yield route, route.path.format(case_id=case.id, session_id=session.id), actions


def state(owner, case, lone):
    listed = [owner.ok("GET", url) for url in ("/v1/cases", "/v1/sessions", f"{lone.url}/tokens")]
    return listed, snapshot(case.root), snapshot(lone.root)


FIELDS = {"title": "Changed", "name": "changed", "text": "changed", "version": "", "change": "1"}


def test_nothing_but_the_sign_in_and_the_docs_opens_without_a_sign_in(visitor, case, agent):
    nobody = visitor(follow_redirects=False)
    for route, url, _ in addresses(case, agent):
        if url not in OPEN:
            answer = nobody.http.request("PUT" if "PUT" in route.methods else "GET", url)
            assert answer.status_code == 401 or answer.headers["location"].startswith("/sign-in"), url


@pytest.mark.parametrize("name", ["stranger", "admin"])
def test_another_user_finds_nothing_of_a_workspace_and_changes_nothing(visitor, owner, case, agent, name):
    other, before = visitor(name), state(owner, case, agent)
    unknown = words(other.get("/cases/unknown"))
    form = {"form_token": other.form_token, **FIELDS}
    for route, url, actions in addresses(case, agent):
        if "{" in route.path:
            put = "PUT" in route.methods
            answers = [other.upload(url.removesuffix("/upload"), "a", b"a") if put else other.get(url)]
            answers += [other.http.post(f"{url}?path=README.md", data={"do": do, **form}) for do in actions]
            assert {answer.status_code for answer in answers} == {404}, url
            assert not any("Test Case" in answer.text or "Research" in answer.text for answer in answers)
    assert words(other.get(case.url)) == unknown
    assert state(owner, case, agent) == before


@pytest.mark.parametrize(
    ("headers", "with_token"),
    [
        ({"Sec-Fetch-Site": "same-site", "Origin": "http://testserver:81"}, True),
        ({"Origin": "http://testserver:81"}, True),
        ({"Origin": "null"}, True),
        ({"Sec-Fetch-Site": "same-origin"}, False),
    ],
)
def test_every_change_needs_our_origin_and_the_form_token(me, owner, case, agent, headers, with_token):
    before, token = state(owner, case, agent), me.form_token if with_token else "wrong"
    for _, url, actions in addresses(case, agent):
        for do in actions if with_token or url not in OPEN else ():
            form = {"do": do, "form_token": token, **FIELDS}
            assert me.http.post(f"{url}?path=Notes", data=form, headers=headers).status_code == 403, (url, do)
    assert me.upload(case.url, "a", b"a", {**headers, "Carrel-Form-Token": token}).status_code in (401, 403)
    assert state(owner, case, agent) == before


@pytest.mark.settings(public_url="http://carrel.test")
@pytest.mark.parametrize("origin", ["http://testserver", "http://carrel.test"])
def test_our_own_origin_is_known_behind_a_proxy_too(me, origin):
    assert me.post("/", "create", {"Origin": origin}, title="Ours").status_code == 200


def test_the_admins_screens_and_forms_refuse_other_users(me, case, agent):
    token = {"Carrel-Form-Token": me.form_token}
    for route, url, actions in addresses(case, agent):
        if url.startswith(("/user", "/cursor")):
            answers = [me.http.put(url, headers=token) if "PUT" in route.methods else me.get(url)]
            answers += [me.post(f"{url}?name=owner", do, name="new") for do in actions]
            assert {answer.status_code for answer in answers} == {403}, url


def test_pages_carry_a_strict_policy_and_stay_out_of_the_schema(me, case):
    for url in ("/", "/docs", case.url, "/cases/unknown"):
        policy = me.get(url).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    assert not {route.path for route in ROUTES} & set(me.get("/openapi.json").json()["paths"])


@pytest.mark.settings(max_json_bytes=2000)
def test_a_form_has_the_limit_of_a_json_body(me, case):
    body = f"do=save&form_token={me.form_token}&version=&text={'a' * 2000}".encode()
    for content in (body, iter([body])):
        assert me.http.post(f"{case.url}/edit?path=big.txt", content=content).status_code == 413
    assert not (case.root / "big.txt").exists()


@pytest.mark.parametrize("odd", ["", "../%00", "%FF", "9" * 5000], ids=["empty", "nul", "not utf-8", "long"])
@pytest.mark.slow
def test_odd_values_never_crash_a_screen_or_a_form(visitor, user, odd):
    admin, api = visitor("admin"), user("admin")
    lone, case = api.session(), api.case()
    query = "&".join(
        f"{name}={odd}" for name in ("path", "q", "page", "id", "line", "cursor", "name", "open")
    )
    query += "".join(f"&{name}={odd}" for name in ("change", "session", "since", "version"))
    names = ("title", "name", "folder", "text", "version", "change", "token", "expires", "sign_in_password")
    names += ("id", "seal", "session", "write", "other", "was_title", "was_name", "current", "retyped")
    form = f"form_token={admin.form_token}&" + "&".join(f"{name}={odd}" for name in names)
    for route in ROUTES:
        if isinstance(screen := getattr(route.endpoint, "__self__", None), Screen):
            url = route.path.format(case_id=case["id"], session_id=lone.id) + "?" + query
            forms = [
                f"do={do}&{form}" for do in screen.actions if do not in ("sign-out", "delete", "sign-in")
            ]
            for answer in (admin.get(url), *(admin.http.post(url, content=each) for each in forms)):
                assert answer.status_code < 500, (route.path, words(answer))
