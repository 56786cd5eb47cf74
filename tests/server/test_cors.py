"""`CARREL_ALLOWED_ORIGINS`, as the headers show it. tests/web/test_other_origin.py has a real browser."""

import pytest

from carrel.errors import CarrelError
from carrel.settings import load_settings

PAGE = "https://app.example"
allowed = pytest.mark.settings(
    allowed_origins="http://other.example:81, https://App.example:443/", rate_limit=4
)


def preflight(http, url, origin=PAGE):
    asked = {
        "Access-Control-Request-Method": "PUT",
        "Access-Control-Request-Headers": "authorization,if-match",
    }
    return http.options(url, headers={"Origin": origin, **asked})


def cors_headers(response):
    return {name: value for name, value in response.headers.items() if name.startswith("access-control-")}


@allowed
def test_a_preflight_needs_no_token_and_allows_no_cookies(agent, http):
    for url in (
        f"{agent.workspace}/files/a.txt",
        f"{agent.url}/tools/read_file",
        f"{agent.url}/mcp",
        "/v1/link",
    ):
        response = preflight(http, url)
        assert response.is_success
        assert response.headers["access-control-allow-origin"] == PAGE
        assert response.headers["access-control-allow-headers"] == "authorization,if-match"
        assert "access-control-allow-credentials" not in response.headers


@allowed
def test_a_page_can_read_results_and_every_kind_of_refusal(agent, http):
    headers = {"Origin": PAGE}
    responses = [
        agent.post("list_files", headers),
        agent.post("read_file", headers, path="absent"),
        agent.api.request("POST", "/v1/cases", headers=headers),
        agent.post("list_files", headers),
        http.get("/v1/cases", headers=headers),
    ]
    assert [response.status_code for response in responses] == [200, 404, 422, 429, 401]
    for response in responses:
        assert response.headers["access-control-allow-origin"] == PAGE
        assert "Origin" in response.headers["vary"]
        exposed = response.headers["access-control-expose-headers"].lower().split(", ")
        assert {"etag", "retry-after", "carrel-error-code", "x-request-id"} <= set(exposed)


@allowed
def test_other_origins_and_the_web_page_stay_closed(owner, http):
    for origin in ("http://app.example", "https://app.example.other.example", "http://other.example", "null"):
        assert cors_headers(preflight(http, "/v1/cases", origin)) == {}
        response = owner.request("GET", "/v1/cases", headers={"Origin": origin})
        assert "access-control-allow-origin" not in response.headers
    for url in ("/", "/sign-in", "/metrics"):
        assert (
            cors_headers(preflight(http, url)) == cors_headers(http.get(url, headers={"Origin": PAGE})) == {}
        )


def test_unset_it_opens_nothing(owner, http):
    response = owner.request("GET", "/v1/cases", headers={"Origin": PAGE})
    assert cors_headers(response) == cors_headers(preflight(http, "/v1/cases")) == {}
    assert "vary" not in response.headers


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("https://bücher.example/shop", "https://xn--bcher-kva.example"),
        ("http://[::1]:3000,", "http://[::1]:3000"),
        ("capacitor://localhost", "capacitor://localhost"),
    ],
)
def test_an_origin_is_taken_as_a_browser_sends_it(written, sent):
    assert load_settings(allowed_origins=written).allowed_origins == sent


@pytest.mark.parametrize(
    "written", ["*", "https://*.example", "localhost:3000", "https://", "http://a.example:x"]
)
def test_what_could_never_match_is_refused_at_the_start(written):
    with pytest.raises(CarrelError, match="CARREL_ALLOWED_ORIGINS"):
        load_settings(allowed_origins=written)


@pytest.mark.parametrize("written", ["carrel.example.com", "carrel.example.com:8443/files"])
def test_a_public_address_without_its_scheme_is_refused(written):
    with pytest.raises(CarrelError, match="CARREL_PUBLIC_URL"):
        load_settings(public_url=written)
