"""The MCP conformance suite and the Inspector's command line, against a real server and `carrel mcp`.

The suite's authorization scenarios are run too. For those, this signs in and consents in place of a person.

Run `python -m checks.mcp_suites`. It needs Node.js 22, and installs both (about 300 packages) on
its first run. It exits with 1 if a scenario that needs no fixture fails, or a call does.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

from carrel.tools.registry import TOOLS
from run import TOOLS as INSTALLED
from tests.mcp.calls import CALLS
from tests.oauth.application import Application
from tests.support.api import Api
from tests.support.server import CARREL, Server, free_port
from tests.web.visitor import Visitor

PACKAGES = (
    "@modelcontextprotocol/conformance@0.1.16",
    "@modelcontextprotocol/inspector@2.12.0",
    "conformance-alpha@npm:@modelcontextprotocol/conformance@0.2.0-alpha.12",  # only it has `authorization`
)
STABLE_SUITE = "@modelcontextprotocol/conformance/dist/index.js"
ALPHA_SUITE = "conformance-alpha/dist/index.js"
OAUTH_REVISIONS = ("2025-11-25", "2026-07-28")

NEEDS_FIXTURES = re.compile(
    "tools-call-|elicitation-|prompts-get-|json-schema-|server-sse-polling|resources-(read|templates|(un)?subscribe)"
)
"""These ask for the suite's own `test_*` tools and prompts, or its `test://` resources."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", type=Path, default=INSTALLED / "mcp", help="where they are installed")
    modules = _install(parser.parse_args().packages)
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        with Server({"CARREL_DATA_DIR": str(data)}) as server, httpx.Client(base_url=server.url) as http:
            admin = Api(http, (data / "admin.token").read_text().strip())
            agent = admin.session().with_token()
            url, token = f"{server.url}{agent.url}/mcp", agent.api.token
            servers = {
                "http": {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}},
                "stdio": {
                    "command": CARREL[0],
                    "args": [*CARREL[1:], "mcp", "--session", "inspector", "--data-dir", str(data)],
                },
            }
            (config := Path(folder, "mcp.json")).write_text(json.dumps({"mcpServers": servers}))
            with _adding_token(url, token) as open_url:
                faults = _conform(modules, open_url, Path(folder, "results"))
            for revision in OAUTH_REVISIONS:
                faults += _authorize(modules, server.url, admin.token, revision, Path(folder, revision))
            faults += sum(_inspect(modules / ".bin", config, name) for name in servers)
    print(f"{faults} faults")
    return int(faults > 0)


def _install(folder: Path) -> Path:
    modules = folder / "node_modules"
    if not (modules / ALPHA_SUITE).exists():
        subprocess.run(["npm", "install", "--no-audit", "--prefix", folder, *PACKAGES], check=True)
    return modules


def _inspect(programs: Path, config: Path, server: str) -> int:
    def ask(*arguments: str) -> Any:
        command = [str(programs / "mcp-inspector"), "--cli", "--config", str(config), "--server", server]
        env = {**os.environ, "HOME": str(config.parent), "MCP_INSPECTOR_SECRET_STORE": "memory"}
        done = subprocess.run(
            [*command, "--connect-timeout", "0", *arguments], env=env, capture_output=True, text=True
        )
        if done.returncode or "Warning" in done.stderr:
            print(done.stderr, file=sys.stderr)
        return {"isError": True} if done.returncode else json.loads(done.stdout)

    listed = [tool["name"] for tool in ask("--method", "tools/list", "--strict").get("tools", ())]
    calls: dict[str, str] = {}
    for name, arguments, _ in CALLS:
        if name in TOOLS:  # the Inspector refuses an unknown one itself
            calls.setdefault(name, json.dumps(arguments))
    calls["write_file"] = json.dumps(
        {"path": "a/b.txt", "content": "two\nthree\n"}
    )  # what the others work on
    failed = [
        name
        for name, arguments in calls.items()
        if ask("--method", "tools/call", "--tool-name", name, "--tool-args-json", arguments)["isError"]
    ]
    print(f"Inspector over {server}: {len(listed)} tools listed. Failed calls: {', '.join(failed) or 'none'}")
    if listed != list(TOOLS):
        return len(failed) + 1
    return len(failed)


def _conform(modules: Path, url: str, results: Path) -> int:
    command = [
        "node",
        str(modules / STABLE_SUITE),
        "server",
        "--url",
        url,
        "--suite",
        "all",
        "-o",
        str(results),
    ]
    subprocess.run(command, capture_output=True)
    return _count_faults(results)


def _authorize(modules: Path, url: str, token: str, revision: str, results: Path) -> int:
    """Run the authorization scenarios. The suite prints the consent screen's URL, and waits for the redirect."""
    print(f"Authorization, revision {revision}:")
    with httpx.Client(base_url=url, follow_redirects=True, timeout=60) as http:
        person = Visitor(http)
        person.sign_in(token=token)
        client = Application(http, redirect_uris=["http://127.0.0.1/callback"])
        command = [
            "node",
            str(modules / ALPHA_SUITE),
            "authorization",
            "--url",
            url,
            "--spec-version",
            revision,
        ]
        command += ["--client-id", client.id, "--resource", client.resource]
        command += ["--port", str(free_port()), "-o", str(results)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as suite:
            for line in suite.stdout or ():
                if line.startswith(f"{url}/oauth/authorize?"):
                    person.does(line.strip(), "allow")
    return _count_faults(results)


def _count_faults(results: Path) -> int:
    reports = sorted(results.glob("*/checks.json"))
    faults = int(not reports)
    for report in reports:
        scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", report.parent.name)
        statuses = [check["status"] for check in json.loads(report.read_text())]
        if NEEDS_FIXTURES.match(scenario):
            print(f"  needs a fixture  {scenario}")
        else:
            failed = "FAILURE" in statuses or not statuses
            faults += failed
            print(f"  {'FAILED' if failed else 'passed':<15}  {scenario} ({', '.join(statuses).lower()})")
    return faults


@contextmanager
def _adding_token(url: str, token: str) -> Iterator[str]:
    """The suite cannot send a token, so a relay adds one and passes on all else, `Host` and `Origin` too."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {**self.headers, "Authorization": f"Bearer {token}"}
            response = http.request(self.command, url, content=body, headers=headers)
            self.send_response_only(response.status_code)
            for name, value in response.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.content)

        do_GET = do_POST = do_DELETE = relay

    with httpx.Client(timeout=60) as http, ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{relay.server_port}/mcp"
        relay.shutdown()


if __name__ == "__main__":
    sys.exit(main())
