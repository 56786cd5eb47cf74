"""Make notes through a real application, migrate its database with no flags, and find every text again.

    python -m checks.legacy_applications joplin PATH/TO/joplin            # npm install joplin
    python -m checks.legacy_applications open-webui PATH/TO/open-webui    # pip install open-webui

Each gets a new profile, and stays offline. This imports nothing of Carrel: it runs the command and reads files.
"""

import json
import os
import secrets
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from pydoc_data.topics import topics

import httpx

from tests.support.server import CARREL, free_port

NOTES = [
    *topics.items(),
    ("Plan", "Windows lines\r\nand no last one \t"),
    ("plan", "\n\n_Description: its own_\n\n  会议 ملاحظات 😀 e\u0301\n\n"),
    ("../../x", '"quoted" \\n $& %s <b>'),
    ("CON", ""),
    ("é" * 200, "long " * 20_000),
]
TRASHED = "in the trash"

Groups = list[list[str]]
"""The texts that belong together in one workspace."""


def main() -> None:
    application, program = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        database, groups = {"joplin": joplin, "open-webui": open_webui}[application](program, folder)

        def migrate(*flags: str) -> dict[str, object]:
            command = [*CARREL, "migrate", "notes", "--from", str(database), "--data-dir", f"{folder}/carrel"]
            report: dict[str, object] = json.loads(subprocess.check_output([*command, "--json", *flags]))
            return report

        report = migrate()
        found = [
            Counter(file.read_bytes().partition(b"_\n\n")[2] for file in notes.iterdir())
            for notes in folder.glob("carrel/workspaces/*/Notes")
        ]
        for texts in groups:
            assert Counter(text.encode() for text in texts) in found, (
                "a workspace lacks a text, or has another's"
            )
        assert len(found) == len(groups)
        hidden = [file.read_text() for file in folder.glob("carrel/workspaces/*/Deleted notes/*")]
        assert len(hidden) == report["deleted"] == (len(groups) if application == "joplin" else 0)
        assert all(text.endswith(TRASHED) for text in hidden)
        before = dump(database)
        dropped = migrate("--decommission")
        assert dropped["decommissioned"]
        migrate("--restore")
        assert dump(database) == before, "the database differs after --decommission and --restore"
        print(
            f"{application}: {report['verified']} notes byte for byte, in {len(found)} workspaces: {report['mapping']}"
        )
        print(f"Dropped and restored exactly. Left in place meanwhile: {dropped['warnings']}")


def joplin(program: str, folder: Path) -> tuple[Path, Groups]:
    """Through its data API, in two notebooks. Each has an older namesake of a note in the trash."""
    command = [program, "--profile", f"{folder}/joplin"]
    token = secrets.token_hex(16)
    port = free_port()
    for setting in (("api.token", token), ("api.port", str(port))):
        subprocess.run([*command, "config", *setting], check=True)
    groups = []
    with serving([*command, "server", "start"], port, "/ping", {}, folder) as http:
        http.params = httpx.QueryParams(token=token)
        for name, notes in (("Work", NOTES[::2]), ("Home", NOTES[1::2])):
            notebook = post(http, "/folders", {"title": name})["id"]
            trashed = post(http, "/notes", {"title": notes[0][0], "body": TRASHED, "parent_id": notebook})
            http.delete(f"/notes/{trashed['id']}").raise_for_status()
            for title, text in notes:
                post(http, "/notes", {"title": title, "body": text, "parent_id": notebook})
            groups.append([text for _, text in notes])
    return folder / "joplin/database.sqlite", groups


def open_webui(program: str, folder: Path) -> tuple[Path, Groups]:
    """Through its REST API, as two users who have one name."""
    port = free_port()
    password = secrets.token_hex(16)
    groups = []
    switched_off = ("OLLAMA_API", "OPENAI_API", "VERSION_UPDATE_CHECK", "OTEL")
    env = {f"ENABLE_{name}": "false" for name in switched_off} | {
        "DATA_DIR": str(folder),
        "WEBUI_SECRET_KEY": secrets.token_hex(32),
        "OFFLINE_MODE": "true",
        "HF_HUB_OFFLINE": "1",
        "RAG_EMBEDDING_ENGINE": "openai",  # so that it loads no model. Notes embed nothing.
        "BYPASS_EMBEDDING_AND_RETRIEVAL": "true",
        "ANONYMIZED_TELEMETRY": "false",
        "DO_NOT_TRACK": "true",
        "ORT_DISABLE_TELEMETRY": "1",  # its vector store loads onnxruntime
    }
    with serving(
        [program, "serve", "--host", "127.0.0.1", "--port", str(port)], port, "/health", env, folder
    ) as http:
        for route, notes in (("signup", NOTES[::2]), ("add", NOTES[1::2])):
            account = {"name": "owner", "email": f"{route}@example.com", "password": password, "role": "user"}
            http.headers["Authorization"] = f"Bearer {post(http, f'/api/v1/auths/{route}', account)['token']}"
            for title, text in notes:
                data = {"content": {"json": None, "html": "", "md": text}}
                post(http, "/api/v1/notes/create", {"title": title, "data": data})
            groups.append([text for _, text in notes])
    return folder / "webui.db", groups


@contextmanager
def serving(
    command: list[str], port: int, probe: str, env: dict[str, str], folder: Path
) -> Iterator[httpx.Client]:
    log = folder / "application.log"
    with log.open("w") as output, httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http:
        process = subprocess.Popen(command, env=os.environ | env, cwd=folder, stdout=output, stderr=output)
        try:
            for _ in range(900):
                assert process.poll() is None, log.read_text()[-3000:]
                with suppress(httpx.TransportError):
                    if http.get(probe).is_success:
                        break
                time.sleep(1)
            yield http
        finally:
            process.terminate()
            process.wait()


def post(http: httpx.Client, route: str, body: object) -> dict[str, str]:
    answer: dict[str, str] = http.post(route, json=body).raise_for_status().json()
    return answer


def dump(database: Path) -> list[str]:
    with closing(sqlite3.connect(database)) as connection:
        schema = connection.execute("SELECT type, name, sql FROM sqlite_master ORDER BY name").fetchall()
        tables = [name for kind, name, sql in schema if kind == "table" and "VIRTUAL" not in sql]
        return [
            repr(schema),
            *(repr(connection.execute(f'SELECT * FROM "{name}"').fetchall()) for name in tables),
        ]


if __name__ == "__main__":
    main()
