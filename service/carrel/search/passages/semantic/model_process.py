"""The child process that holds the embedding model, for `model.py`: a sentence encoder as ONNX, with its tokenizer."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from tokenizers import Tokenizer, Truncation

from carrel.processes import NO_TELEMETRY, Channel, ProcessMessage, serve
from carrel.search.passages.segments import Array

_IDENTITY_BYTES = 8
_MOST_TOKENS = 256
_MOST_THREADS = 4
_WEIGHTS = ("onnx/model.onnx", "model.onnx")


class _Encoder:
    """A loaded model. `model` is a folder, or a name on the Hugging Face hub."""

    def __init__(self, model: str) -> None:
        weights = _model_file(model, _WEIGHTS)
        with open(weights, "rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").digest()[:_IDENTITY_BYTES].hex()
        tokenizer = Tokenizer.from_file(_model_file(model, ["tokenizer.json"]))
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
        """The text's vector, of length 1. Texts go singly: on a CPU, padding a batch costs more than it saves."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        needed = {declared.name: inputs[declared.name] for declared in self._session.get_inputs()}
        output, *_ = self._session.run(None, needed)
        mean: Array = output.reshape(-1, output.shape[-1]).mean(axis=0, dtype=np.float32)
        return mean / max(float(np.linalg.norm(mean)), 1e-9)


def _model_file(model: str, names: Sequence[str]) -> str:
    """The path of the first of these files that the model has. The hub is asked only for what is not downloaded."""
    folder = Path(model).expanduser()
    if folder.is_dir() or model.startswith(("/", ".", "~")):
        for name in names:
            if (folder / name).is_file():
                return str(folder / name)
        raise FileNotFoundError(f"{folder} has no {' or '.join(names)}")
    for name in names:
        with suppress(OSError):
            return hf_hub_download(model, name, local_files_only=True)
    for name in names[:-1]:
        with suppress(RemoteEntryNotFoundError):
            return hf_hub_download(model, name)
    return hf_hub_download(model, names[-1])


_load = lru_cache(maxsize=1)(_Encoder)


def _handle(job: ProcessMessage, parent: Channel) -> ProcessMessage:
    """Answer with a vector for each text in the job's payloads, or with an `error`."""
    try:
        encoder = _load(job.body["model"])
        vectors = [encoder.vector(text.decode()).tobytes() for text in job.payloads]
    except Exception as error:  # the parent logs it
        return ProcessMessage({"error": f"{type(error).__name__}: {error}"})
    return ProcessMessage({"identity": encoder.identity}, payloads=vectors)


if __name__ == "__main__":
    serve(_handle)
