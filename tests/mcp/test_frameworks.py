"""The programs for agent frameworks in docs/agents.md, run as printed but for the model.

A scripted model makes the calls in the variable CALLS. Its last answer, which the program prints, is what it was shown.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from carrel.client import Client
from carrel.tools.registry import TOOLS

PAGE = (Path(__file__).parents[2] / "docs" / "agents.md").read_text()
MODELS = Path(__file__).parent / "scripted_models"
MODEL_FILES = {
    "OpenAI Agents SDK": "openai_agents.py",
    "pydantic-ai": "pydantic_ai.py",
    "Vercel AI SDK": "vercel.js",
}
CALLS = [
    ("read_file", {"path": "lease.txt"}),
    ("read_file", {"path": "rent.txt"}),  # a second refusal in a row must not end the run
    ("write_file", {"path": "rent.txt", "content": "900\n"}),
    ("run_script", {"code": "print('A year:', 12 * int(read_text('rent.txt')))"}),
    ("read_file", {"path": "rent.txt"}),
]


def command_for(heading, folder):
    """Save the program under this heading of the page, with the scripted model in place of the named one."""
    example = re.search(rf"^### {heading}\n.*?^```\w+\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[1]
    example, replaced = re.subn(r'(model=|model: )"[^"]+"', r"\1scripted_model", example)
    assert replaced == 1
    model = MODELS / MODEL_FILES[heading]
    guard = MODELS / f"only_loopback{model.suffix}"
    is_python = model.suffix == ".py"
    program = folder / ("agent.py" if is_python else "agent.mjs")
    program.write_text(guard.read_text() + model.read_text() + example)
    return [sys.executable if is_python else "node", program]


@pytest.mark.slow
def test_each_framework_shows_its_model_the_instructions_the_tools_and_their_text(
    server, token_of, node_modules, tmp_path, subtests
):
    (tmp_path / "node_modules").symlink_to(node_modules)
    with Client(server.url, token_of("admin")) as client:
        for heading in MODEL_FILES:
            with subtests.test(heading):
                session = client.create_session()
                variables = {
                    "PATH": os.environ["PATH"],
                    "HOME": str(tmp_path),
                    "CARREL_URL": server.url,
                    "SESSION": session.id,
                    "SESSION_TOKEN": session.create_token()["token"],
                    "CALLS": json.dumps(CALLS),
                }
                command = command_for(heading, tmp_path)
                done = subprocess.run(command, env=variables, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr

                seen = json.loads(done.stdout)
                assert "Notes/ is your memory" in seen["instructions"]
                assert sorted(seen["tools"]) == sorted(TOOLS)
                first_refusal, second_refusal, written, computed, read = seen["results"]
                assert "Error not_found: 'lease.txt' does not exist." in first_refusal
                assert "Error not_found: 'rent.txt' does not exist." in second_refusal
                assert written.startswith("Created rent.txt")
                assert computed.startswith("A year: 10800")
                assert read.startswith("     1\t900\n")
                assert session.read_text("rent.txt") == "900\n"
