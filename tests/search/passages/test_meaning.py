"""Search by meaning, with a real model."""

import shutil
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from carrel.search.passages import background_index, find_passages
from carrel.search.passages.semantic import background_vectors, fusion, model
from tests.support.files import settle
from tests.support.needs import missing

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = {
    "a.txt": "The physician prescribed antibiotics for the infection.",
    "b.txt": "Quarterly revenue rose on strong demand for trucks.",
    "c.txt": "The landlord must mend the leaking roof.",
}
NO_WORD_IN_COMMON = "Which medicine did the doctor give?"


@pytest.fixture(scope="module")
def model_folder():
    try:
        hf_hub_download(MODEL, "onnx/model.onnx")
        return Path(hf_hub_download(MODEL, "tokenizer.json")).parent
    except Exception as error:
        missing(f"{MODEL} cannot be downloaded: {error}")


@pytest.fixture
def ask(jail_with, put, monkeypatch):
    monkeypatch.setattr(fusion, "_MODEL_SECONDS", 200)  # a busy machine loads it slowly
    for name, text in TEXTS.items():
        put(name, text)
    settle()

    def ask(name, query):
        result = find_passages(jail_with(semantic_model=str(name)), "workspace", query)
        return [passage["path"] for passage in result["passages"]], result["semantic"], result.get("hint")

    yield ask
    assert background_vectors.backlog.wait(200)


def test_a_question_finds_a_passage_that_has_none_of_its_words(ask, paths, model_folder):
    assert paths(NO_WORD_IN_COMMON) == []
    assert ask(MODEL, NO_WORD_IN_COMMON) == ask(model_folder, NO_WORD_IN_COMMON) == (["a.txt"], "used", None)


def test_keyword_results_come_while_the_model_is_at_work(ask, put, model_folder):
    for number in range(40):
        put(f"more/{number}.txt", f"Invoice {number} was paid.")
    settle()

    found, state, hint = ask(model_folder, "roof")
    assert (found, state) == (["c.txt"], "working")
    assert "keywords alone" in hint

    assert background_vectors.backlog.wait(200)
    assert ask(model_folder, NO_WORD_IN_COMMON) == (["a.txt"], "used", None)


def test_damaged_vectors_are_made_again_and_text_that_is_gone_is_not_found(ask, root, index, model_folder):
    ask(model_folder, "roof")
    assert background_vectors.backlog.wait(200)
    for path in index.glob("*.vectors"):
        path.write_bytes(path.read_bytes().replace(b"\x01", b"\x02"))
    assert ask(model_folder, NO_WORD_IN_COMMON)[0] == ["a.txt"]

    (root / "a.txt").unlink()
    assert ask(model_folder, NO_WORD_IN_COMMON)[0] == []


def test_vectors_outlast_a_move_and_a_rebuilt_index_but_not_their_text(
    ask, jail_with, root, put, index, model_folder
):
    def stored():
        assert background_index.backlog.wait(200)
        assert background_vectors.backlog.wait(200)
        return sum(path.stat().st_size for path in index.glob("*.vectors"))

    for number in range(40):
        put(f"more/{number}.txt", f"Invoice {number} was paid.")
    settle()
    ask(model_folder, "roof")
    with_invoices = stored()

    for segment in index.glob("*.terms"):
        segment.unlink()
    (root / "more").rename(root / "moved")
    put("d.txt", "A new line.")
    settle()
    find_passages(jail_with(semantic_model=str(model_folder)), "workspace", "line", "d.txt")
    assert stored() > with_invoices
    assert ask(model_folder, "roof")[1] == "used"

    shutil.rmtree(root / "moved")
    ask(model_folder, "roof")
    stored()
    put("e.txt", "Another line.")
    settle()
    ask(model_folder, "roof")
    assert stored() < with_invoices / 2


def test_keyword_results_come_when_the_model_is_missing(ask, tmp_path, caplog):
    found, state, hint = ask(tmp_path / "nowhere", "roof")

    assert (found, state) == (["c.txt"], "unavailable")
    assert "keywords alone" in hint
    assert str(tmp_path) not in hint
    assert "nowhere has no onnx/model.onnx" in caplog.text


def test_keyword_results_come_when_the_extra_is_missing(ask, monkeypatch):
    monkeypatch.setattr(model, "find_spec", lambda name: None)
    found, state, hint = ask(MODEL, "roof")
    assert (found, state) == (["c.txt"], "unavailable")
    assert "carrel[semantic]" in hint
