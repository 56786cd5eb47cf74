"""The manual's recipe for restic and S3, run as it is printed."""

import os
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest

from carrel.settings import Settings
from carrel.store import Store
from tests.docs.transcripts import PATH_WITH_CARREL, blocks_of
from tests.maintenance.test_backups import rows_of, tree
from tests.support.api import Api
from tests.support.needs import missing
from tests.support.seaweed import s3_server
from tests.support.server import wait_until

SETTINGS, BACK_UP, RESTORE = [block.text for block in blocks_of("docs/backup.md") if block.language == "bash"]


@pytest.fixture
def shell(env, tmp_path):
    """Starts commands behind the recipe's settings, whose bucket is on a server of this test."""
    told = shutil.which("restic") and subprocess.check_output(["restic", "backup", "--help"], text=True)
    if "--stdin-from-command" not in (told or ""):
        missing("restic 0.17 or later is not installed")
    (tmp_path / "restic-password").write_text("a test's password")
    variables = {**os.environ, **env, "PATH": PATH_WITH_CARREL, "RESTIC_CACHE_DIR": str(tmp_path / "cache")}
    with s3_server(tmp_path / "s3", "example-key", "example-secret") as url:
        settings = SETTINGS.replace("https://s3.example.com", url)
        assert f"RESTIC_REPOSITORY=s3:{url}/" in settings
        yield lambda commands: psutil.Popen(["sh", "-ec", settings + commands], cwd=tmp_path, env=variables)


@pytest.mark.slow
def test_a_serving_installation_comes_back_and_a_killed_backup_makes_no_snapshot(
    shell, store, over_the_wire, token_of, tmp_path
):
    agent = Api(over_the_wire, token_of("owner")).session()
    agent.raw("PUT", "scan.bin", content=os.urandom(3 << 20))
    agent.write("Müller/notes.md", "first")
    agent.write("Müller/notes.md", "second")
    assert shell("restic init\n" + BACK_UP).wait() == 0
    files = {part: tree(store.data.root / part) for part in ("workspaces", "history")}
    rows = rows_of(store)

    agent.write("later.txt", "in no snapshot")
    lock = store.lock_path(agent.session["workspace_id"])
    with store.lock(agent.session["workspace_id"]):  # the backup sends the files, and then waits here
        failing = shell(BACK_UP)
        (backup,) = wait_until(lambda: holders_of(lock, failing.children(recursive=True)))
        backup.kill()
    assert failing.wait() == 1

    assert shell(RESTORE).wait() == 0
    assert {part: tree(tmp_path / "restored" / part) for part in files} == files
    with Store(Settings(data_dir=tmp_path / "restored", database_url=None)) as restored:
        restored_rows = rows_of(restored)
    for table in ("users", "tokens", "sessions", "changes", "contents"):
        assert restored_rows[table] == rows[table] != set()


def holders_of(path, processes):
    """Those of the processes that have this file open."""
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if path in [file.path for file in process.open_files()]:
                found.append(process)
    return found
