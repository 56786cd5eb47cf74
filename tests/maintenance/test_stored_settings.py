"""The settings that destroy data belong to the installation, whatever shell a command is run from."""

import json
import os
import tarfile
from pathlib import Path

import httpx
import pytest
from sqlalchemy import delete, func, select, update
from starlette.testclient import TestClient

from carrel.accounts.users import ensure_user
from carrel.cases.sessions import create_session
from carrel.clock import now_ms
from carrel.db.schema import changes, stored_settings
from carrel.maintenance.cleanup import clean_up
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from tests.support.api import Api
from tests.support.server import Server, wait_until

DAY = 86_400_000
CHOSEN = {"history_days": 2557, "history_bytes": 50 << 30, "upload_hours": 100}


def write_long_ago(store, agent, days):
    agent.write("a.txt", "old")
    with store.db.write() as connection:
        connection.execute(update(changes).values(at=now_ms() - days * DAY))


def count_changes(store):
    with store.db.read() as connection:
        return connection.scalar(select(func.count()).select_from(changes))


def shell(env, **variables):
    """One that knows only where the installation is."""
    place = {name: env[name] for name in ("CARREL_DATA_DIR", "CARREL_DATABASE_URL") if name in env}
    return {**os.environ, **place, **variables}


def reopened(store):
    return Store(Settings(data_dir=store.data.root, database_url=store.settings.database_url))


def in_force(store):
    return {name: getattr(store.settings, name) for name in CHOSEN}


@pytest.mark.settings(**CHOSEN)
@pytest.mark.parametrize("command", ["doctor --fix", "prune --keep 1GB"])
def test_a_command_without_the_variables_goes_by_what_is_stored(store, agent, env, carrel, command):
    write_long_ago(store, agent, 100)
    assert carrel(*command.split(), env=shell(env)).returncode == 0
    assert count_changes(store) == 1
    with reopened(store) as later:
        assert in_force(later) == CHOSEN


@pytest.mark.settings(**CHOSEN)
def test_a_variable_changes_what_is_stored_and_the_doctor_says_what_it_pruned(store, agent, env, carrel):
    write_long_ago(store, agent, 100)
    variables = shell(env, CARREL_HISTORY_DAYS="60", CARREL_UPLOAD_HOURS="")
    done = carrel("doctor", "--fix", env=variables)
    assert "CARREL_HISTORY_DAYS was 2557, and is now 60" in done.stderr
    assert "changes: 1," in done.stdout
    with reopened(store) as later:
        assert in_force(later) == CHOSEN | {"history_days": 60}
    write_long_ago(store, agent, 61)
    report = json.loads(carrel("doctor", "--fix", "--json", env=shell(env)).stdout)
    assert (report["removed"]["changes"], count_changes(store)) == (1, 0)


def test_a_running_store_prunes_by_what_another_process_has_stored(store, agent, env, carrel):
    write_long_ago(store, agent, 100)
    carrel("users", "list", env=shell(env, CARREL_HISTORY_DAYS="2557"))
    assert clean_up(store)["changes"] == 0


@pytest.mark.slow
@pytest.mark.settings(history_days=7)
def test_a_running_server_reports_what_another_process_has_stored(agent, env, carrel):
    with Server(env) as server, httpx.Client(base_url=server.url, timeout=60) as http:
        owner = Api(http, agent.api.token)
        assert owner.ok("GET", agent.workspace)["limits"]["history_days"] == 7
        carrel("users", "list", env=shell(env, CARREL_HISTORY_DAYS="2557"))
        wait_until(lambda: owner.ok("GET", agent.workspace)["limits"]["history_days"] == 2557)


@pytest.mark.settings(**CHOSEN)
@pytest.mark.parametrize("given", [{}, {"upload_hours": 5}])
def test_a_restore_brings_them_back_under_the_variables_that_are_set(agent, carrel, tmp_path, given):
    carrel("backup", tmp_path / "backup")
    variables = {f"CARREL_{name.upper()}": str(value) for name, value in given.items()}
    done = carrel("restore", tmp_path / "backup", "--data-dir", tmp_path / "new", env=shell({}, **variables))
    assert done.returncode == 0, done.stderr
    with Store(Settings(data_dir=tmp_path / "new")) as restored:
        assert in_force(restored) == CHOSEN | given


@pytest.mark.settings(**CHOSEN)
def test_a_refused_restore_changes_none_of_them(store, agent, env, carrel, tmp_path):
    carrel("backup", tmp_path / "backup")
    database = store.settings.database_url or f"sqlite:///{store.data.database}"
    variables = shell(env, CARREL_DATABASE_URL=database, CARREL_HISTORY_DAYS="1")
    assert carrel("restore", tmp_path / "backup", "--data-dir", tmp_path / "new", env=variables).returncode
    with reopened(store) as later:
        assert in_force(later) == CHOSEN


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_first_command_after_an_upgrade_prunes_by_no_default(release, tmp_path, carrel):
    with tarfile.open(Path(__file__).parents[1] / f"releases/{release}.tar.gz") as archive:
        archive.extraction_filter = lambda member, path: member  # our own archive
        archive.extractall(tmp_path / "released")
    data = tmp_path / "released/data"
    with Store(Settings(data_dir=data)) as store:
        with store.db.write() as connection:
            before = connection.execute(update(changes).values(at=now_ms() - 100 * DAY)).rowcount
        assert carrel("prune", "--keep", "1GB", "--data-dir", data, env=shell({})).returncode == 0
        done = carrel("doctor", "--fix", "--data-dir", data, env=shell({}))
        assert count_changes(store) >= before > 0
    assert "CARREL_HISTORY_DAYS" in done.stderr


@pytest.mark.parametrize(("age", "takes_the_default"), [(29, True), (100, False)])
def test_the_first_server_after_an_upgrade_takes_the_default_unless_history_is_older(
    store, agent, age, takes_the_default
):
    write_long_ago(store, agent, age)
    with store.db.write() as connection:
        connection.execute(delete(stored_settings))
    with reopened(store) as upgraded, TestClient(create_app(upgraded)):
        assert clean_up(upgraded)["changes"] == 0
    with reopened(store) as later:
        assert (later.settings.history_days == 30) == takes_the_default
        assert later.settings.history_bytes == 10 << 30


@pytest.mark.parametrize("command", ["doctor --fix", "backup copy"])
def test_a_shell_that_does_not_name_the_installations_database_is_refused(tmp_path, carrel, command):
    data = tmp_path / "elsewhere"
    with Store(Settings(data_dir=data, database_url=f"sqlite:///{tmp_path}/own.db")) as store:
        create_session(store, ensure_user(store, "owner"))
    done = carrel(*command.split(), "--data-dir", data, env=shell({}), cwd=tmp_path)
    assert done.returncode == 1
    assert "CARREL_DATABASE_URL" in done.stderr
    assert not (data / "carrel.db").exists()


@pytest.mark.parametrize("value", ["inf", "1e12"])
def test_a_time_without_end_keeps_everything(store, agent, env, carrel, value):
    write_long_ago(store, agent, 10_000)
    endless = shell(env, CARREL_HISTORY_DAYS=value, CARREL_UPLOAD_HOURS=value, CARREL_HISTORY_BYTES="99EiB")
    assert carrel("doctor", env=endless).returncode == 0
    clean_up(store)
    assert count_changes(store) == 1
    assert agent.api.ok("POST", "/v1/uploads?name=f", content=b"x")["expires_at"] > "2100"
