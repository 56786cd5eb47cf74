"""Fixtures for the data that earlier releases stored."""

import json
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(params=["data directory", "backup"])
def kept_as(request):
    return request.param


@pytest.fixture
def unpack(kept_as, tmp_path, env, carrel):
    """Makes what an archive holds the data directory, and returns what is known of its past."""

    def unpack(name):
        released = tmp_path / "released"
        with tarfile.open(Path(__file__).with_name(name)) as archive:
            archive.extraction_filter = lambda member, path: member  # our own archive
            archive.extractall(released)
        if kept_as == "backup":
            restored = carrel("restore", released / "backup")
            assert restored.returncode == 0, restored.stderr
        else:
            (released / "data").rename(env["CARREL_DATA_DIR"])
            env.pop("CARREL_DATABASE_URL", None)
        return json.loads((released / "facts.json").read_text())

    return unpack
