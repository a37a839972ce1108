"""Failed tasks that nobody has dealt with, grouped by their cause."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import islice

from typing_extensions import TypedDict

from antline.engine import filing, keys
from antline.engine.desk import Desk
from antline.engine.filing import Failure
from antline.operations import pages, repairs
from antline.operations.pages import Page
from antline.operations.scope import Scope
from antline.text import key_part
from antline.timing.instants import iso_second

SAMPLE = 1_000
"""How many of a job's failures are grouped, from its latest task back."""
MAX_CAUSE = 200

# Ids, times and counts differ between failures of one cause. A status such as HTTP 503 does not.
_VARYING = re.compile(
    r"(?<!HTTP )(?<!status )\b(?=[a-fx]{0,32}\d)[\da-fxTZ]+(?:[-:.][\da-fTZ]+)*\b"
)


class Cause(TypedDict):
    id: str
    job: str
    cause: str
    """The error's first line, with `#` for each number or id."""
    error: str
    """In full, of the latest task."""
    task: str
    count: int
    partial: bool
    """The job has more failures than were grouped, so the count may be too low."""
    first_at: str
    last_at: str


class Cleared(TypedDict):
    cleared: int


def listing(
    scope: Scope, job: str | None = None, cursor: str | None = None, limit: int = pages.LIMIT
) -> Page[Cause]:
    """Of one job or of the app: by job, and then the commonest first."""
    last, _, shown = key_part(cursor).partition("#")
    names = [scope.look(job).head.name] if job else _failing(scope, last)
    cut_short = None

    def rows() -> Iterator[tuple[str, Cause]]:
        nonlocal cut_short
        read, position = 0, None
        for name in names:
            if read >= pages.MAX_READ // 2:
                cut_short = position
                return
            desk = Desk.open(scope.ledger.read(), scope.app, name, guard=False)
            for rank, cause in enumerate(_causes(desk) if desk else ()):
                read += cause["count"]
                if name.lower() != last or f"{rank:04}" > shown:
                    yield (position := f"{name.lower()}#{rank:04}"), cause

    page = pages.cut(rows(), limit)
    return Page(items=page["items"], next=page["next"] or cut_short)


def clear(scope: Scope, job: str | None = None, cause: str | None = None) -> Cleared:
    """Dismiss failures: all, or those of the cause with this id. Their gaps stay in `verify`."""

    cleared = 0
    for name in [job] if job else [*_failing(scope, "")]:
        desk = scope.look(name)
        ids = [
            id for id, failure in filing.failures(desk) if cause in (None, _identify(failure)[0])
        ]
        cleared += len(repairs.each(scope, name, "clear errors", ids, filing.dismiss))
    return Cleared(cleared=cleared)


def _failing(scope: Scope, first: str) -> Iterator[str]:
    partition, _ = keys.failing(scope.app, first)
    draft = scope.ledger.read()
    return (
        item.sort for item in (draft.scan(partition, first) if first else draft.scan(partition))
    )


def _identify(failure: Failure) -> tuple[str, str]:
    cause = _VARYING.sub("#", failure.error.strip().partition("\n")[0][:MAX_CAUSE])
    return blake2b(cause.encode(), digest_size=6).hexdigest(), cause


def _causes(desk: Desk) -> list[Cause]:
    groups: dict[tuple[str, str], list[tuple[str, Failure]]] = {}
    for task, failure in islice(filing.failures(desk), SAMPLE):
        groups.setdefault(_identify(failure), []).append((task, failure))
    causes = []
    for (id, cause), members in groups.items():
        task, latest = max(members, key=lambda member: member[1].at)
        causes.append(
            Cause(
                id=id,
                job=desk.head.name,
                cause=cause,
                error=latest.error,
                task=task,
                count=len(members),
                partial=desk.head.failed > SAMPLE,
                first_at=iso_second(min(failure.at for _, failure in members)),
                last_at=iso_second(latest.at),
            )
        )
    return sorted(causes, key=lambda each: -each["count"])
