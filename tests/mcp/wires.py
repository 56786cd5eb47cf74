"""MCP spoken byte by byte, over each transport."""

import json
import os
import subprocess
import tempfile

from tests.support.server import CARREL

MODERN = "2026-07-28"
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def request(method, params=None, request_id=1):
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params or {}}).encode()


class Wire:
    def ask(self, method, **params):
        return self.exchange(request(method, params))

    def result(self, method, **params):
        reply = self.ask(method, **params)
        assert "result" in reply, reply
        return reply["result"]

    def call(self, tool, /, **arguments):
        return self.result("tools/call", name=tool, arguments=arguments)


class Posts(Wire):
    def __init__(self, agent, query=""):
        self.agent, self._url = agent, f"{agent.url}/mcp{query}"

    def post(self, body, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.agent.api.request("POST", self._url, content=body, headers=headers)

    def exchange(self, body):
        return self.post(body).json()


class Pipes(Wire):
    """A running `carrel mcp`. Use it in a `with`, which checks that it ends well and says nothing more."""

    def __init__(self, env, *arguments, command=CARREL):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*command, "mcp", *arguments],
            env={**os.environ, **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )

    def send(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.stderr()
        return json.loads(line)

    def exchange(self, line):
        self.send(line)
        return self.receive()

    def stderr(self):
        self._log.seek(0)
        return self._log.read()

    def __enter__(self):
        return self

    def __exit__(self, failure, *details):
        if failure:
            self.process.kill()
        rest, _ = self.process.communicate(timeout=60)
        assert failure or (self.process.returncode, rest, "Traceback" in self.stderr()) == (0, b"", False)
