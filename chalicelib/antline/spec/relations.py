"""Faults that lie between jobs: a topic with two consumers, and an `after` that cannot be met."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import dropwhile

from antline.spec.job import Job
from antline.spec.keys import BadKey
from antline.text import suggest

Faults = Iterator[tuple[str, BadKey]]

# A suggestion is compared with every name, so a folder full of one mistake gets only a few.
_MOST_SUGGESTIONS = 20
_LONGEST_CYCLE_SHOWN = 8


def relation_faults(jobs: Mapping[str, Job], names: Collection[str], stage: str | None) -> Faults:
    """Each fault with the job that it stops. `names` has those of broken jobs too."""
    yield from _shared_topics(jobs, stage)
    yield from _bad_upstreams(jobs, names, stage)
    yield from _cycles(jobs)


def _shared_topics(jobs: Mapping[str, Job], stage: str | None) -> Faults:
    consumers = defaultdict(list)
    for job in jobs.values():
        if job.topic and job.runs_in(stage):
            consumers[job.topic].append(job)
    for topic, group in consumers.items():
        for job in group:
            rivals = (other for other in group if other is not job and _share_a_stage(job, other))
            if rival := next(rivals, None):
                fix = f"A topic has one job, and {rival.name} consumes it too. Use two topics."
                yield job.name, BadKey(("topic",), fix, topic)


def _share_a_stage(one: Job, other: Job) -> bool:
    return not one.stages or any(map(other.runs_in, one.stages))


def _bad_upstreams(jobs: Mapping[str, Job], names: Collection[str], stage: str | None) -> Faults:
    unknown = 0
    for job in jobs.values():
        for name in job.after:
            upstream = jobs.get(name)
            if name not in names:
                unknown += 1
                hint = suggest(name, names) if unknown <= _MOST_SUGGESTIONS else ""
                fix = f"No job has that name.{hint or ' Add it, or take it out of `after`.'}"
            elif upstream and upstream.trigger not in ("schedule", "window"):
                fix = "That job has no times to wait for. Name one with a schedule or a window."
            elif upstream and job.runs_in(stage) and not upstream.runs_in(stage):
                fix = f"That job does not run in the stage {stage}. Give both the same `stages`."
            else:
                continue
            yield job.name, BadKey(("after",), fix, name)


def _cycles(jobs: Mapping[str, Job]) -> Faults:
    """A depth-first walk, without recursion: a chain may be thousands of jobs long."""
    unvisited = {job.name: iter(job.after) for job in jobs.values() if job.after}
    reported: set[str] = set()
    for root in list(unvisited):
        trail = {root: unvisited.pop(root)} if root in unvisited else {}
        while trail:
            upstream = next(trail[next(reversed(trail))], None)
            if upstream is None:
                trail.popitem()
            elif upstream in unvisited:
                trail[upstream] = unvisited.pop(upstream)
            elif upstream in trail:
                cycle = [*dropwhile(upstream.__ne__, trail), upstream]
                yield from ((name, _cycle_fault(cycle)) for name in set(cycle) - reported)
                reported.update(cycle)


def _cycle_fault(cycle: list[str]) -> BadKey:
    shown = cycle if len(cycle) <= _LONGEST_CYCLE_SHOWN else [*cycle[:4], "...", *cycle[-2:]]
    fix = f"Jobs wait for each other in a cycle: {' -> '.join(shown)}. Remove one `after`."
    return BadKey(("after",), fix)
