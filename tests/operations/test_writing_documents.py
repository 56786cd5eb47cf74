"""When a write, a copy or a move makes a document, and when it may replace one."""

import io
import zipfile

import docx
import openpyxl
import pypdfium2
import pytest
from reportlab.pdfgen.canvas import Canvas

from carrel import authoring, file_locks
from carrel.processes import ProcessPool


def paragraphs(path):
    return [(each.style.name, each.text) for each in docx.Document(path).paragraphs]


def saved_by_another_program(path):
    saved = io.BytesIO()
    if path.suffix == ".pdf":
        pypdfium2.PdfDocument(path.read_bytes()).save(saved)
    elif path.suffix == ".docx":
        docx.Document(path).save(saved)
    else:
        openpyxl.load_workbook(path).save(saved)
    return saved.getvalue()


def with_an_addition(path):
    """As a program saves it that leaves the mark where it is."""
    if path.suffix == ".pdf":
        return path.read_bytes() + b"9 0 obj null endobj\n%%EOF\n"
    saved = io.BytesIO(path.read_bytes())
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("extra.xml", "<a/>")
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "way"), [("a.docx", "edit_file"), ("a.pdf", "new name"), ("a.xlsx", "set_cells")]
)
def test_a_document_is_replaced_only_while_it_is_as_carrel_made_it(agent, name, way):
    agent.write("first" + name, "One")
    agent.call("move_file", source="first" + name, destination=name)
    assert not agent.write(name, "Two")["created"]
    assert "Two" in agent.read(name)
    if name != "a.docx":
        assert agent.refused("write_file", path=name, content="More", mode="append")["code"] == "binary_file"
    assert agent.refused("write_file", path=name, content="More", mode="create")["code"] == "already_exists"

    for changed in (saved_by_another_program(agent.root / name), with_an_addition(agent.root / name)):
        version = agent.raw("PUT", name, content=changed).json()["version"]
        problem = agent.refused("write_file", path=name, content="Three", expected_version=version)
        assert (problem["code"], way in problem["hint"]) == ("binary_file", True)


@pytest.mark.parametrize("exists", [True, False])
def test_a_save_while_the_document_is_being_made_is_not_replaced(agent, monkeypatch, exists):
    if exists:
        agent.write("a.docx", "One")
    make = authoring.run
    saves = iter([False, True])  # not when it is made ahead, but under the lock

    def make_while_a_person_saves(*arguments, **options):
        if next(saves):
            (agent.root / "a.docx").write_bytes(b"PK\x03\x04\0 theirs")
        return make(*arguments, **options)

    monkeypatch.setattr(authoring, "run", make_while_a_person_saves)
    assert agent.post("write_file", path="a.docx", content="Two").status_code == 409
    assert (agent.root / "a.docx").read_bytes().endswith(b"theirs")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "a.pdf", "content": "Text"}),
        ("copy_file", {"source": "a.md", "destination": "a.pdf"}),
        ("change_files", {"changes": [{"action": "write", "path": "a.pdf", "content": "Text"}]}),
    ],
)
def test_a_document_is_made_once_and_while_its_workspace_is_free(agent, store, monkeypatch, tool, arguments):
    agent.write("a.md", "Text")
    run = ProcessPool.run
    was_locked = []

    def watched_run(pool, job, *others, **options):
        if pool.module == "carrel.authoring.worker":
            was_locked.append(file_locks.is_locked(store.lock_path(agent.session["workspace_id"])))
        return run(pool, job, *others, **options)

    monkeypatch.setattr(ProcessPool, "run", watched_run)
    agent.call(tool, **arguments)
    assert was_locked == [False]
    assert "Text" in agent.read("a.pdf")


def test_text_under_a_documents_name_is_replaced_by_a_real_document(agent):
    for content in ("broken", ""):
        (agent.root / "a.docx").write_text(content)
        agent.write("a.docx", "# Mended")
        assert paragraphs(agent.root / "a.docx") == [("Heading 1", "Mended")]
    (agent.root / "a.docx").write_text(r"{\rtf1 A letter}")
    assert agent.refused("write_file", path="a.docx", content="x")["code"] == "binary_file"


