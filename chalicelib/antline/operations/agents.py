"""The centre's side of a remote agent. An agent is a tenant: nothing it sends is trusted."""

from functools import partial

from msgspec import Raw, json
from pydantic import ValidationError

from antline.engine.dispatcher import Dispatcher
from antline.errors import Invalid
from antline.operations import apps, sync, workers
from antline.operations.scope import Scope
from antline.runner import protocol
from antline.runner.protocol import Outcome, Pulse, Report, to_json
from antline.runner.remote import Answer, Ask, Files, Identity, Welcome
from antline.spec.catalog import Catalog
from antline.spec.job import Job
from antline.spec.names import check_name
from antline.spec.problem import Problem
from antline.spec.settings import Settings
from antline.spec.values import MAX_JOB_BYTES
from antline.text import shorten

MAX_LABELS = 10
MAX_FREE = 64
MAX_REPORTS = 1_000
FURTHEST = 100 * 366 * 86_400_000
"""How far from now any time that an agent reports may lie."""


def welcome(scope: Scope, settings: Settings) -> Welcome:
    settings = apps.visible_settings(scope, settings)
    stage, channels = scope.ledger.backend.stage, [*settings.channels]
    return Welcome(scope.app, stage, channels, [*settings.alerts], settings.default_channel)


def exchange(scope: Scope, ask: Ask) -> Answer:
    name, labels = _identify(ask)
    ledger, now = scope.ledger, scope.ledger.clock.now()
    if len(ask.reports) > MAX_REPORTS:
        raise Invalid(f"Send at most {MAX_REPORTS:,} reports at a time.")
    reports = [_clean(scope.app, report, now) for report in ask.reports]
    running, completed, failed = (
        max(0, min(n, 2**53)) for n in (ask.running, ask.completed, ask.failed)
    )
    presence = workers.Presence(name, "agent", labels, running, completed, failed, ask.gone)
    draining = workers.check_in(scope, presence)
    free = 0 if draining else max(0, min(ask.free, MAX_FREE))
    dispatcher = Dispatcher.for_agent(ledger, name, scope.app, labels)
    dispatcher.poll = dispatcher.heartbeat  # Each time is a request, which on AWS is billed.
    reply = dispatcher.exchange(reports, free, ask.spare and not draining)
    return Answer(reply, ledger.clock.now(), dispatcher.heartbeat, draining)


def register(scope: Scope, settings: Settings, files: Files) -> list[sync.Change]:
    """Load an agent's job files. Whatever they say, their jobs run on that app's agents."""
    _, labels = _identify(files)
    settings = apps.visible_settings(scope, settings)
    catalog = Catalog(settings=settings, settings_broken=files.settings_broken, registrar=labels[0])
    # An agent may well run in a checkout of the centre's own project, whose files have the say.
    central = {head.name.lower() for head in scope.heads() if head.file and not head.registrar}
    catalog.elsewhere = set(files.elsewhere)
    for fault in files.faults:
        name = fault.job and check_name("job", fault.job)
        if (name or "").lower() not in central:
            message = shorten(fault.message, 1_000)
            catalog.problems.append(Problem(_path(fault.file), fault.line, None, name, message))
    for file, definition in files.jobs:
        job = _job(definition, labels[0], settings)
        if job.name.lower() not in central:
            catalog.jobs[job.name], catalog.files[job.name] = job, _path(file)
    return sync.sync(scope, catalog)


def _job(definition: Raw, label: str, settings: Settings) -> Job:
    try:
        job = Job.model_validate_json(bytes(definition))
        _ = job.grid  # It raises for a schedule that does not parse.
    except ValidationError:
        raise Invalid("A job is not valid here. Run the same version of antline on both.") from None
    if len(definition) > MAX_JOB_BYTES:
        raise Invalid(f"{job.name} is over {MAX_JOB_BYTES // 1024} KB. Make it smaller.")
    for channel in (*job.channels, *job.alert_channels):
        if channel not in settings.channels:
            raise Invalid(f"{job.name}: this app has not been granted the channel {channel!r}.")
    return job.model_copy(update={"agent": job.agent or label})


def _identify(agent: Identity) -> tuple[str, tuple[str, ...]]:
    if not (0 < len(agent.name) <= 100 and agent.name.isprintable()):
        raise Invalid("An agent's name has 1 to 100 printable characters.")
    if not 0 < len(agent.labels) <= MAX_LABELS:
        raise Invalid(f"An agent has 1 to {MAX_LABELS} labels.")
    # The prefix keeps an agent from speaking for a lease of the centre's own workers.
    return f"agent@{agent.name}", tuple(check_name("label", each).lower() for each in agent.labels)


def _path(file: str) -> str:
    return "".join(c if c.isprintable() else "_" for c in file[-150:]) or "?"


def _clean(app: str, report: Report, now: int) -> Report:
    """A report within the limits that the centre's own handlers are held to.

    Its messages are vetted where they are stored.
    """
    time = partial(_near, now)
    pulses = [
        Pulse(
            each.id, time(each.started), each.progress,
            _compact(each.checkpoint, "checkpoint", protocol.MAX_CHECKPOINT),
            _tail(each.output), each.busy_until and time(each.busy_until), each.messages,
        )
        for each in report.pulses
    ]  # fmt: skip
    outcomes = [_clean_outcome(each, now) for each in report.outcomes]
    return Report(
        app, check_name("job", report.job), report.fence, outcomes, pulses, report.returned
    )


def _clean_outcome(outcome: Outcome, now: int) -> Outcome:
    time = partial(_near, now)
    return Outcome(
        outcome.id,
        outcome.ending,
        time(outcome.started),
        max(time(outcome.started), time(outcome.finished)),
        _compact(outcome.result, "result", protocol.MAX_RESULT),
        outcome.digest and shorten(outcome.digest, protocol.MAX_DIGEST + 3),
        outcome.count if abs(outcome.count) < 2**53 else 0,
        _tail(outcome.output),
        outcome.error and shorten(outcome.error, protocol.MAX_ERROR + 3),
        outcome.not_before and time(outcome.not_before),
        outcome.messages,
        outcome.filed and (shorten(outcome.filed[0], 20), shorten(outcome.filed[1], 500)),
        outcome.code and shorten(outcome.code, 20),
    )


def _compact(value: Raw, what: str, limit: int) -> Raw:
    """On one line, as a handler's process will have to read it."""
    return to_json(Raw(json.format(value, indent=-1)), what, limit)


def _tail(output: str) -> str:
    return output.encode()[-protocol.MAX_OUTPUT - 100 :].decode(errors="ignore")


def _near(now: int, time: int) -> int:
    return max(0, now - FURTHEST, min(time, now + FURTHEST))
