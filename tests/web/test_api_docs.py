"""`/docs`, the Swagger UI."""

import re

import pytest
from playwright.sync_api import expect


@pytest.mark.slow
def test_a_route_is_tried_with_a_token_and_nothing_comes_from_another_host(site, open_page):
    site.case("Seen in the docs")
    page, asked = open_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("/docs")
    expect(page.get_by_text("carrel users token NAME")).to_be_visible()
    expect(page.locator("#operations-Health-metrics")).to_contain_text("(admin)")

    page.get_by_role("button", name="Authorize", exact=True).click()
    dialog = page.locator(".modal-ux")
    dialog.get_by_role("textbox").fill(site.api("owner").token)
    dialog.get_by_role("button", name="Apply credentials").click()
    dialog.get_by_role("button", name="Close").last.click()

    route = page.locator("#operations-Cases-list_cases")
    route.get_by_text("/v1/cases").click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_role("button", name="Execute").click()
    answer = route.locator(".live-responses-table .response")
    expect(answer.locator(".response-col_status")).to_have_text("200")
    expect(answer).to_contain_text("Seen in the docs")
    assert [url for url in asked if not url.startswith((f"{site.url}/", "data:"))] == []
    assert page.errors == []


def test_the_routes_marked_for_admins_are_those_that_refuse_another_user(http, owner):
    marked, refusing = set(), set()
    for path, operations in http.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if operation["summary"].endswith("(admin)"):
                marked.add((method, path))
            if owner.request(method.upper(), re.sub(r"{\w+}", "none", path)).status_code == 403:
                refusing.add((method, path))
    assert marked == refusing - {("post", "/mcp")}  # that takes a session's token, and no user's
    assert ("get", "/v1/cursor/sessions") in marked