def test_a_copy_of_text_to_a_documents_name_is_converted(agent):
    agent.write("Notes/a.md", "# Title\n\n<!-- aside -->", description="Not for the client")
    result = agent.call("copy_file", source="Notes/a.md", destination="out/a.docx")
    assert (result["converted"], "aside" in result["warnings"][0]) == (True, True)
    assert paragraphs(agent.root / "out/a.docx") == [("Heading 1", "Title")]
    assert (
        agent.refused("copy_file", source="Notes/a.md", destination="out/a.docx")["code"] == "already_exists"
    )

    (agent.root / "a.txt").write_bytes("# 3 *Größen*\r\n    kept\r\n".encode("utf-16"))
    agent.call("copy_file", source="a.txt", destination="out/a.docx", overwrite=True)
    assert paragraphs(agent.root / "out/a.docx") == [("Body Text", "# 3 *Größen*\n    kept")]
    agent.call("restore_file", path="out/a.docx")
    assert paragraphs(agent.root / "out/a.docx") == [("Heading 1", "Title")]

    with zipfile.ZipFile(agent.root / "a.zip", "w") as archive:
        archive.writestr("a.csv", "Item,Sum\nRent,5\n")
    agent.call("copy_file", source="a.zip/a.csv", destination="a.XLSX")
    assert list(openpyxl.load_workbook(agent.root / "a.XLSX").active.values) == [("Item", "Sum"), ("Rent", 5)]


def test_a_new_name_under_which_a_file_would_not_open_is_refused(agent):
    for name in ("a.md", "a.csv", "a.html", "a.docx"):
        agent.write(name, "<p>Text</p>" if name == "a.html" else "Text")
    for tool, source, destination, way in [
        ("move_file", "a.md", "b.docx", "Copy it"),
        ("move_file", "a.csv", "b.xlsx", "Copy it"),
        ("move_file", "a.md", "b.PDF", "Copy it"),
        ("copy_file", "a.md", "b.pptx", "Keep its suffix"),
        ("copy_file", "a.md", "b.doc", "Keep its suffix"),
        ("copy_file", "a.csv", "b.docx", "Keep its suffix"),
        ("copy_file", "a.html", "b.pdf", "Keep its suffix"),
        ("move_file", "a.docx", "b.pdf", "Copy it"),
        ("move_file", "a.docx", "b.xlsx", "Keep its suffix"),
        ("move_file", "a.docx", "b.odt", "Keep its suffix"),
    ]:
        problem = agent.refused(tool, source=source, destination=destination)
        assert (problem["code"], way in problem["hint"]) == ("binary_file", True), (source, destination)


def test_a_file_can_be_given_the_name_of_what_it_is(agent):
    word = io.BytesIO()
    docx.Document().save(word)
    pdf = Canvas(None, pageCompression=0).getpdfdata().decode("ascii", "ignore").encode()
    for source, data, destination in [
        ("download", word.getvalue(), "a.docx"),
        ("wrong.pdf", word.getvalue(), "b.docx"),
        ("c.docx", word.getvalue(), "c.zip"),
        ("d.txt", pdf, "d.pdf"),
        ("e.rtf", rb"{\rtf1 A letter}", "e.doc"),
        ("f.docx", b"text", "g.docx"),
        ("h.docx", b"text", "h.txt"),
    ]:
        (agent.root / source).write_bytes(data)
        agent.call("copy_file", source=source, destination=f"copies/{destination}")
        agent.call("move_file", source=source, destination=destination)
        assert (
            (agent.root / destination).read_bytes()
            == (agent.root / "copies" / destination).read_bytes()
            == data
        )
    assert agent.refused("write_file", path="d.pdf", content="x", mode="append")["code"] == "binary_file"
