"""What a job does. An action is a module, named after its key, that turns a job into a handler.

The handler runs in a handler's process like any other, so the engine gives it timeouts, retries,
kept output and digests.
"""

from collections.abc import Callable, Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from antline.runner.context import Context
from antline.spec.names import ACTIONS, attribute

if TYPE_CHECKING:
    from antline.spec.catalog import Catalog
    from antline.spec.job import Job
    from antline.spec.problem import Problem
    from antline.spec.settings import Settings

Handler = Callable[[Any, Context], Any]


class Action(Protocol):
    def load(self, spec: dict[str, Any], folder: Path) -> Handler:
        """`spec` is the stored job. A process calls this once for each version of it."""

    def check(self, job: "Job", settings: "Settings", folder: Path) -> dict[str, str]:
        """What this machine lacks to run the job, and the fix, by key. It reads no secret."""


def find(keys: Collection[str]) -> Action:
    """A module is imported only by a process that meets such a job."""
    key = next(key for key in ("source", *ACTIONS) if key in keys)  # `source` wraps `handler`.
    return cast(Action, import_module(f"{__name__}.{attribute(key)}"))


def lacks(catalog: "Catalog", folder: Path) -> list["Problem"]:
    """What keeps this machine from running the jobs that are not an agent's."""
    return [
        catalog.problem(name, key, fix)
        for name, job in catalog.jobs.items()
        if not job.agent
        for key, fix in _of(job).check(job, catalog.settings, folder).items()
    ]


def _of(job: "Job") -> Action:
    return find(["source" if job.source else job.action])
