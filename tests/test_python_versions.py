"""The versions of Python that the project names are those on which it installs."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OLDEST, FIRST_REFUSED = map(
    int,
    re.fullmatch(
        r">=3\.(\d+),<3\.(\d+)",
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"],
    ).groups(),
)
RANGE = f"Python 3.{OLDEST} to 3.{FIRST_REFUSED - 1}"


@pytest.mark.parametrize("minor", [OLDEST - 1, FIRST_REFUSED])
def test_another_python_is_told_the_range_before_anything_is_installed(minor, tmp_path):
    script = shutil.copy(ROOT / "run.py", tmp_path)
    program = f"import runpy, sys; sys.version_info = (3, {minor}, 0); runpy.run_path({script!r}, run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", program, "serve"], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"{RANGE}, and this is 3.{minor}." in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["run.py"]


def test_the_readme_names_the_range():
    assert RANGE in (ROOT / "README.md").read_text()


def test_a_python_without_the_newer_system_calls_copies_and_reads(owner, monkeypatch):
    """conda-forge builds Python for an old glibc, which has neither of these."""
    monkeypatch.delattr(os, "copy_file_range", raising=False)
    monkeypatch.delattr(os, "RWF_NOWAIT", raising=False)
    case = owner.case()
    agent = owner.session(case_id=case["id"])
    agent.write("a.txt", "text")
    assert agent.post("copy_file", source="a.txt", destination="b.txt").status_code == 200
    assert [agent.read("b.txt") for _ in range(3)] == ["text"] * 3
