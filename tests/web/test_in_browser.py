"""The page as people use it, in Chromium."""

import itertools
import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from carrel.accounts.users import ensure_user, set_password
from tests.support.api import Agent, Api
from tests.support.server import Server
from tests.web import showcase
from tests.web.chromium import NARROW, WIDE, sign_in

pytestmark = pytest.mark.slow


def press(page, name):
    page.get_by_role("button", name=name).filter(visible=True).last.click()


def follow(page, name, within="main"):
    page.locator(within).get_by_role("link", name=name, exact=True).first.click()


def tab_to(page, name):
    """Press the next control of that name, by keyboard alone."""
    for _ in range(80):
        page.keyboard.press("Tab")
        label = page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")
        if label.partition(":")[0] == name:
            return page.keyboard.press("Enter")
    pytest.fail(f"The keyboard does not reach {name}")


def start_session(page, site, name):
    """Start a session and connect to it, as its agent would with the settings that the page shows."""
    follow(page, "Sessions")
    press(page, "New session")
    page.get_by_role("textbox", name="Name").fill(name)
    press(page, "Start session")
    press(page, "Make a token")
    server = json.loads(page.locator("#mcp-settings").inner_text())["mcpServers"]["carrel"]
    api = Api(site.api("owner").http, server["headers"]["Authorization"].removeprefix("Bearer "))
    return Agent(api, api.ok("GET", server["url"].removesuffix("/mcp")))


def test_a_case_from_signing_in_to_restoring_a_note(site, open_page):
    set_password(site.store, ensure_user(site.store, "owner"), "correct horse")
    page = open_page()
    page.goto("/")
    page.get_by_label("Name").fill("owner")
    page.get_by_label("Password").fill("correct horse")
    press(page, "Sign in")
    press(page, "New case")
    page.get_by_label("Title").fill("Test Case 123")
    page.get_by_label("Case number").fill("2024-CV-001")
    press(page, "Create case")
    expect(page.locator(".place .heading")).to_contain_text("Test Case 123 2024-CV-001")
    tree = page.get_by_role("navigation", name="File tree").get_by_role("link")
    expect(tree).to_have_text(["documents", "drafts", "final", "Notes", "research", "README.md"])

    first, second = start_session(page, site, "First"), start_session(page, site, "Second")
    follow(page, "Files")
    expect(page.get_by_text("No notes yet")).to_be_visible()
    page.evaluate("window.stayed = true")
    first.write("Notes/finding.md", "The notice was late.\n", description="About the notice")
    expect(page.locator("#content").get_by_text("About the notice")).to_be_visible()
    expect(tree.filter(has_text="finding.md")).to_be_visible()
    assert page.evaluate("window.stayed")
    original = "_Description: About the notice_\n\nThe notice was late.\n"
    assert second.read("Notes/finding.md") == original

    follow(page, "finding.md")
    follow(page, "Edit")
    page.get_by_role("textbox", name="Text of").fill(original.replace("late", "in time"))
    press(page, "Save")
    expect(page.locator(".prose")).to_have_text("The notice was in time.")
    assert second.read("Notes/finding.md") == original.replace("late", "in time")

    follow(page, "Versions")
    expect(page.locator(".changes li").last).to_contain_text("by First for owner")
    page.get_by_role("link", name="View").last.click()
    press(page, "Restore this version")
    expect(page.locator(".prose")).to_have_text("The notice was late.")
    assert second.read("Notes/finding.md") == original
    assert page.errors == []


def test_a_member_sees_the_case_only_while_they_are_one(site, open_page):
    case, owner, other = site.case("Shared matter"), open_page("owner"), open_page("second")
    other.goto("/")
    expect(other.get_by_text("No cases yet")).to_be_visible()
    assert other.goto(case.url).status == 404
    owner.goto(f"{case.url}/settings")
    owner.get_by_label("User’s name").fill("second")
    press(owner, "Add member")
    expect(owner.get_by_text("second is now a member")).to_be_visible()
    other.goto("/")
    follow(other, "Shared matter")
    expect(other.get_by_role("heading", name="Shared matter")).to_be_visible()
    press(owner, "Remove")
    expect(owner.get_by_role("dialog")).to_contain_text("second loses the case")
    assert site.api("second").ok("GET", f"/v1/cases/{case.id}")
    press(owner, "Remove member")
    expect(other.get_by_role("heading", name="Not found")).to_be_visible()  # the open page goes by itself
    other.goto("/")
    expect(other.get_by_text("No cases yet")).to_be_visible()


