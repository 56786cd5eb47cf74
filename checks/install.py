"""Install Carrel from a wheel and from git, each into an empty environment, and use it there.

Run it with `python -m checks.install`. It tests the last commit, and needs uv and git.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import httpx

from run import ROOT, find_uv
from tests.support.server import Server

TEMPLATE = ["Notes", "README.md", "documents", "drafts", "final", "research"]
NOTES = """
CREATE TABLE notes (id, session_id, title, description, content, created_at, updated_at);
INSERT INTO notes VALUES (1, 's1', 'Plan', 'What comes next', 'Step one', 1700000000, 1700000000);
"""


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: expected {wanted!r}, found {found!r}")


def use(environment: Path) -> None:
    carrel = environment / "bin/carrel"
    data = environment / "data"
    old = environment / "old.db"
    with Server({"CARREL_DATA_DIR": str(data)}, command=[str(carrel)]) as server:
        headers = {"Authorization": f"Bearer {(data / 'admin.token').read_text().strip()}"}
        case = httpx.post(f"{server.url}/v1/cases", json={"title": "Installed"}, headers=headers).json()
        expect("the case's files", sorted(os.listdir(case["workspace_path"])), TEMPLATE)
        expect("the web page", httpx.get(server.url, follow_redirects=True).status_code, 200)
    with closing(sqlite3.connect(old)) as database:
        database.executescript(NOTES)
    report = json.loads(run(carrel, "migrate", "notes", "--from", old, "--data-dir", data, "--json"))
    expect("verified notes", report["verified"], 1)
    notes = [note.read_text() for note in data.glob("workspaces/*/Notes/Plan.md")]
    expect("the note", notes, ["_Description: What comes next_\n\nStep one"])


def main() -> None:
    uv = find_uv()
    with tempfile.TemporaryDirectory() as name:
        os.chdir(scratch := Path(name))
        run("git", "clone", "--quiet", ROOT, "source")
        run(uv, "build", "--quiet", "source", "--out-dir", "dist")  # the wheel is built from the sdist
        run(uv, "venv", "--quiet", "--python", sys.executable, "wheel")
        run(uv, "pip", "install", "--quiet", "--python", "wheel", *scratch.glob("dist/*.whl"))
        use(scratch / "wheel")
        print("The wheel serves, makes a case and migrates notes.")
        run(uv, "venv", "--quiet", "--seed", "--python", sys.executable, "git")
        run("git/bin/pip", "install", "--quiet", "--no-compile", f"git+{ROOT.as_uri()}")
        use(scratch / "git")
        print("So does `pip install git+file://…`.")


if __name__ == "__main__":
    main()
