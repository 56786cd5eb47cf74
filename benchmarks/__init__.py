"""Carrel beside its peers. Run `python -m benchmarks --help`; docs/performance.md gives the method."""

import os

from carrel.processes import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)  # the peers load onnxruntime too
