import pytest

from tests.support.legacy import placed, question

SPANISH = """
CREATE TABLE usuarios (id INTEGER PRIMARY KEY, nombre TEXT, correo TEXT, rol TEXT);
CREATE TABLE charlas (id TEXT PRIMARY KEY, usuario_id INTEGER REFERENCES usuarios);
CREATE TABLE notes (id INTEGER, charla_id TEXT REFERENCES charlas, content TEXT);
INSERT INTO usuarios VALUES (1, 'ana', 'ana@example.com', 'admin'), (2, 'beto', 'beto@example.com', NULL);
INSERT INTO charlas VALUES ('c1', 1), ('c2', 2);
INSERT INTO notes VALUES (1, 'c1', 'a'), (2, 'c2', 'b');
"""
LINKS = {"session": "charla_id", "session_user": "usuario_id"}


def test_questions_lead_through_a_schema_in_another_language(on_either, migrate, store, user):
    legacy, answers = on_either(SPANISH), {}
    user("ana")
    user("beto@example.com")
    for field, column in (LINKS | {"user_name": "nombre", "user_email": "correo"}).items():
        assert f"If so, say --map {field}={column}." in question(migrate, legacy, map=answers)
        answers[field] = column
    assert migrate(legacy, map=answers).users_created == []
    assert placed(store) == {"ana/c1/Notes/a.md", "beto@example.com/c2/Notes/b.md"}


def test_users_are_named_by_their_ids_only_if_the_admin_says_so(on_sqlite, migrate):
    legacy = on_sqlite(SPANISH)
    assert "It has 'nombre', 'correo', 'rol'." in question(migrate, legacy, map=LINKS)
    assert "column 'typo'" in question(migrate, legacy, map=LINKS | {"user_name": "typo"})
    assert migrate(legacy, map=LINKS | {"user_name": ""}).users_created == ["1", "2"]


@pytest.mark.parametrize("wrong", ["", "correo"])
def test_a_corrected_name_moves_the_notes(on_sqlite, migrate, store, wrong):
    legacy = on_sqlite(SPANISH)
    migrate(legacy, map=LINKS | {"user_name": wrong})
    assert migrate(legacy, map=LINKS | {"user_name": "nombre", "user_email": ""}).moved == 2
    assert placed(store) == {"ana/c1/Notes/a.md", "beto/c2/Notes/b.md"}


def test_a_foreign_key_to_categories_is_no_question(on_sqlite, migrate):
    legacy = on_sqlite().notes({"title": "a"})
    legacy.script("CREATE TABLE categories (id, name); ALTER TABLE notes ADD kind REFERENCES categories")
    assert migrate(legacy).verified == 1


def test_an_empty_user_column_does_not_settle_the_owner(on_sqlite, migrate):
    legacy = on_sqlite(f"{SPANISH} ALTER TABLE notes ADD created_by")
    assert "--map session_user=usuario_id" in question(migrate, legacy, map={"session": "charla_id"})
