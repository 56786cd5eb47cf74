"""Asking the model, which lives in a process of its own."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from carrel import queues
from carrel.search.passages.helpers import Helpers
from carrel.search.passages.segments import Array

log = logging.getLogger("carrel.passages")

IDENTITY_BYTES = 8

_PACKAGES = ("huggingface_hub", "onnxruntime", "tokenizers")
_RETRY_SECONDS = 60
_FOR_THE_HUB = (
    "HF_",
    "HOME",
    "XDG_CACHE_HOME",
    "SSL_CERT_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
)

_helpers = Helpers(
    "carrel.search.passages.semantic.model_process", niceness=10, idle_seconds=300, job_seconds=1800
)
_failed_at: dict[str, float] = {}


class UnavailableError(Exception):
    """Its text is for the caller, and completes a sentence."""


class Embedded(NamedTuple):
    identity: str
    """Of the model's weights. Only vectors from the same weights can be compared."""
    vectors: Array


def embed(model: str, texts: Sequence[str], seconds: float | None = None) -> Embedded:
    """After `seconds` TimeoutError, while the model goes on loading."""
    if not all(map(find_spec, _PACKAGES)):
        raise UnavailableError("the operator has not installed `carrel[semantic]`")
    answer = Future[Embedded]()

    def run() -> None:
        try:
            answer.set_result(_in_turn(model, texts, seconds))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer.result(seconds)


def _in_turn(model: str, texts: Sequence[str], seconds: float | None) -> Embedded:
    """One job at a time, so that there is one copy of the model."""
    turn = queues.Turn("semantic model", 1)
    try:
        if turn.granted:
            turn.granted.result(seconds)
        reply = _ask(model, [text.encode(errors="replace") for text in texts])
    finally:
        turn.release()
    vectors = np.frombuffer(reply, np.float32, offset=IDENTITY_BYTES)
    return Embedded(reply[:IDENTITY_BYTES].hex(), vectors.reshape(len(texts), -1))


def _ask(model: str, texts: list[bytes]) -> bytes:
    if model not in _failed_at or time.monotonic() > _failed_at[model] + _RETRY_SECONDS:
        environment = {
            name: value for name, value in os.environ.items() if name.upper().startswith(_FOR_THE_HUB)
        }
        try:
            return _helpers.run(
                {"model": model}, texts, **environment | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}
            )
        except OSError as error:
            log.warning("The model in CARREL_SEMANTIC_MODEL cannot be used: %s", error.strerror or error)
            _failed_at[model] = time.monotonic()
    raise UnavailableError("the model could not be loaded, and the server's log says why")
