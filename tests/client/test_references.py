"""References and copies of cases, through the client."""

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
