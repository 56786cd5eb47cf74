"""Carrel asks no other host and stores no device id, as seen in a network namespace with a mock DNS."""

import json
import sys

import pytest
from huggingface_hub import constants

from carrel.documents import ocr_batches
from tests.documents.test_background import picture
from tests.search.passages.test_meaning import MODEL, model_folder  # noqa: F401
from tests.support.isolation import run_isolated, why_not_possible
from tests.support.needs import missing

pytestmark = pytest.mark.slow

BARE_ONNXRUNTIME = """
import os, sys, time
import onnxruntime
from tests.support.server import wait_until

started = time.monotonic()
session = onnxruntime.InferenceSession(sys.argv[1])
wait_until(lambda: os.path.getsize(os.environ["LOOKED_UP"]))
print(time.monotonic() - started)
"""

SERVER_AT_WORK = """
import json, sys, time
import httpx
from tests.support.api import Api
from tests.support.server import Server, wait_until

settings, scan, linger = json.loads(sys.argv[1])
with Server(settings) as server, httpx.Client(base_url=server.url, timeout=200) as http:
    with open("data/admin.token") as token:
        agent = Api(http, token.read().strip()).session()
    with open(scan, "rb") as file:
        agent.raw("PUT", "scan.png", content=file.read())
    agent.raw("PUT", "letter.rtf", content=rb"{\\rtf1 The physician prescribed antibiotics.}")

    def ask():
        found = agent.call("find_passages", query="Which medicine did the doctor give?")
        return found["semantic"] != "working" and found

    read, found = agent.read("scan.png"), wait_until(ask, 200)
    time.sleep(linger)
    print(json.dumps([read, found["semantic"], found["passages"][0]["path"]]))
"""

OCR_IN_THIS_PROCESS = """
import sys
from PIL import Image
from carrel.documents import ocr

print(ocr.text_of(Image.open(sys.argv[1])))
"""


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    if reason := why_not_possible():
        missing(reason)
    if not ocr_batches.is_installed():
        missing("carrel[ocr] is not installed")
    path = tmp_path_factory.mktemp("scan") / "scan.png"
    picture("liability").save(path)
    return str(path)


@pytest.fixture(scope="module")
def control(scan, tmp_path_factory):
    """What onnxruntime does when nobody stops it."""
    command = [sys.executable, "-c", BARE_ONNXRUNTIME, str(ocr_batches.model_file("Det"))]
    return run_isolated(tmp_path_factory.mktemp("control"), command)


def test_the_mock_sees_the_telemetry_of_a_bare_onnxruntime(control):
    assert "mobile.events.data.microsoft.com" in control.looked_up
    assert any(path.endswith("deviceid") for path in control.stored)


def test_a_server_recognises_and_searches_by_meaning_unseen(control, scan, model_folder, tmp_path):  # noqa: F811
    settings = {
        "CARREL_DATA_DIR": str(tmp_path / "data"),
        "CARREL_SEMANTIC_MODEL": MODEL,
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
    }
    linger = float(control.output) + 2  # onnxruntime waits some seconds before it reports
    traces = run_isolated(
        tmp_path, [sys.executable, "-c", SERVER_AT_WORK, json.dumps([settings, scan, linger])]
    )
    read, semantic, best = json.loads(traces.output)
    assert "liability" in read
    assert (semantic, best) == ("used", "letter.rtf")
    assert (traces.looked_up, traces.stored) == ([], [])


def test_recognition_outside_a_child_process_stores_nothing(scan, tmp_path):
    traces = run_isolated(tmp_path, [sys.executable, "-c", OCR_IN_THIS_PROCESS, scan])
    assert traces == ("liability\n", [], [])


def test_a_model_that_the_wheel_lacks_is_not_downloaded(scan, tmp_path):
    carrel = f"{sys.executable} -m carrel files"
    script = f"{carrel} put -s a --data-dir data {scan} && ! {carrel} cat --text -s a --data-dir data scan.png 2>&1"
    traces = run_isolated(tmp_path, ["sh", "-c", script], hidden=[ocr_batches.model_file("Det").parent])
    assert traces.looked_up == []
    assert "carrel[ocr]" in traces.output
