"""References and copies of cases, through the client."""

import re
from pathlib import Path

import pytest

from carrel.client import errors


def test_the_client_sets_lists_and_removes_references(client):
    model = client.create_case("Model")
    client.workspace(model["workspace_id"]).upload("public/a.txt", b"The rent is due.\n")
    copy = client.create_case("Copy", copy_of=model["id"])
    assert copy["skipped"] == []
    session = client.create_session()
    assert session.set_reference("firm", copy["workspace_id"], path="public")["available"]
    assert session.read_text("firm:a.txt") == "The rent is due.\n"
    assert session.read_bytes("firm:a.txt") == b"The rent is due.\n"
    assert [reference["name"] for reference in session.list_references()] == ["firm"]
    session.remove_reference("firm")
    with pytest.raises(errors.NotFoundError):
        session.read_text("firm:a.txt")


def test_the_manuals_examples_run(model, capsys):
    page = (Path(__file__).parents[2] / "docs/references.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    with names["client"]:
        assert capsys.readouterr().out == "The rent is due monthly.\n\n"
        assert names["session"].read_text("drafts/lease.md") == "The rent is due monthly.\n"
        assert (names["case"]["title"], names["case"]["skipped"]) == ("Quay Street", [])
