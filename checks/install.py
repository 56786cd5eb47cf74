"""Install the server and the client, each from a wheel and from git, and use them there.

Run it with `python -m checks.install`. It tests the last commit, and needs uv and git.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

from run import ROOT, find_uv
from tests.support.server import Server

TEMPLATE = ["Notes", "README.md", "documents", "drafts", "final", "research"]
NOTES = """
CREATE TABLE notes (id, session_id, title, description, content, created_at, updated_at);
INSERT INTO notes VALUES (1, 's1', 'Plan', 'What comes next', 'Step one', 1700000000, 1700000000);
"""
WRITE_DOCUMENTS = """
write_file("a.docx", "# Lease\\n\\n- Rent is due.")
write_file("a.pdf", "# Lease\\n\\n- Rent is due.")
write_table("a.xlsx", [["Term"], ["Rent is due."]])
"""
TOUR_PRINTS = "Notes/notice.md - The notice period\noutside_workspace\n"
MAX_CLIENT_BYTES = 15_000_000
GIT_URL = f"git+{ROOT.as_uri()}"


def run(*command: str | Path, **variables: str) -> str:
    done = subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout


def uv(*arguments: str | Path) -> None:
    run(find_uv(), "--quiet", *arguments)


def pip(environment: str, *arguments: str | Path) -> None:
    """Plain pip. It has an environment of its own, so that the others start empty."""
    run("pip/bin/pip", "--quiet", "--python", environment, *arguments)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: expected {wanted!r}, found {found!r}")


@contextmanager
def serving(data: Path) -> Iterator[dict[str, str]]:
    """Run the installed server, and give the variables with which a client reaches it."""
    with Server({"CARREL_DATA_DIR": str(data)}, command=["server/bin/carrel"]) as server:
        yield {"CARREL_URL": server.url, "CARREL_TOKEN": (data / "admin.token").read_text().strip()}


def use_server(access: dict[str, str]) -> None:
    """Do what needs the files that are not Python: the template, the page, and the parts of new documents."""
    headers = {"Authorization": f"Bearer {access['CARREL_TOKEN']}"}
    with httpx.Client(base_url=access["CARREL_URL"], headers=headers, timeout=120) as http:
        case = http.post("/v1/cases", json={"title": "Installed"}).json()
        expect("the case's files", sorted(os.listdir(case["workspace_path"])), TEMPLATE)
        session = http.post("/v1/sessions", json={"case_id": case["id"]}).json()
        tools = f"/v1/sessions/{session['id']}/tools"
        script = http.post(f"{tools}/run_script", json={"code": WRITE_DOCUMENTS})
        expect(f"the script's answer {script.text}", script.status_code, 200)
        for name, start in {"a.docx": b"PK", "a.pdf": b"%PDF", "a.xlsx": b"PK"}.items():
            content = Path(case["workspace_path"], name).read_bytes()
            expect(f"the start of {name}", content[: len(start)], start)
            read = http.post(f"{tools}/read_file", json={"path": name})
            expect(f"the sentence in {read.text}", "Rent is due." in read.text, True)
    page = httpx.get(access["CARREL_URL"], follow_redirects=True, timeout=120)
    expect("the web page", page.status_code, 200)


def migrate_notes(data: Path) -> None:
    old = data.with_suffix(".db")
    with closing(sqlite3.connect(old)) as database:
        database.executescript(NOTES)
    report = run("server/bin/carrel", "migrate", "notes", "--from", old, "--data-dir", data, "--json")
    expect("verified notes", json.loads(report)["verified"], 1)
    notes = [note.read_text() for note in data.glob("workspaces/*/Notes/Plan.md")]
    expect("the note", notes, ["_Description: What comes next_\n\nStep one"])


def take_tour(environment: str, access: dict[str, str]) -> None:
    printed = run(f"{environment}/bin/python", "source/examples/client_tour.py", **access)
    expect(f"the tour in {environment}", printed, TOUR_PRINTS)


def check_size(environment: str) -> None:
    """Count the client and its libraries, with their bytecode."""
    size = sum(file.stat().st_size for file in Path(environment, "lib").rglob("*") if file.is_file())
    print(f"{environment} takes {size / 1e6:.1f} MB.")
    expect(f"a client under {MAX_CLIENT_BYTES:,} bytes", size < MAX_CLIENT_BYTES, True)


def check_wheels(scratch: Path) -> None:
    [server_wheel] = scratch.glob("dist/carrel-*.whl")
    [client_wheel] = scratch.glob("dist/carrel_client-*.whl")
    uv("pip", "install", "--python", "server", server_wheel)
    uv("pip", "install", "--python", "client-wheel", "--compile-bytecode", client_wheel)
    check_size("client-wheel")
    with serving(scratch / "wheel-data") as access:
        use_server(access)
        take_tour("client-wheel", access)
    migrate_notes(scratch / "wheel-data")
    print("The server's wheel serves, writes documents and migrates notes. The client's takes the tour.")


def replace_server_beside_client(scratch: Path) -> None:
    """Put the server from git in the wheel's place, and see that neither distribution harms the other.

    The libraries stay, since pip takes long to unpack them. It still checks each requirement.
    """
    uv("pip", "install", "--python", "server", *scratch.glob("dist/carrel_client-*.whl"))
    run("server/bin/python", "-c", "import carrel.client, carrel.clock")  # only the server has the second
    uv("pip", "uninstall", "--python", "server", "carrel")
    run("server/bin/python", "-c", "from carrel.client import Client")
    pip("server", "install", "--no-compile", GIT_URL)
    uv("pip", "uninstall", "--python", "server", "carrel-client")


def check_git(scratch: Path) -> None:
    replace_server_beside_client(scratch)
    pip("client-git", "install", f"{GIT_URL}#subdirectory=client")
    check_size("client-git")
    with serving(scratch / "git-data") as access:
        use_server(access)
        take_tour("client-git", access)
        take_tour("server", access)
    migrate_notes(scratch / "git-data")
    print("So do both after `pip install git+file://…`, and removing one leaves the other whole.")


def main() -> None:
    os.environ.pop("PYTHONPATH", None)  # it could supply what a wheel lacks
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # every process would compile its libraries again
    with tempfile.TemporaryDirectory() as name:
        os.chdir(scratch := Path(name))
        run("git", "clone", "--quiet", ROOT, "source")
        for project in ("source", "source/client"):
            uv("build", project, "--out-dir", "dist")  # the wheel is built from the sdist
        uv("venv", "--python", sys.executable, "--seed", "pip")
        for environment in ("server", "client-wheel", "client-git"):
            uv("venv", "--python", sys.executable, environment)
        check_wheels(scratch)
        check_git(scratch)


if __name__ == "__main__":
    main()
