"""A folder's zip names, in its comment, all that was left out of it."""

import io
import os
import zipfile


def zip_of(agent, **query):
    response = agent.api.request("GET", f"{agent.workspace}/archive", params=query)
    return zipfile.ZipFile(io.BytesIO(response.content))


def left_out(archive):
    return sorted(archive.comment.decode().splitlines()[1:])


def test_a_zip_names_what_it_leaves_out(agent):
    agent.write("d/a.txt", "text")
    agent.write("b.txt", "text")
    (agent.root / "d/inside").symlink_to("a.txt")
    (agent.root / "d/up").symlink_to("../b.txt")
    assert zip_of(agent).comment == b""
    checkpoint = agent.api.ok("POST", f"{agent.workspace}/checkpoints", {})["id"]
    assert left_out(zip_of(agent, path="d", checkpoint=checkpoint)) == ["'up'"]

    os.mkfifo(agent.root / "d/PK\x05\x06\npipe")
    archive = zip_of(agent, path="d")
    assert archive.namelist() == ["a.txt", "inside"]
    assert left_out(archive) == [r"'PK\x05\x06\npipe'", "'up'"]


def test_a_zip_counts_the_names_that_its_comment_has_no_room_for(agent):
    for number in range(400):
        (agent.root / f"{number:0200}").symlink_to("../outside")
    _, *named, rest = zip_of(agent).comment.decode().splitlines()
    assert rest == f"and {400 - len(named)} more"
