"""Which of a project's local history goes into a pack."""


def artifacts(machine, chat_id):
    return sorted(each["path"] for each in machine.read(chat_id, data_dir=machine.data_dir)["artifacts"])


def test_the_history_of_files_that_hold_secrets_stays_behind_and_is_named(old, new):
    chat = old.app.chat("work")
    ordinary = ["environment.py", "keys.md", "secrets/README.md", "src/secrets.py"]
    secrets = [".env", "api/.env.local", "credentials.json", "deploy/id_ed25519", "tls/Server.PEM"]
    for path in ordinary + secrets:
        old.app.snapshot(path, old.now + 2000, f"content of {path}".encode())

    packed = old.pack(sessions=[chat])
    unpacked = new.unpack(old.file)

    content = old.file.read_bytes()
    assert [path for path in ordinary + secrets if f"content of {path}".encode() in content] == ordinary
    for report in (packed, unpacked):
        assert sorted(problem["detail"].split("'")[1] for problem in report["problems"]) == secrets
    assert artifacts(new, chat) == ordinary
