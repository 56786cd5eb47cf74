"""The process that holds the model: a sentence encoder as ONNX, with its `tokenizer.json`."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from tokenizers import Tokenizer, Truncation

from carrel.processes import NO_TELEMETRY
from carrel.search.passages import helpers
from carrel.search.passages.segments import Array
from carrel.search.passages.semantic.model import IDENTITY_BYTES

_MOST_TOKENS, _MOST_THREADS = 256, 4
_WEIGHTS = ("onnx/model.onnx", "model.onnx")


class _Encoder:
    def __init__(self, model: str) -> None:
        weights = _file(model, _WEIGHTS)
        with open(weights, "rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").digest()[:IDENTITY_BYTES]
        tokenizer = Tokenizer.from_file(_file(model, ["tokenizer.json"]))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        os.environ.update(NO_TELEMETRY)
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(os.cpu_count() or 1, _MOST_THREADS)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def vector(self, text: str) -> Array:
        """One text at a time: on a CPU, padding a batch costs more than it saves."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(
            None, {each.name: inputs[each.name] for each in self._session.get_inputs()}
        )[0]
        mean: Array = output.reshape(-1, output.shape[-1]).mean(axis=0, dtype=np.float32)
        return mean / max(float(np.linalg.norm(mean)), 1e-9)


def _file(model: str, names: Sequence[str]) -> str:
    """The first of these that the model has. The hub is asked only for what was not downloaded before."""
    if (folder := Path(model).expanduser()).is_dir() or model.startswith(("/", ".", "~")):
        if found := [folder / name for name in names if (folder / name).is_file()]:
            return str(found[0])
        raise FileNotFoundError(f"{folder} has no {' or '.join(names)}")
    for name in names:
        with suppress(OSError):
            return hf_hub_download(model, name, local_files_only=True)
    for name in names[:-1]:
        with suppress(RemoteEntryNotFoundError):
            return hf_hub_download(model, name)
    return hf_hub_download(model, names[-1])


_load = lru_cache(maxsize=1)(_Encoder)


def _embed(job: dict[str, Any], texts: Sequence[bytes]) -> bytes:
    encoder = _load(job["model"])
    return encoder.identity + b"".join(encoder.vector(text.decode()).tobytes() for text in texts)


if __name__ == "__main__":
    helpers.serve(_embed)
