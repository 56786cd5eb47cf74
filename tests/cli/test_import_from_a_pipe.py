"""`carrel import -` reads standard input, as `carrel restore -` does."""

import json
from pathlib import Path

from typer.testing import CliRunner

from carrel.cli.main import app
from tests.support.exports import export


def test_an_export_is_imported_from_standard_input(agent, env):
    agent.write("a.txt", "piped")
    arguments = ["import", "-", "--user", "admin", "--json"]
    done = CliRunner().invoke(app, arguments, input=export(agent), env=env, catch_exceptions=False)
    folder = Path(json.loads(done.stdout)["workspace_path"])
    assert folder != agent.root
    assert (folder / "a.txt").read_text() == "piped"
