"""What a caller is told who asks for something that a restored backup lacks."""

from starlette.testclient import TestClient

from carrel.maintenance.backups.create_backup import take_backup
from carrel.maintenance.backups.restore_backup import restore_backup
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from tests.history.test_polling import poll
from tests.maintenance.test_backups import again
from tests.support.history import last_change, refused_undo


def test_refusals_name_the_restore_as_a_cause_and_a_poller_can_go_on(store, agent, tmp_path):
    take_backup(store, tmp_path / "backup")
    version = agent.write("a.txt", "lost")["version"]
    lost = last_change(agent)
    settings = Settings(data_dir=tmp_path / "restored")
    restore_backup(settings, tmp_path / "backup")
    with Store(settings) as restored, TestClient(create_app(restored)) as http:
        twin = again(agent, http)
        missed = poll(twin, 0).json()
        twin.write("a.txt", "new")
        for problem in (
            refused_undo(twin, lost),
            twin.refused("restore_file", path="a.txt", change_id=lost),
            twin.refused("restore_file", path="a.txt", version=version),
            twin.refused("read_file", path="a.txt", version=version),
            missed,
        ):
            assert "backup was restored" in problem["detail"] + problem["hint"]
        assert [item["path"] for item in poll(twin, missed["last_change"]).json()["items"]] == ["a.txt"]
