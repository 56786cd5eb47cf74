"""The time that `deploy/nginx.conf` gives each route of the application, as nginx itself decides it."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from carrel.server import create_app
from carrel.tools.registry import TOOLS
from tests.support.needs import missing
from tests.support.replicas import NGINX, NGINX_CONF, answers, start_nginx
from tests.support.server import free_port, wait_until

# The routes that may get less than 30 minutes. None of them may take longer because a workspace is large.
SHORT = {
    "GET": """
        / /sign-in /account /users /user /trash /connections /metrics /healthz /readyz /static/*/*
        /.well-known/oauth-authorization-server /.well-known/oauth-protected-resource
        /.well-known/oauth-protected-resource/mcp
        /cases /cases/* /cases/*/settings /cases/*/sessions /cases/*/checkpoints /cases/*/tree /cases/*/events
        /sessions /sessions/* /sessions/*/settings /sessions/*/messages /sessions/*/checkpoints /sessions/*/tree
        /sessions/*/events
        /v1/me /v1/tools /v1/users /v1/trash /v1/holds /v1/link /v1/cases /v1/cases/* /v1/cases/*/members
        /v1/sessions /v1/sessions/* /v1/sessions/*/messages /v1/sessions/*/tokens
        /v1/workspaces/* /v1/workspaces/*/history /v1/workspaces/*/checkpoints /v1/workspaces/*/references
        /v1/workspaces/*/limits /v1/workspaces/*/events /v1/workspaces/*/files /v1/workspaces/*/files/*
    """,
    "PUT": "/v1/link /v1/workspaces/*/files/*",
    "PATCH": "/v1/cases/* /v1/sessions/*",
    "POST": """
        /sign-in /oauth/register /oauth/token /oauth/revoke
        /v1/uploads /v1/workspaces/*/links /v1/sessions/*/messages /v1/sessions/*/tokens
        /v1/sessions/*/tools/create_directory /v1/sessions/*/tools/list_files /v1/sessions/*/tools/read_file
        /v1/sessions/*/tools/search_files /v1/sessions/*/tools/file_history
    """,
}


class Empty(BaseHTTPRequestHandler):
    def answer(self):
        self.send_response(204)
        self.end_headers()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def proxy(tmp_path):
    """The shipped file, but each `proxy_read_timeout` also names itself in a header, which is inherited alike."""
    if not NGINX:
        missing("nginx is not installed")
    site = re.sub(r"proxy_read_timeout (\w+);", r"\g<0> add_header Timeout \1;", NGINX_CONF.read_text())
    port = free_port()
    with ThreadingHTTPServer(("127.0.0.1", 0), Empty) as replica:
        threading.Thread(target=replica.serve_forever, daemon=True).start()
        nginx = start_nginx(site, tmp_path, port, [replica.server_port] * 2)
        try:
            wait_until(lambda: nginx.poll() is not None or answers(f"http://127.0.0.1:{port}/healthz"))
            assert nginx.poll() is None, (tmp_path / "nginx.log").read_text()
            with httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
                yield client
        finally:
            nginx.terminate()
            nginx.wait()
            replica.shutdown()


def every_route(app):
    """Each method and path, with `*` for a parameter. Each tool counts as a route."""
    for route in app.routes:
        for path in {route.path.replace("/tools/{name}", f"/tools/{tool}") for tool in TOOLS}:
            for method in route.methods - {"HEAD", "OPTIONS"}:
                yield method, re.sub(r"{.*?}", "*", path)


def test_every_route_gets_thirty_minutes_unless_it_is_known_to_be_short(proxy, store):
    routes = set(every_route(create_app(store)))
    short = {route for route in routes if proxy.request(*route).headers["Timeout"] != "30m"}
    assert short == {(method, path) for method, paths in SHORT.items() for path in paths.split()}
    assert routes - short >= {
        ("POST", "/mcp"),
        ("POST", "/trash"),
        ("POST", "/cases/*/checkpoint"),
        ("POST", "/v1/sessions/*/fork"),
        ("POST", "/v1/sessions/*/tools/change_files"),
        ("POST", "/v1/sessions/*/tools/run_script"),
        ("DELETE", "/v1/sessions/*"),
    }
