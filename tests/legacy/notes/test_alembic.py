import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.legacy import notes_in

EXAMPLE = Path(__file__).parents[3] / "examples/drop_notes_revision.py"
ENV = """
import os
from alembic import context
from sqlalchemy import create_engine

with create_engine(os.environ["HOST_URL"]).connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
"""
NEXT = """
from alembic import op
revision, down_revision = "next", "drop_notes"
def upgrade(): op.execute("CREATE TABLE later (id INTEGER)")
def downgrade(): op.execute("DROP TABLE later")
"""


@pytest.mark.slow
def test_a_host_application_drops_its_notes_in_a_revision_and_gets_them_back(
    on_either, env, tmp_path, request
):
    legacy = on_either().notes({"title": "a", "content": "one"})
    rows, host = legacy.query("SELECT * FROM notes"), tmp_path / "host"
    (host / "versions").mkdir(parents=True)
    shutil.copy(EXAMPLE, host / "versions")
    (host / "versions/next.py").write_text(NEXT)
    (host / "env.py").write_text(ENV)
    (host / "alembic.ini").write_text("[alembic]\nscript_location = .")
    variables = os.environ | env | {"HOST_URL": f"sqlite:///{legacy.url}" if legacy.is_sqlite else legacy.url}

    # The data directory is new, so Carrel runs its own revisions from within the host's.
    subprocess.run([sys.executable, "-m", "alembic", "upgrade", "head"], cwd=host, env=variables, check=True)
    assert (legacy.has("notes"), legacy.has("later")) == (False, True)
    assert legacy.query("SELECT * FROM alembic_version") == [("next",)]
    assert notes_in(request.getfixturevalue("store")) == {"a.md": b"_Description: a_\n\none"}

    subprocess.run(
        [sys.executable, "-m", "alembic", "downgrade", "base"], cwd=host, env=variables, check=True
    )
    assert (legacy.query("SELECT * FROM notes"), legacy.has("later")) == (rows, False)
