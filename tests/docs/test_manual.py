"""The reference is current, and the README's commands work."""

import os
import re
import shlex
import stat
import subprocess
from pathlib import Path

import pytest

from checks import reference
from tests.support.server import CARREL, Server

ROOT = Path(__file__).parents[2]


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(script, cwd, **env):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=cwd,
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run `python -m checks.reference`."


def test_every_command_has_an_example():
    assert [
        words for words, command in reference.commands() if f"carrel {words}" not in (command.epilog or "")
    ] == []


@pytest.mark.slow
def test_the_readmes_and_the_manuals_commands_work_together_and_survive_a_restart(tmp_path):
    start, call = shell_blocks("README.md")
    assert re.match("python3 run.py serve +#", start)  # with no option, as `Server` starts it
    env, carrel = {"HOME": str(tmp_path), "XDG_DATA_HOME": ""}, shlex.join(CARREL)
    call = call.replace("python3 run.py", carrel)
    with Server(env) as server:
        assert run(call.replace("http://127.0.0.1:8000", server.url), tmp_path, **env).endswith(
            "What to do next"
        )
    [token_file] = tmp_path.rglob("admin.token")
    assert stat.S_IMODE(token_file.stat().st_mode) == 0o600

    users = run(shell_blocks("docs/admin.md")[0].replace("carrel", carrel), tmp_path, **env)
    assert re.findall(r"^(\w+) +user_", users, re.MULTILINE) == ["admin", "paralegal"]
    only_listing = re.sub(r"curl[^\n]*write_file.*?'\n", "", call, flags=re.DOTALL)
    with Server(env) as server:
        listed = run(only_listing.replace("http://127.0.0.1:8000", server.url), tmp_path, **env)
    assert listed.startswith("Notes/plan.md")