def test_an_empty_history_and_the_tree_follow_changes_and_keep_the_keyboards_place(site, open_page):
    case, page = site.case(), open_page("owner")
    page.goto(f"{case.url}/history")
    (case.root / "drafts/by-hand.txt").write_text("from another program")
    expect(page.get_by_role("link", name="drafts/by-hand.txt", exact=True)).to_be_visible()
    follow(page, "Files")
    toggle = page.get_by_role("button", name="Contents of drafts")
    toggle.press("Enter")
    expect(page.locator("#tree").get_by_role("link", name="by-hand.txt")).to_be_visible()
    case.agent.write("drafts/b.txt", "b")
    expect(page.locator("#tree").get_by_role("link", name="b.txt")).to_be_visible()
    expect(toggle).to_be_focused()


def test_a_folder_is_made_and_deleted_by_keyboard_alone(site, open_page):
    case, page = site.case(), open_page("owner")

    page.goto(case.url)
    tab_to(page, "New folder")
    with page.expect_navigation():
        page.keyboard.type("Exhibits\n")
    assert (case.root / "Exhibits").is_dir()
    tab_to(page, "More actions")
    tab_to(page, "Delete")
    with page.expect_navigation():
        tab_to(page, "Delete")
    assert not (case.root / "Exhibits").exists()


def test_the_historys_rows_stay_put_and_take_back_asks_first(site, open_page):
    case, page = site.case(), open_page("owner")
    case.agent.write("aimed-at.txt", "a")
    page.goto(f"{case.url}/history")
    box = page.get_by_role("link", name="Take back").bounding_box()
    case.agent.write("newer.txt", "b")
    expect(page.get_by_text("There are newer changes")).to_be_visible()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(page.locator(".effects")).to_contain_text("aimed-at.txt")
    assert (case.root / "aimed-at.txt").exists()
    press(page, "Take back")
    expect(page.get_by_text("Taken back: aimed-at.txt")).to_be_visible()
    assert [path.name for path in case.root.glob("*.txt")] == ["newer.txt"]
    case.agent.write("newest.txt", "c")
    follow(page, "Show them")
    expect(page.locator(".changes li").first).to_contain_text("newest.txt")


def test_settings_that_were_opened_earlier_keep_a_colleagues_case_number(site, open_page):
    case, page = site.case("Two\nlines"), open_page("owner")
    page.goto(f"{case.url}/settings")
    site.api("owner").ok("PATCH", f"/v1/cases/{case.id}", {"case_number": "7", "title": "Theirs"})
    press(page, "Save")
    expect(page.locator(".place .heading")).to_contain_text("Theirs 7")
    page.get_by_label("Case number").fill("mine")
    site.api("owner").ok("PATCH", f"/v1/cases/{case.id}", {"case_number": "8"})
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("to '8' meanwhile")
    page.get_by_role("button", name="Save").hover()
    page.mouse.down(click_count=2)  # the rest of a double click
    page.mouse.up(click_count=2)
    assert page.evaluate("document.querySelector('form[aria-busy]')") is None
    assert site.api("owner").ok("GET", f"/v1/cases/{case.id}")["case_number"] == "8"


def test_a_new_user_gets_their_password_though_the_sign_in_ended_and_the_name_was_taken(site, open_page):
    page = open_page("admin")
    page.goto("/users")
    press(page, "New user")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill("correct horse")
    page.context.clear_cookies()
    press(page, "Add user")
    page.get_by_text("Use a token instead").click()
    page.get_by_label("Token").fill(site.api("admin").token)
    page.get_by_label("The new password, again").fill("correct horse")
    press(page, "Sign in and go on")
    page.get_by_label("Name").fill("newcomer")
    press(page, "Add user")  # the browser holds it back, since the password is gone again
    page.get_by_label("Password").fill("correct horse")
    press(page, "Add user")
    expect(page.get_by_text("newcomer can now sign in")).to_be_visible()


