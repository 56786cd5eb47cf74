"""Turning texts into vectors with the embedding model. It runs in a child process, `model_process.py`."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from carrel import queues
from carrel.processes import ProcessMessage, ProcessPool
from carrel.search.passages.segments import Array

log = logging.getLogger("carrel.passages")

_PACKAGES = ("huggingface_hub", "onnxruntime", "tokenizers")
_RETRY_SECONDS = 60
_NOT_LOADED = "the model could not be loaded, and the server's log says why"
_JOB_SECONDS = 1800  # the first job may download the model
_HUB_VARIABLES = (
    "HF_",
    "HOME",
    "XDG_CACHE_HOME",
    "SSL_CERT_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
)

_model_process = ProcessPool(
    "carrel.search.passages.semantic.model_process",
    "the model's process",
    niceness=10,
    idle_seconds=300,
    most_at_once=1,  # so that there is one copy of the model
    environment={"HF_HUB_DISABLE_PROGRESS_BARS": "1"},
    inherited_variables=_HUB_VARIABLES,
)
_failed_at: dict[str, float] = {}


class ModelUnavailableError(Exception):
    """The model cannot be used. The error's text is for the caller, and completes a sentence."""


class Embedded(NamedTuple):
    """The vectors of some texts, one to a row."""

    identity: str
    """Of the model's weights. Only vectors from the same weights can be compared."""
    vectors: Array


def embed(model: str, texts: Sequence[str], seconds: float | None = None) -> Embedded:
    """The vectors of one or more texts. After `seconds` it raises TimeoutError, while the model goes on loading."""
    if not all(map(find_spec, _PACKAGES)):
        raise ModelUnavailableError("the operator has not installed `carrel[semantic]`")
    answer = Future[Embedded]()

    def run() -> None:
        try:
            answer.set_result(_ask_model(model, texts, seconds))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer.result(seconds)


def _ask_model(model: str, texts: Sequence[str], wait_seconds: float | None) -> Embedded:
    if model in _failed_at and time.monotonic() <= _failed_at[model] + _RETRY_SECONDS:
        raise ModelUnavailableError(_NOT_LOADED)
    job = ProcessMessage({"model": model}, payloads=[text.encode(errors="replace") for text in texts])
    try:
        answer = _model_process.run(job, _JOB_SECONDS, wait_seconds=wait_seconds, retry=True)
    except queues.BusyError:
        raise TimeoutError from None
    except OSError as error:
        answer = ProcessMessage({"error": error.strerror or str(error)})
    if "error" in answer.body:
        log.warning("The model in CARREL_SEMANTIC_MODEL cannot be used: %s", answer.body["error"])
        _failed_at[model] = time.monotonic()
        raise ModelUnavailableError(_NOT_LOADED)
    vectors = np.stack([np.frombuffer(payload, np.float32) for payload in answer.payloads])
    return Embedded(answer.body["identity"], vectors)
