"""docs/tutorial.md, run as printed."""

import sys

import pytest

from tests.docs.transcripts import check_examples, examples_of

# The real run.py installs Carrel and then runs it. The tests have it installed already.
RUN_PY = f"""
import os, sys
os.execv({sys.executable!r}, [{sys.executable!r}, "-m", "carrel", *sys.argv[1:]])
"""


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows_and_leaves_nothing_behind(tmp_path):
    clone = tmp_path / "clone"
    home = tmp_path / "home"
    temporary = tmp_path / "tmp"
    for folder in (clone, home, temporary):
        folder.mkdir()
    (clone / "run.py").write_text(RUN_PY)
    readers_own_settings = {
        "HOME": str(home),
        "XDG_DATA_HOME": "",
        "TMPDIR": str(temporary),
        "CARREL_DATA_DIR": str(home / "real-data"),
        "CARREL_DATABASE_URL": f"sqlite:///{home}/real.db",
    }

    check_examples(examples_of("docs/tutorial.md"), clone, readers_own_settings)

    assert set(tmp_path.rglob("*")) == {clone, clone / "run.py", home, temporary}