def test_messages_and_checkpoints_follow_changes_and_leave_open_what_was_opened(site, open_page):
    case, page, other = site.case(), open_page("owner"), open_page("owner")
    api, messages = case.agent.api, f"{case.agent.url}/messages"
    api.ok("POST", messages, {"role": "assistant", "content": "Hello", "metadata": {"thinking": "A thought"}})
    other.goto(f"{case.url}/checkpoints")
    page.goto(f"/sessions/{case.agent.id}/messages")
    page.get_by_text("Thinking").click()
    with page.expect_response(lambda response: response.status == 204):
        pass  # the refresh with which the stream begins is over
    api.ok("POST", messages, {"role": "user", "content": "A later word"})
    api.ok("POST", f"{case.agent.workspace}/checkpoints", {"name": "A later checkpoint"})
    expect(page.get_by_text("A later word")).to_be_visible()
    expect(page.get_by_text("A thought")).to_be_visible()
    expect(other.get_by_text("A later checkpoint")).to_be_visible()


def test_the_page_says_when_the_network_is_gone_and_when_it_is_back(open_page):
    page = open_page("owner")
    page.goto("/")
    page.context.set_offline(True)
    expect(page.get_by_text("Carrel is out of reach")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("Carrel is out of reach")).to_be_hidden()
    page.context.set_offline(True)  # also on a page that has found all well before
    expect(page.get_by_text("Carrel is out of reach")).to_be_visible()


def test_the_page_says_when_the_server_has_stopped(site, browser):
    settings = site.store.settings
    env = {"CARREL_DATA_DIR": str(settings.data_dir), "CARREL_DATABASE_URL": settings.database_url or ""}
    with Server(env) as server, browser.new_context(base_url=server.url) as context:
        sign_in(context, site.api("owner").token)
        page = context.new_page()
        with page.expect_response(lambda response: response.url.endswith("/events")):
            page.goto(site.case().url)
        server.stop(signal.SIGKILL)
        expect(page.get_by_text("Carrel is out of reach")).to_be_visible(timeout=15_000)


def test_work_is_taken_back_forked_and_fetched_from_the_trash_by_keyboard_alone(site, open_page):
    case, page = site.case(), open_page("typist")
    agent = site.api("typist").session(name="Typing")
    agent.api.ok("POST", f"{agent.workspace}/checkpoints", {"name": "Start"})
    agent.write("a.txt", "a")
    page.goto(f"/sessions/{agent.id}")

    def go(*names):
        for name in names[:-1]:
            tab_to(page, name)
        with page.expect_navigation():
            tab_to(page, names[-1])

    for name in ("Work", "Take back all", "Take back"):
        go(name)
    assert not (agent.root / "a.txt").exists()
    go("Checkpoints")
    go("Start")
    go("Fork from here", "Make the fork")
    go("Settings")
    go("Delete session", "Delete session")
    go("Trash")
    go("Restore")
    expect(page.get_by_role("heading", name="Fork of Typing")).to_be_visible()
    case.agent.api.ok("PUT", f"/v1/cases/{case.id}/members/typist")
    page.goto(f"{case.url}/settings")
    go("Leave case", "Leave case")
    expect(page.get_by_text("You have left the case")).to_be_visible()


