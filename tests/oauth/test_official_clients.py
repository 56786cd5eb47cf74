"""The official clients and Chromium, with two replicas that take the requests in turn."""

import json
import re
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import anyio
import anyio.from_thread
import httpx
import httpx2
import mcp
import pytest
from mcp.client.oauth import AuthorizationFailedError, BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from tests.oauth.application import Application
from tests.support.api import Api
from tests.support.server import Server
from tests.web.chromium import NARROW, WIDE, sign_in
from tests.web.conftest import case_of

pytestmark = pytest.mark.slow

AUDIT = """async () => (await axe.run({iframes: false, preload: false, resultTypes: ["violations"]}))
    .violations.map(fault => `${fault.id}: ${fault.nodes[0].html}`)"""


@contextmanager
def serving(answer):
    """The URL of a server that answers each request with `answer(request, body)`, an httpx response."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            response = answer(self, self.rfile.read(int(self.headers.get("content-length", 0))))
            self.send_response_only(response.status_code)
            for name, value in response.headers.multi_items():
                self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(response.content)

        do_GET = do_POST = do_PUT = do_DELETE = respond

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def site(store, env, token_of, browser):
    """Two replicas behind one address, a case with a file, and a browser's page that is not signed in."""
    with ExitStack() as stack:
        replicas = cycle([stack.enter_context(Server(env)) for _ in range(2)])
        transport = stack.enter_context(httpx.HTTPTransport())

        def relay(request, body):
            if request.path.partition("?")[0].endswith("/events"):  # which would never end
                return httpx.Response(204)
            url = next(replicas).url + request.path
            response = transport.handle_request(
                httpx.Request(request.command, url, headers=request.headers.items(), content=body)
            )
            response.read()
            return response

        url = stack.enter_context(serving(relay))
        http = stack.enter_context(httpx.Client(base_url=url, timeout=60))
        owner = Api(http, token_of("admin"))
        case_of(owner).agent.write("a.txt", "The rent is due.")
        context = stack.enter_context(browser.new_context(base_url=url, viewport=WIDE))
        yield SimpleNamespace(mcp=f"{url}/mcp", http=http, owner=owner, page=context.new_page())


def consent(site, url):
    """Sign in and allow, by keyboard. Returns the URL that the browser is sent to."""
    page = site.page
    page.goto(url)
    page.get_by_text("Use a token instead").press("Enter")
    page.get_by_label("Token").fill(site.owner.token)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Test Case").press("Enter")
    page.get_by_label("Read-only").press("Space")
    with page.expect_request(re.compile(r"[?&]code=")) as callback:
        page.get_by_role("button", name="Allow").press("Enter")
    expect(page.get_by_text("You can close this tab")).to_be_visible()
    return callback.value.url


def revoke_on_the_page(page, name):
    page.goto("/connections")
    page.get_by_role("button", name=re.compile(f"Revoke ?: {name}")).press("Enter")
    page.get_by_role("button", name="Revoke connection").press("Enter")
    expect(page.get_by_text("Nothing is connected")).to_be_visible()


def test_the_python_client_connects_refreshes_and_is_refused(site):
    to_open, urls = anyio.create_memory_object_stream(1)
    auth = BrowserAuth("Python client", open_url=to_open.send)

    async def read():
        async with (
            httpx2.AsyncClient(auth=auth, timeout=60) as http,
            mcp.Client(streamable_http_client(site.mcp, http_client=http)) as client,
        ):
            return (await client.call_tool("read_file", {"path": "a.txt"})).structured_content["content"]

    with (
        to_open,
        urls,
        anyio.from_thread.start_blocking_portal() as loop,
    ):  # Playwright has this thread's loop
        reading = loop.start_task_soon(read)
        consent(site, loop.call(urls.receive))
        assert reading.result() == "The rent is due."

        first = loop.call(auth.for_server(site.mcp).get_tokens)
        second = loop.call(auth.for_server(site.mcp).refresh)
        assert second.access_token != first.access_token
        assert loop.call(read) == "The rent is due."

        revoke_on_the_page(site.page, "Python client")
        reading = loop.start_task_soon(read)
        site.page.goto(loop.call(urls.receive))  # it has to ask again
        site.page.get_by_role("button", name="Deny").press("Enter")
        expect(site.page.get_by_text("You can close this tab")).to_be_visible()
        with pytest.RaisesGroup(AuthorizationFailedError, allow_unwrapped=True, flatten_subgroups=True):
            reading.result()


def test_the_typescript_client_connects_refreshes_and_is_refused(site, node_modules):
    command = [
        "node",
        Path(__file__).with_name("connect.mjs"),
        node_modules / "@modelcontextprotocol/sdk",
        site.mcp,
    ]
    with (
        serving(lambda *_: httpx.Response(200, text="You can close this tab")) as last_page,
        # As a hosted client does, the callback leads on to another origin.
        serving(lambda *_: httpx.Response(302, headers={"Location": last_page})) as callback,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node,
    ):

        def step(line=""):
            print(line, file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        asked = step(callback)
        assert asked["refused"]
        first = step(consent(site, asked["url"]))
        Application(site.http, first["id"]).revoke(first["tokens"]["access_token"])
        second = step()
        assert first["content"] == second["content"] == "The rent is due."
        assert second["tokens"]["refresh_token"] != first["tokens"]["refresh_token"]
        revoke_on_the_page(site.page, "TypeScript client")
        assert step() == {"refused": True}


def test_the_screens_are_accessible_and_fit_a_phone(site, node_modules):
    page = site.page
    page.add_init_script(path=node_modules / "axe-core" / "axe.min.js")
    sign_in(page.context, site.owner.token)
    case = [site.owner.case(f"Case {number}") for number in range(8)][-1]
    callback = "http://127.0.0.1:1/callback"
    app = Application(site.http, client_name="W" * 80, redirect_uris=[callback])
    consent_url = partial(app.consent_url, redirect_uri=callback)
    page.goto(consent_url(case=case["id"]))
    form = {"do": "allow", "form_token": page.locator("[name=form_token]").first.input_value()}
    page.request.post(page.url, form=form, max_redirects=0)

    page.set_viewport_size(NARROW)
    screens = [consent_url(), consent_url(case=case["id"]), consent_url(code_challenge=None), "/connections"]
    for url, scheme in zip(screens, cycle(["dark", "light"])):
        page.emulate_media(color_scheme=scheme)
        page.goto(url)
        assert "WWW" in page.inner_text("main")
        assert page.evaluate(AUDIT) == [], url
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), url
