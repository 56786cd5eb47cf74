"""Prometheus metrics, and the route `/metrics`. Workers count into shared files, so any one answers for all."""

import os
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from fastapi import Request, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from starlette.responses import PlainTextResponse

from carrel import __version__
from carrel.db.schema import workspaces
from carrel.db.sqlite_scrub import unscrubbed
from carrel.http.routing import AnAdmin, open_router
from carrel.maintenance.webhook.positions import backlog
from carrel.store import Store

_SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"  # the library reads it when it is imported
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

router = open_router("Health")


class Metrics:
    """One worker's counts and timings of requests."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._registry = CollectorRegistry()
        self._requests = Counter(
            "carrel_requests", "Requests answered.", ("method", "route", "status"), registry=self._registry
        )
        self._seconds = Histogram(
            "carrel_request_seconds",
            "From a request's first byte to its answer's last.",
            ("method", "route"),
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._labelled: dict[tuple[str, str, int], tuple[Counter, Histogram]] = {}

    def record(self, method: str, route: str, status: int, seconds: float) -> None:
        """Count one answered request."""
        key = method, route, status
        if key not in self._labelled:  # `labels` costs more than counting does
            self._labelled[key] = self._requests.labels(*key), self._seconds.labels(method, route)
        requests, durations = self._labelled[key]
        requests.inc()
        durations.observe(seconds)

    def render(self) -> bytes:
        """All workers' counts, and the installation's gauges, in Prometheus's text format."""
        registry = self._registry
        if os.environ.get(_SHARED_FOLDER_VARIABLE):
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry) + generate_latest(_InstallationGauges(self._store))


class _WorkspaceTotals(NamedTuple):
    """Sums over the workspaces outside the trash. A sum over none is None."""

    workspaces: int
    bytes_used: int | None
    files_used: int | None


_TOTALS = select(func.count(), func.sum(workspaces.c.bytes_used), func.sum(workspaces.c.files_used)).where(
    workspaces.c.deleted_at.is_(None)
)


class _InstallationGauges(Collector):
    """The figures that are the same on every replica, read afresh for each scrape."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with self._store.db.read() as connection:
            totals = _WorkspaceTotals._make(connection.execute(_TOTALS).one())
        volume = shutil.disk_usage(self._store.data.workspaces)
        for name, meaning, value in (
            ("workspaces", "Workspaces outside the trash.", totals.workspaces),
            ("workspace_bytes", "Bytes that count towards their quotas.", totals.bytes_used),
            ("workspace_files", "Files that count towards their quotas.", totals.files_used),
            ("volume_bytes", "The size of their filesystem.", volume.total),
            ("volume_free_bytes", "The space left on it.", volume.free),
            ("erasing", "1 while an erasure is not yet finished.", unscrubbed(self._store.db) > 0),
        ):
            yield GaugeMetricFamily(f"carrel_{name}", meaning, float(value or 0))
        if self._store.settings.webhook_url:
            waiting = backlog(self._store.db)
            yield GaugeMetricFamily(
                "carrel_webhook_waiting_changes",
                "Changes that the receiver has yet to accept.",
                waiting.changes,
            )
            yield GaugeMetricFamily(
                "carrel_webhook_failing_workspaces",
                "Workspaces whose last post failed.",
                waiting.failing_workspaces,
            )
        release = GaugeMetricFamily("carrel_info", "The release that answers.", labels=["version"])
        release.add_metric([__version__], 1)
        yield release


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, admin: AnAdmin) -> Response:
    """This replica's metrics, summed over its workers, in Prometheus's text format."""
    return PlainTextResponse(request.app.state.metrics.render(), media_type="text/plain; version=0.0.4")
