import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.legacy import CASES_V9, notes_in

MANUAL = (Path(__file__).parents[2] / "docs/migrating.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.slow
def test_the_manuals_examples_work_as_printed(on_sqlite, env, store, tmp_path):
    legacy = on_sqlite().notes({"title": "Plan", "content": "one"}, {"title": "Lost", "session_id": None})
    on_sqlite(CASES_V9, "aionui.db")
    variables = os.environ | env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    options = {"cwd": tmp_path, "env": variables, "check": True, "stdout": subprocess.PIPE, "text": True}
    printed = subprocess.run(["sh", "-ec", "".join(blocks("sh"))], **options).stdout
    assert all(shown in printed for shown in blocks("text"))
    assert (legacy.has("notes"), notes_in(store)) == (True, {"Plan.md": b"_Description: Plan_\n\none"})
    assert subprocess.run([sys.executable, "-c", *blocks("python")], **options).stdout == "2 of 2 verified\n"


def test_a_failed_row_is_exit_1_with_the_whole_report(on_sqlite, carrel):
    done = carrel("migrate", "notes", "--from", on_sqlite().notes({}).url, "--decommission", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["failed"], report["decommissioned"]) == (1, 1, False)
    assert {"found", "written", "unchanged", "orphaned", "verified", "mapping", "problems"} < set(report)


def test_a_missing_source_is_exit_1_and_is_named(carrel, tmp_path):
    done = carrel("migrate", "cases", "--from", tmp_path / "typo.db", "--json")
    assert (done.returncode, json.loads(done.stdout)["code"]) == (1, "source_unavailable")
    assert f"{tmp_path}/typo.db: The file does not exist" in done.stderr


def test_two_modes_are_wrong_usage(carrel):
    assert carrel("migrate", "notes", "--from", "app.db", "--verify", "--restore").returncode == 2


@pytest.mark.parametrize("answers", [["john"], ["7="], ["7=john", "--user", "7=ann"]])
def test_a_user_is_one_id_and_one_name(carrel, answers):
    assert carrel("migrate", "notes", "--from", "app.db", "--user", *answers).returncode == 2


def test_a_dry_run_of_cases_says_what_it_would_do(on_sqlite, carrel):
    done = carrel("migrate", "cases", "--from", on_sqlite(CASES_V9).url, "--dry-run")
    assert done.stdout.startswith("Would go from version 9 to 10.\nWould add: users 2, cases 2 ")
