"""docs/client.md and the examples work as printed."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from carrel import client
from carrel.client import Client, anthropic, deepagents

TOP = Path(__file__).parents[2]
PAGE = (TOP / "docs" / "client.md").read_text()
NOTE = {"path": "Notes/hearing.md", "content": "3 May"}


def blocks(language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def test_the_python_prints_what_its_comments_say(model, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python"), names := {})
    names["client"].close()
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", blocks("python"))
    assert sorted(os.listdir()) == ["everything.zip", "scan.tiff"]


@pytest.mark.slow
def test_the_shell_commands_work_on_an_empty_data_directory(env, tmp_path):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", blocks("sh")],
        cwd=tmp_path,
        env={**os.environ, **env, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("exhibits/lease.txt:1:Notice is 60 days.\nNotice is 60 days.\n")
    assert (tmp_path / "copy" / "lease.txt").read_text() == "Notice is 60 days.\n"


def test_the_page_names_all_that_is_public():
    names = {*client.__all__, *anthropic.__all__, *deepagents.__all__}
    names |= {name for kind in (client.Client, client.Session) for name in dir(kind) if name[0] != "_"}
    assert {name for name in names if not re.search(rf"[` .]{name}[`(]", PAGE)} == set()


def test_the_tour_runs(model, capsys):
    runpy.run_path(TOP / "examples" / "client_tour.py")
    assert capsys.readouterr().out == "Notes/notice.md - The notice period\noutside_workspace\n"


def test_the_host_backend_runs_and_leaves_nothing_of_its_customer(model, served, capsys, monkeypatch):
    monkeypatch.setenv("CARREL_TOKEN", (served.store.data.admin_token).read_text())
    folders = set(served.store.data.workspaces.iterdir())
    runpy.run_path(TOP / "examples" / "host_backend.py", run_name="__main__")
    printed = re.search(r"```text\n(.*?)```", (TOP / "docs" / "hosting.md").read_text(), re.DOTALL)[1]
    assert capsys.readouterr().out == printed
    assert set(served.store.data.workspaces.iterdir()) == folders


@pytest.mark.parametrize(
    ("example", "call", "path"),
    [
        ("openai_loop", ("write_file", NOTE), NOTE["path"]),
        (
            "anthropic_runner",
            ("memory", {"command": "create", "path": "/memories/a", "file_text": "3 May"}),
            "memories/a",
        ),
        (
            "deepagents_agent",
            ("write_file", {"file_path": "/drafts/plan.md", "content": "3 May"}),
            "drafts/plan.md",
        ),
    ],
)
def test_an_agent_example_does_what_its_model_asks(model, capsys, example, call, path):
    model.script = [call]
    runpy.run_path(TOP / "examples" / f"{example}.py")
    assert capsys.readouterr().out == "Done.\n"
    assert re.search("Created Notes|created successfully|Updated file", str(model.requests[-1]))
    with Client() as carrel:
        assert "3 May" in carrel.session(f"{example.partition('_')[0]}-example").read_text(path)
