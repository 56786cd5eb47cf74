"""Discovery, registration, codes and tokens, as an application meets them."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

from carrel.accounts.oauth import grants
from carrel.maintenance.backups.create_backup import take_backup
from carrel.maintenance.backups.restore_backup import restore_backup
from carrel.maintenance.cleanup import clean_up
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from tests.api.test_access import SECRET, everything, requests, scene, send  # noqa: F401 (a fixture)
from tests.mcp.wires import request
from tests.oauth.application import CALLBACK, Application, given
from tests.support.api import Api

PING = request("ping")


def error_of(response):
    assert response.is_client_error
    assert response.json().keys() == {"error", "error_description"}
    return response.json()["error"]


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by so many seconds."""

    def move(seconds):
        before = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: before() + seconds * 10**9)

    return move


@pytest.mark.settings(public_url="https://carrel.example/")
def test_the_bare_address_leads_to_the_metadata_whatever_host_a_request_names(http):
    http.headers["Host"] = "other.example"
    url = "https://carrel.example/.well-known/oauth-protected-resource/mcp"
    for answer in (http.post("/mcp", content=PING), http.get("/mcp")):
        assert (answer.status_code, answer.headers["www-authenticate"]) == (
            401,
            f'Bearer resource_metadata="{url}"',
        )
    resource = http.get(url).json()
    assert resource["resource"] == "https://carrel.example/mcp"
    assert resource["authorization_servers"] == ["https://carrel.example"]
    server = http.get("/.well-known/oauth-authorization-server").json()
    assert server["issuer"] == "https://carrel.example"
    assert server["token_endpoint"] == "https://carrel.example/oauth/token"
    assert server["code_challenge_methods_supported"] == ["S256"]


def test_mcp_serves_the_session_of_an_ordinary_token_and_refuses_a_users(agent, owner):
    agent.write("a.txt", "mine")
    read = request("tools/call", {"name": "read_file", "arguments": {"path": "a.txt"}})
    api = agent.with_token().api
    assert (
        api.request("POST", "/mcp", content=read).json()["result"]["structuredContent"]["content"] == "mine"
    )
    assert (
        "structuredContent" not in api.request("POST", "/mcp?text_only=true", content=read).json()["result"]
    )
    assert api.request("GET", "/mcp").status_code == 405
    assert owner.request("POST", "/mcp", content=read).status_code == 403


@pytest.mark.slow
def test_no_secret_of_oauth_opens_any_route_but_an_access_token_mcp(http, app, me, scene, store):  # noqa: F811
    case_id = scene[1]["case_id"]
    tokens, code = app.connect(me, case_id), app.code(me, case_id)
    own_session = scene[0].api.ok("GET", "/v1/sessions")["items"][1]["id"]
    for method, route, url, body in requests(http, {**scene[1], "session_id": own_session}):
        others = [] if route == "/mcp" else [tokens["access_token"]]
        for secret in (code, tokens["refresh_token"], *others):
            assert send(Api(http, secret), method, url, body).status_code == 401, (method, route)
    for secret in (scene[0].api.token, scene[0].with_token().api.token, tokens["access_token"]):
        before = everything(store)
        assert (
            error_of(app.redeem(secret))
            == error_of(app.refresh({"refresh_token": secret}))
            == "invalid_grant"
        )
        assert everything(store) == before
    assert app.call(tokens, "read_file", path="a.txt")["structuredContent"]["content"] == SECRET
    assert app.post(tokens, PING, "http://other.example/mcp").status_code == 401


def test_a_wrong_request_for_a_code_gives_nothing_and_spoils_nothing(http, app, me, store):
    code = app.code(me)
    before = everything(store)
    for changes, error in [
        ({"code_verifier": "x" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"code_verifier": "é\0"}, "invalid_grant"),
        ({"redirect_uri": CALLBACK + "/"}, "invalid_grant"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"resource": "http://testserver/v1"}, "invalid_target"),
        ({"resource": [app.resource, "https://other.example/mcp"]}, "invalid_request"),
        ({"client_id": Application(http).id}, "invalid_grant"),
        ({"client_id": "https://app.example/\0"}, "invalid_grant"),
        ({"client_id": app.id + "!"}, "invalid_client"),
        ({"client_id": None}, "invalid_client"),
        ({"grant_type": "client_credentials"}, "unsupported_grant_type"),
    ]:
        assert error_of(app.redeem(code, **changes)) == error, changes
    assert everything(store) == before
    answer = app.redeem(code, resource="HTTP://TestServer:80/mcp/?text_only=true")
    assert answer.headers["cache-control"] == "no-store"
    assert app.works(answer.json())
    assert "carrel_" not in repr(everything(store)[0])  # only digests are stored


