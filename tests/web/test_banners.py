"""What a page says once it is no longer live, and what else of the accounts' screens needs a browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.server import wait_until
from tests.web.test_in_browser import tab_to

pytestmark = pytest.mark.slow


def test_both_banners_show_on_a_page_that_has_long_been_open(site, open_page):
    case, page = site.case(), open_page("owner")
    page.clock.install()
    with page.expect_response(lambda response: response.url.endswith("/events")):
        page.goto(case.url)
    with page.expect_response(
        lambda response: "icon" in response.url and response.request.resource_type == "fetch"
    ):
        page.clock.fast_forward(21_000)  # the page's first check finds all well

    out_of_reach = page.get_by_text("Carrel is out of reach")
    page.route("**/*icon*", lambda route: route.abort())  # the browser gets no event, as when a server dies

    def is_told_after_the_next_check():
        page.clock.fast_forward(21_000)
        return out_of_reach.is_visible()

    wait_until(is_told_after_the_next_check)
    page.unroute("**/*icon*")
    expect(out_of_reach).to_be_hidden()

    page.context.request.post("/sign-in", form={"do": "sign-out"})
    case.agent.write("later.txt", "a")
    expect(page.get_by_text("Your sign-in has ended")).to_be_visible()


def test_a_screen_that_follows_no_changes_tells_of_the_sign_ins_end_too(site, open_page):
    page = open_page("owner")
    page.clock.install()
    page.goto("/trash")
    ended = page.get_by_text("Your sign-in has ended")
    with page.expect_response("**/sign-in"):
        page.clock.fast_forward(21_000)
    expect(ended).to_be_hidden()
    page.context.request.post("/sign-in", form={"do": "sign-out"})
    page.clock.fast_forward(21_000)
    expect(ended).to_be_visible()


def test_the_docs_example_renames_a_case_and_keeps_its_number(site, open_page):
    page = open_page()
    page.goto("/docs#/Cases/update_case")
    route = page.locator("#operations-Cases-update_case")
    route.get_by_role("button", name="Try it out").click(timeout=120_000)  # Swagger UI computes for seconds
    expect(route.locator("textarea")).not_to_have_value("")
    assert json.loads(route.locator("textarea").input_value()) == {"title": "A new title"}


def test_a_reference_a_copy_and_a_hold_are_made_by_keyboard_alone(site, open_page):
    admin, page = site.api("admin"), open_page("admin")
    admin.case("Precedents")
    page.goto(f"/cases/{admin.case('Typed')['id']}/settings")

    def go(*names):
        for name in names:
            with page.expect_navigation():
                tab_to(page, name)

    go("References", "Add a reference", "Precedents", "Set the reference", "Settings")
    tab_to(page, "Start a case")
    page.keyboard.type("Typed again")
    go("Create case", "Settings", "Limits and hold", "Place a hold")
    expect(page.get_by_role("heading", name="Typed again")).to_be_visible()
    expect(page.get_by_role("heading", name="On hold", exact=True)).to_be_visible()
