"""The examples in the manual's pages work, and print what the pages show."""

import pytest

from tests.docs.transcripts import PATH_WITH_CARREL, ROOT, Example, blocks_of, check_examples, examples_of
from tests.support.server import Server, free_port


@pytest.mark.parametrize("page", ["api.md", "files.md", "history.md", "hosting.md", "reviewing.md"])
def test_a_pages_requests_get_the_answers_that_it_shows(page, server, token_of, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    variables = {"CARREL_URL": server.url, "CARREL_TOKEN": token_of("admin")}
    check_examples(examples_of(f"docs/{page}"), tmp_path, variables)


def test_the_page_on_writing_goes_on_from_the_one_on_files(server, token_of, tmp_path):
    variables = {"CARREL_URL": server.url, "CARREL_TOKEN": token_of("admin")}
    first, *_ = examples_of("docs/files.md")
    check_examples([first, *examples_of("docs/writing.md")], tmp_path, variables)


@pytest.mark.slow
def test_the_first_backup_and_restore_print_what_the_page_shows(env, agent, tmp_path):
    """The page's other commands need PostgreSQL, and tests/deploy/test_manual.py runs them."""
    agent.write("a.txt", "kept")
    backup, restore, *_ = examples_of("docs/backup.md")
    check_examples([backup, restore], tmp_path, env)


@pytest.mark.slow
def test_the_operators_first_commands_start_a_service_that_is_ready(tmp_path):
    start, ask, *_ = blocks_of("docs/operator.md")
    port = free_port()
    script = start.text.replace("/srv/carrel", str(tmp_path / "data")).replace("8000", str(port))
    script = script.replace("carrel serve", "exec carrel serve")  # so that it gets the signal to stop
    command, answer = ask.text.removeprefix("$ ").splitlines()
    command = command.replace("8000", str(port)).replace("curl", "curl -sS")

    with Server({"PATH": PATH_WITH_CARREL}, port=port, command=["sh", "-c", script]):
        check_examples([Example(command, answer)], tmp_path, {})
    assert (tmp_path / "data" / "admin.token").exists()
