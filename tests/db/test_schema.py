import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from carrel.db import migration_tables, oauth_tables  # noqa: F401  (each adds its tables to the metadata)
from carrel.db.schema import metadata
from carrel.errors import CarrelError
from carrel.settings import Settings
from carrel.store import Store


def test_the_models_and_the_revisions_agree(store):
    with store.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_newer_release_is_refused(store):
    with store.db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(CarrelError, match="newer release"):
        Store(store.settings)


def test_the_data_directory_may_have_any_name(tmp_path):
    with Store(Settings(data_dir=tmp_path / "100% a%20b? #1")) as store:
        assert store.data.database.is_file()


@pytest.mark.parametrize("url", ["nonsense", "mysql://user:hunter2@127.0.0.1/db", "sqlite://"])
def test_a_database_url_that_cannot_work_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(CarrelError, match="CARREL_DATABASE_URL") as refusal:
        Store(Settings(data_dir=tmp_path, database_url=url))
    assert "hunter2" not in str(refusal.value)