@pytest.fixture
def elsewhere():
    """A second local server. It notes what it is asked, and answers with `page`."""
    other = SimpleNamespace(asked=[], page="")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            other.asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(other.page.encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        other.url = f"http://127.0.0.1:{server.server_port}"
        yield other
        server.shutdown()


@pytest.mark.parametrize(
    "policy",
    [pytest.param(True, marks=pytest.mark.slow), False],
    ids=["with the policy", "by escaping alone"],
)
def test_markup_runs_no_script_and_makes_no_request(site, open_page, elsewhere, policy):
    out = elsewhere.url
    markup = (
        f"\"'></title></textarea><img src={out}/img onerror=alert(1)><script>alert(1);fetch('{out}')</script>"
    )
    prose = f"{markup}\n\n![a]({out}/md) [run](javascript:alert(1))\n\n<link rel=stylesheet href={out}/css>"
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"><image href="{out}/svg"/>'
    svg += f'<script>fetch("{out}/script")</script></svg>'
    case, name = site.case(markup, case_number=markup), "\"'><img src=x onerror=alert(1)>.md"
    owner, agent = case.agent.api, case.agent
    site.api(markup)
    owner.ok("PUT", f"/v1/cases/{case.id}/members/{quote(markup, safe='')}")
    owner.ok("PATCH", agent.url, {"name": markup, "model": markup, "type": markup})
    owner.ok(
        "POST", f"{agent.url}/messages", {"role": markup, "content": prose, "metadata": {"thinking": markup}}
    )
    owner.ok("POST", f"{agent.workspace}/checkpoints", {"name": markup})
    agent.with_token(name=markup)
    (case.root / "Notes" / name).touch()
    agent.write(f"Notes/{name}", prose, description=markup)
    agent.raw("PUT", "a.html", content=prose)
    agent.raw("PUT", "a.svg", content=svg)
    page, alerts, hosts = open_page("owner", bypass_csp=not policy), [], set()
    page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    note, change = (
        quote(f"Notes/{name}"),
        agent.call("file_history", path=f"Notes/{name}")["changes"][0]["id"],
    )
    screens = [
        "",
        f"?path={note}",
        "?path=a.html",
        "?path=a.svg",
        f"/edit?path={note}",
        "/history",
        "/settings",
    ]
    screens += [f"/change?id={change}", "/search?q=<img", "/sessions", "/checkpoints"]
    screens += [f"/take-back?change={change}", f"/entry?id={change}", f"/history?path={note}"]
    own = [f"/sessions/{agent.id}/{screen}" for screen in ("messages", "work", "connect")]
    for address in ["/", *own, *(case.url + screen for screen in screens)]:
        assert page.goto(address).ok
        assert markup in page.locator("main").text_content()
        assert page.locator("[onerror], main script, main link, [href^=javascript]").count() == 0
    for address in ("/view?path=a.html", "/view?path=a.svg", "/download?path=a.svg"):
        with page.expect_download():
            page.evaluate("url => location.assign(url)", case.url + address)
    assert (alerts, elsewhere.asked, hosts, page.errors) == ([], [], {urlsplit(site.url).netloc}, [])

    elsewhere.page = prose  # the same markup does run, where nothing stops it
    page.goto(out)
    assert alerts
    assert "/img" in elsewhere.asked


def test_a_form_posted_from_another_local_origin_changes_nothing(site, open_page, elsewhere):
    case, page = site.case(), open_page("owner")
    page.goto(f"{case.url}/settings")
    token = page.locator("[name=form_token]").first.input_value()  # even if that site had come by it
    elsewhere.page = f"""<form method=post action="{site.url}{case.url}/settings">
        <input name=do value=delete><input name=form_token value={token}><button>Send</button></form>"""
    page.goto(elsewhere.url)
    press(page, "Send")
    expect(page.get_by_text("This form was sent from another site")).to_be_visible()
    assert page.goto(case.url).ok


def test_every_screen_is_accessible_and_fits_a_phone(site, open_page, node_modules):
    """An audit takes a second, so the screens take turns at the two looks."""
    looks = itertools.cycle([(NARROW, "dark"), (WIDE, "light")])
    site.api("member")
    filled, page, faults = showcase.fill(site.api("admin")), open_page("admin"), []
    page.add_init_script(path=node_modules / "axe-core" / "axe.min.js")
    audit = """async () => (await axe.run({iframes: false, preload: false, resultTypes: ["violations"]}))
        .violations.filter(fault => ["serious", "critical"].includes(fault.impact))
        .map(fault => `${fault.id}: ${fault.nodes[0].html}`)"""
    for name in showcase.tour(page, *filled):
        viewport, scheme = next(looks)
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme)
        faults += [(name, scheme, fault) for fault in page.evaluate(audit)]
        page.set_viewport_size(NARROW)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((name, "scrolls sideways"))
        page.set_viewport_size(WIDE)
    assert faults == []
    assert [error for error in page.errors if "status of 4" not in error] == []
