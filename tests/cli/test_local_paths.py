"""A URL or a `host:path` is never taken for the name of a local folder."""

import pytest
from typer.testing import CliRunner

from carrel.cli.main import app
from carrel.errors import CarrelError
from carrel.settings import load_settings


@pytest.fixture
def here(tmp_path, monkeypatch, env, agent):
    """An empty working directory, beside an installation with one file."""
    agent.write("a.txt", "text")
    folder = tmp_path / "here"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    return folder


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    "place",
    [
        "s3://bucket/x",
        "file:///mnt/x",
        "nas:/backups",
        "me@10.0.0.1:x",
        "remote:",
        "[::1]:x",
        r"\\nas\x",
    ],
)
def test_a_backup_to_another_machine_is_refused(here, place):
    with pytest.raises(CarrelError) as refused:
        run("backup", place)
    assert refused.value.code == "invalid_argument"
    assert list(here.iterdir()) == []


@pytest.mark.parametrize(
    "line",
    [
        "restore s3://bucket/x --data-dir new",
        "restore backup --data-dir s3://bucket/x",
        "users add anna --data-dir s3://bucket/x",
        "cursor export --all --out s3://bucket/x",
        "cursor sessions --cursor-dir s3://bucket/x",
        "migrate notes --from app.db --report s3://bucket/x",
        "migrate notes --from app.db --restore --archive s3://bucket/x",
        "files get -s {session} a.txt s3://bucket/x",
        "files put -s {session} s3://bucket/x",
    ],
)
def test_every_command_refuses_a_url_for_a_local_path(here, agent, line):
    with pytest.raises(CarrelError) as refused:
        run(*line.format(session=agent.id).split())
    assert refused.value.code == "invalid_argument"
    assert "s3://bucket/x" in refused.value.detail
    assert list(here.iterdir()) == []


@pytest.mark.parametrize("name", ["DATA_DIR", "TEMPLATE_DIR", "CURSOR_DIR", "CURSOR_HOME"])
def test_a_variable_refuses_a_url_for_a_folder(monkeypatch, name):
    monkeypatch.setenv(f"CARREL_{name}", "s3://bucket/x")
    with pytest.raises(CarrelError, match=f"CARREL_{name}"):
        load_settings()


@pytest.mark.parametrize("place", ["./nas:backups", "backups/nas:x", "carrel-2026-03-01T09:15:00"])
def test_a_local_name_may_hold_a_colon(here, place):
    assert run("backup", place).exit_code == 0
    assert (here / place / "backup.tar").is_file()


def test_what_exists_here_is_local_but_a_url_never_is(here):
    (here / "re:lease").mkdir()
    assert run("backup", "re:lease").exit_code == 0
    (here / "s3:/bucket/x").mkdir(parents=True)
    with pytest.raises(CarrelError):
        run("backup", "s3://bucket/x")
