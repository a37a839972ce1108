"""The scheduled function: it loads a new release's jobs, and queues the wakes that are near."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from antline.aws.release import JOBS, LOADING, Release
from antline.backends.aws.deployment import Deployment
from antline.engine.keys import TICK
from antline.engine.slicer import tick
from antline.ledger import Ledger

if TYPE_CHECKING:
    from antline.spec.catalog import Catalog

JOBS_AT_ONCE = 5_000
"""The changes that one invocation stores: about three minutes' worth."""

log = logging.getLogger("antline")


class Slicer:
    def __init__(self, deployment: Deployment, root: Path, ledger: Ledger) -> None:
        self._deployment = deployment
        self._root = root
        self._ledger = ledger
        self._release = Release.read(root)
        self._covered: int | None = None
        self._catalog: Catalog | None = None

    def tick(self) -> dict[str, Any]:
        """The wakes come first, so that a load which is long or fails holds up no job."""
        until = self._ledger.clock.now() + self._ledger.backend.horizon
        wakes = tick(self._ledger, self._covered)
        self._covered = until
        self._ledger.change(lambda draft: draft.put(TICK, draft.now))
        # The alarm for a silent slicer watches this. It is the only metric, as each is billed.
        metrics = EphemeralMetrics(namespace="antline", service=self._deployment.name)
        metrics.add_metric("Ticks", MetricUnit.Count, 1)
        metrics.add_metadata("wakes", wakes)
        metrics.flush_metrics()
        found = self._release.load_once(self._ledger, self._load)
        return {
            "wakes": wakes,
            "current": found is not None,
            "loading": found == LOADING,
            "problems": found if isinstance(found, list) else [],
        }

    def _load(self) -> list[str] | None:
        from antline.operations.scope import Scope
        from antline.operations.sync import sync
        from antline.spec.catalog import load_catalog

        catalog = self._catalog or load_catalog(self._root / JOBS, self._deployment.stage)
        scope = Scope(self._ledger, os.environ.get("ANTLINE_APP", "default"), "deploy")
        changes = sync(scope, catalog, most=JOBS_AT_ONCE)
        for change in changes:
            log.info("Loaded a job", extra={"job": change.job, "change": change.kind})
        self._catalog = catalog if len(changes) == JOBS_AT_ONCE else None
        if self._catalog:
            return None
        for problem in catalog.problems:
            log.error("%s", problem)
        return [str(problem) for problem in catalog.problems]
