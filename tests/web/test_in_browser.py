"""The page as people use it, in Chromium."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from carrel.accounts.users import ensure_user, set_password
from tests.support.api import Agent, Api, snapshot
from tests.support.server import wait_until
from tests.web import showcase
from tests.web.chromium import NARROW, WIDE


def press(page, name):
    page.get_by_role("button", name=name).filter(visible=True).last.click()


def follow(page, name, within="main"):
    page.locator(within).get_by_role("link", name=name, exact=True).first.click()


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
    expect(other.get_by_role("heading", name="Not found")).to_be_visible()  # the open page goes by itself
    other.goto("/")
    expect(other.get_by_text("No cases yet")).to_be_visible()


def test_the_history_and_the_tree_follow_changes_and_keep_the_keyboards_place(site, open_page):
    case, page = site.case(), open_page("owner")
    page.goto(f"{case.url}/history")
    (case.root / "drafts/by-hand.txt").write_text("from another program")
    case.agent.write("drafts/a.txt", "a")
    expect(page.get_by_role("link", name="drafts/a.txt")).to_be_visible()
    follow(page, "Files")
    toggle = page.get_by_role("button", name="Contents of drafts")
    toggle.press("Enter")
    expect(page.locator("#tree").get_by_role("link", name="by-hand.txt")).to_be_visible()
    case.agent.write("drafts/b.txt", "b")
    expect(page.locator("#tree").get_by_role("link", name="b.txt")).to_be_visible()
    expect(toggle).to_be_focused()


def test_a_folder_is_made_and_deleted_by_keyboard_alone(site, open_page):
    case, page = site.case(), open_page("owner")

    def tab_to(name):
        for _ in range(60):
            page.keyboard.press("Tab")
            if (
                page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")
                == name
            ):
                return page.keyboard.press("Enter")
        pytest.fail(f"The keyboard does not reach {name}")

    page.goto(case.url)
    tab_to("New folder")
    with page.expect_navigation():
        page.keyboard.type("Exhibits\n")
    assert (case.root / "Exhibits").is_dir()
    tab_to("More actions")
    tab_to("Delete")
    with page.expect_navigation():
        tab_to("Delete")
    assert not (case.root / "Exhibits").exists()


def test_dropped_files_are_uploaded_and_replace_nothing_unasked(site, open_page, tmp_path):
    case, page = site.case(), open_page("owner")
    (tmp_path / "bundle/inner").mkdir(parents=True)
    (tmp_path / "bundle/inner/50% #1.bin").write_bytes(content := bytes(range(256)) * 20_000)
    (tmp_path / "README.md").write_text("another")
    page.goto(case.url)
    devtools = page.context.new_cdp_session(page)
    data = {
        "items": [],
        "files": [str(tmp_path / "bundle"), str(tmp_path / "README.md")],
        "dragOperationsMask": 1,
    }
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})
    expect(page.locator("#content").get_by_role("link", name="bundle")).to_be_visible()
    assert (case.root / "bundle/inner/50% #1.bin").read_bytes() == content
    expect(page.get_by_text("A file has this name")).to_be_visible()
    assert case.agent.read("README.md").startswith("# This case")
    press(page, "Replace")
    expect(page.locator("#uploads")).to_be_hidden()
    assert case.agent.read("README.md") == "another"


def test_an_upload_shows_progress_and_leaves_nothing_when_cancelled(site, open_page, tmp_path):
    case, page = site.case(), open_page("owner")
    (tmp_path / "big.bin").write_bytes(bytes(40 << 20))
    before = snapshot(case.root)
    page.goto(case.url)
    slowly = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 1 << 20}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slowly)
    page.locator("#picker").set_input_files(tmp_path / "big.bin")
    wait_until(lambda: 0 < page.get_by_role("progressbar").evaluate("bar => bar.value") < 1)
    wait_until(lambda: any(case.root.glob(".carrel-tmp-*")))
    press(page, "Cancel")
    wait_until(lambda: not any(case.root.glob(".carrel-tmp-*")))
    assert snapshot(case.root) == before


def test_an_edit_outlives_its_sign_in(site, open_page):
    case, page = site.case(), open_page("owner")
    case.agent.write("a.txt", "\nfirst\n")
    page.goto(f"{case.url}/edit?path=a.txt")
    page.keyboard.press("Control+End")
    page.keyboard.type("second\n")
    page.context.clear_cookies()
    page.keyboard.press("Control+s")
    page.get_by_text("Use a token instead").click()
    page.get_by_label("Token").fill(site.api("owner").token)
    press(page, "Sign in and go on")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert (case.root / "a.txt").read_bytes() == b"\nfirst\nsecond\n"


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


@pytest.mark.parametrize("policy", [True, False], ids=["with the policy", "by escaping alone"])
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
    for address in ["/", f"/sessions/{agent.id}/messages", *(case.url + screen for screen in screens)]:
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


@pytest.mark.slow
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