def test_a_reused_code_ends_what_came_from_it(app, me):
    code = app.code(me)
    tokens = app.refresh(app.redeem(code).json()).json()
    assert error_of(app.redeem(code, code_verifier="x" * 43)) == "invalid_grant"
    assert app.works(tokens)  # the code alone, as a browser's history has it, does nothing
    assert error_of(app.redeem(code)) == "invalid_grant"
    assert not app.works(tokens)
    assert error_of(app.refresh(tokens)) == "invalid_grant"


def test_refresh_tokens_rotate_and_a_reused_one_ends_that_connection_alone(http, app, me):
    other, first = app.connect(me), app.connect(me)
    assert error_of(app.refresh(first, client_id=Application(http).id)) == "invalid_grant"
    assert error_of(app.refresh(first, resource="https://other.example/mcp")) == "invalid_target"
    second = app.refresh(first).json()
    third = app.refresh(second).json()
    assert [app.works(tokens) for tokens in (first, second, third)] == [False, True, True]
    assert error_of(app.refresh(first)) == "invalid_grant"
    assert [app.works(tokens) for tokens in (second, third, other)] == [False, False, True]
    assert error_of(app.refresh(third)) == "invalid_grant"


def test_of_simultaneous_uses_one_succeeds(app, me):
    code, tokens = app.code(me), app.connect(me)
    with ThreadPoolExecutor(4) as threads:
        for answers in (threads.map(app.redeem, [code] * 4), threads.map(app.refresh, [tokens] * 4)):
            assert sorted(answer.status_code for answer in answers) == [200, 400, 400, 400]


def test_two_refreshes_at_once_keep_the_connection_but_a_late_repeat_ends_it(app, me, store, later):
    first = app.connect(me)
    with ThreadPoolExecutor(4) as threads:
        [second] = [answer.json() for answer in threads.map(app.refresh, [first] * 4) if answer.is_success]
    third = app.refresh(second).json()
    later(50)
    before = everything(store)
    assert error_of(app.refresh(second)) == "invalid_grant"
    assert everything(store) == before
    assert app.works(third)
    later(11)
    assert error_of(app.refresh(second)) == "invalid_grant"
    assert not app.works(third)


def test_a_made_up_client_id_claims_no_more_than_a_registration(http, me):
    def with_changed(client_id, **fields):
        held = json.loads(base64.urlsafe_b64decode(client_id.removeprefix("client_") + "==")) | fields
        packed = json.dumps(given(held), separators=(",", ":")).encode()
        return Application(http, "client_" + base64.urlsafe_b64encode(packed).decode().rstrip("="))

    app = Application(http, token_endpoint_auth_method="client_secret_post")
    without_secret = with_changed(app.id, secret=None)
    assert error_of(without_secret.redeem(app.code(me))) == "invalid_grant"
    assert without_secret.works(without_secret.connect(me))  # it is a client, but another one
    for uri in ("javascript:alert(1)", "http://app.example/"):
        answer = with_changed(app.id, uris=[uri]).ask(me, query={"redirect_uri": uri})
        assert (answer.status_code, answer.headers.get("location")) == (400, None)


def test_a_restored_backup_keeps_a_connection(app, me, store, tmp_path):
    tokens = app.connect(me)
    take_backup(store, tmp_path / "backup")
    settings = Settings(data_dir=tmp_path / "restored")
    restore_backup(settings, tmp_path / "backup")
    with Store(settings) as restored, TestClient(create_app(restored)) as http:
        again = Application(http, app.id)
        assert again.works(tokens)
        assert again.works(again.refresh(tokens).json())


def test_codes_access_tokens_and_idle_connections_expire(app, me, store, later):
    code, tokens = app.code(me), app.connect(me)
    later(601)
    assert error_of(app.redeem(code)) == "invalid_grant"
    assert app.works(tokens)
    later(tokens["expires_in"])
    assert 'error="invalid_token"' in app.post(tokens, PING).headers["www-authenticate"]
    for _ in range(2):
        later((grants.IDLE_DAYS - 1) * 86_400)
        clean_up(store)
        tokens = app.refresh(tokens).json()
        assert app.works(tokens)
    later(grants.IDLE_DAYS * 86_400)
    assert error_of(app.refresh(tokens)) == "invalid_grant"
    clean_up(store)
    assert everything(store)[0]["oauth_connections"] == everything(store)[0]["oauth_access_tokens"] == []


