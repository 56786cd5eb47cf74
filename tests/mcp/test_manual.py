"""docs/agents.md and its examples, run as printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.mcp.wires import HELLO, request

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "agents.md").read_text()
MARK = "=== next ==="


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_page_and_the_examples_work_as_printed(server, env, token_of, tmp_path):
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks("console")), re.MULTILINE)
    examples = {
        "mcp_stdio.py": "Notes/lease.md (60 bytes): Lease terms\nNotes/plan.md (48 bytes): What to do next\n",
        "mcp_http.py": "['Notes', 'Notes/lease.md', 'Notes/plan.md', 'rent.csv']\n",
    }
    steps += [(f"'{sys.executable}' '{ROOT}/examples/{name}'", said) for name, said in examples.items()]
    script = ["set -e; claude() { :; }", *blocks("sh"), *(f"echo {MARK}; {command}" for command, _ in steps)]
    script.append(f"echo {MARK}; echo $SESSION $SESSION_TOKEN")
    variables = {**os.environ, **env, "CARREL_URL": server.url, "CARREL_TOKEN": token_of("admin")}
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr

    _, *outputs, secrets = done.stdout.split(f"{MARK}\n")
    assert len(steps) > len(examples)
    for (_, shown), printed in zip(steps, outputs, strict=True):
        assert re.fullmatch(re.escape(shown).replace("…", r"[\w-]+"), printed), printed
    assert "input_schema" in json.loads((tmp_path / "tools.json").read_text())["tools"][0]

    variables["SESSION"], variables["SESSION_TOKEN"] = secrets.split()
    settings = [re.sub(r"\$\{env:(\w+)}", lambda name: variables[name[1]], block) for block in blocks("json")]
    local, remote = (json.loads(block)["mcpServers"]["carrel"] for block in settings)
    hello = request("initialize", HELLO)
    over_http = httpx.post(remote["url"], headers=remote["headers"], content=hello, timeout=60).json()
    over_stdio = subprocess.run(
        [local["command"], *local["args"]], input=hello, env=variables, capture_output=True
    )
    assert json.loads(over_stdio.stdout) == over_http
    assert over_http["result"]["serverInfo"]["name"] == "carrel"
