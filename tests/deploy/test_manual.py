"""The operator's pages, docs/operator.md and docs/backup.md, say what the product does."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from carrel.maintenance.doctor.findings import FaultKind

DOCS = Path(__file__).parents[2] / "docs"
PAGES = (DOCS / "operator.md").read_text() + (DOCS / "backup.md").read_text()
COMPOSE_SETTINGS = {"ADDRESS", "PORT"}  # docker-compose.yml reads these, and Carrel does not


@pytest.mark.slow
def test_their_commands_work_as_printed(env, agent, postgres, tmp_path):
    """`console` blocks run for ever or need Docker. `sh` blocks are run, with a real database's address."""
    agent.write("a.txt", "kept")
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGES, re.DOTALL))
    script = script.replace("postgresql://carrel@db.example.com/carrel", postgres.new_database())
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env={**os.environ, **env, "PATH": path}, check=True)
    for copy in ("restored", "grown"):
        assert (tmp_path / copy / "workspaces" / agent.root.name / "a.txt").read_text() == "kept"
    assert not (tmp_path / "grown" / "carrel.db").exists()


def test_they_name_every_part_finding_and_metric(store, user):
    metrics = re.findall(r"^# TYPE (\w+)", user("admin").request("GET", "/metrics").text, re.MULTILINE)
    parts = [path.name for path in vars(store.data).values() if path != store.data.root]
    names = [*parts, *get_args(FaultKind), *(name for name in metrics if not name.endswith("_created"))]
    assert [name for name in names if not re.search(f"`{name}/?`", PAGES)] == []


def test_they_name_only_settings_that_exist(store):
    known = {name.upper() for name in type(store.settings).model_fields} | COMPOSE_SETTINGS
    assert set(re.findall(r"\bCARREL_(\w+)", PAGES)) <= known