def test_a_client_revokes_its_own_tokens_and_nobody_elses(http, app, me, owner):
    tokens = app.connect(me)
    for token in (tokens["access_token"], tokens["refresh_token"], owner.token):
        assert Application(http).revoke(token).status_code == 200
    assert app.works(tokens)
    assert owner.ok("GET", "/v1/me")
    app.revoke(tokens["access_token"])
    assert not app.works(tokens)
    tokens = app.refresh(tokens).json()
    assert (
        app.revoke(tokens["refresh_token"]).status_code
        == app.revoke(tokens["refresh_token"]).status_code
        == 200
    )
    assert not app.works(tokens)


def test_a_client_that_asks_for_a_secret_must_show_it(http, me):
    app = Application(http, token_endpoint_auth_method="client_secret_basic")
    secret, code = app.registration["client_secret"], app.code(me)
    for answer in (app.redeem(code), app.redeem(code, auth=(app.id, "wrong"))):
        assert (answer.status_code, error_of(answer)) == (401, "invalid_client")
    tokens = app.redeem(code, auth=(app.id, secret), client_id=None).json()
    assert error_of(app.refresh(tokens)) == "invalid_client"
    assert app.works(app.refresh(tokens, client_secret=secret).json())


def test_a_bad_registration_is_refused(http):
    for uri in (
        "http://app.example/callback",
        "http://localhost.app.example/",
        "http://localhost@app.example/",
        "https://good.example\\@app.example/",
        "https://app.example/#part",
        "https://аpp.example/",
        "https:app.example",
        "JavaScript:alert(1)",
        "data:text/html,x",
        "https://app.example/\r\nSet-Cookie: a=b",
        "/callback",
    ):
        assert (
            error_of(http.post("/oauth/register", json={"redirect_uris": [uri]})) == "invalid_redirect_uri"
        ), uri
    for body in (
        [],
        {},
        {"redirect_uris": []},
        {"redirect_uris": CALLBACK},
        {"redirect_uris": [CALLBACK] * 99},
    ):
        assert error_of(http.post("/oauth/register", json=body)) == "invalid_client_metadata", body
    for path in ("register", "token", "revoke"):
        assert http.post(f"/oauth/{path}", content=b"[" * 20_000).status_code == 413
        assert error_of(http.post(f"/oauth/{path}", content=b"\xff[" * 5000))
        assert error_of(http.post(f"/oauth/{path}", headers={"Authorization": "Basic /w="}))


def test_a_flood_of_registrations_stores_nothing_and_locks_nobody_out(http, app, me, visitor, store):
    before = everything(store)
    answers = [http.post("/oauth/register", json={"redirect_uris": [CALLBACK]}) for _ in range(70)]
    assert [answer.status_code for answer in answers] == [201] * 59 + [429] * 11
    assert everything(store) == before
    for each in (app, Application(visitor(client=("192.0.2.1", 1)).http)):
        assert each.works(each.connect(me))


@pytest.mark.settings(allowed_origins="https://app.example")
def test_any_page_may_sign_in_but_only_an_allowed_one_calls_mcp(http):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for origin, may_call in (("https://app.example", True), ("https://other.example", False)):
        preflight = http.options("/oauth/token", headers={"Origin": origin, **asked})
        assert preflight.headers["access-control-allow-origin"] == "*"
        assert preflight.headers["access-control-allow-headers"] == "authorization"
        assert http.options("/mcp", headers={"Origin": origin, **asked}).is_success == may_call
        answer = http.post("/mcp", content=PING, headers={"Origin": origin})
        assert answer.status_code == (401 if may_call else 403)
    assert (
        "WWW-Authenticate"
        in http.post("/mcp", headers={"Origin": "https://app.example"}).headers[
            "access-control-expose-headers"
        ]
    )


@pytest.mark.settings(rate_limit=3)
def test_a_connection_has_one_rate_limit_across_its_access_tokens(app, me):
    tokens = app.connect(me)
    assert [app.post(tokens, PING).status_code for _ in range(4)] == [200, 200, 200, 429]
    assert app.post(app.refresh(tokens).json(), PING).status_code == 429
