"""EventBridge's scheduled rules and Scheduler's schedules, in the account and region at hand."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from antline.aws.limits import LAMBDA_SECONDS
from antline.aws.release import OVERHEAD
from antline.backends.aws.service import Missing, Rejected, Service
from antline.errors import Invalid
from antline.importers.entry import OVERLAPPING, Entry
from antline.spec.credentials import holds_credential, tells_credential
from antline.timing.instants import find_zone, instant, iso
from antline.timing.schedules import parse_schedule

Reply = dict[str, Any]

# What AWS does unless it is told otherwise.
DELIVERY_RETRIES, DELIVERY_SECONDS, FUNCTION_RETRIES = 185, 86_400, 2
START_SECONDS = 30  # A function's cold start is not part of its own timeout.
LONGEST_SECONDS = LAMBDA_SECONDS - OVERHEAD // 1000

_FUNCTION = re.compile(r"arn:[\w-]+:lambda:[\w-]+:\d+:function:([\w.-]+)(?::[\w$.-]+)?")


def read(now: int) -> list[Entry]:
    """It only reads: the originals go on firing until their owner turns them off."""
    events, scheduler, functions = map(Service, ("events", "scheduler", "lambda"))
    return [*_rules(events, functions), *_schedules(scheduler, functions, now)]


def _rules(events: Service, functions: Service) -> Iterator[Entry]:
    for bus in events.listing("list_event_buses", "EventBuses"):
        for rule in events.listing("list_rules", "Rules", EventBusName=bus["Name"]):
            with suppress(Missing):  # Deleted since it was listed.
                yield from _rule(rule, bus["Name"], events, functions)


def _rule(rule: Reply, bus: str, events: Service, functions: Service) -> Iterator[Entry]:
    name, expression = rule["Name"], rule.get("ScheduleExpression")
    origin = f"rule {name}" if bus == "default" else f"rule {bus}/{name}"
    whole = Entry(origin, expression or "an event pattern")
    if not expression:
        yield replace(whole, refusal="It reacts to events, and has no schedule. Keep it.")
        return
    if owner := rule.get("ManagedBy"):
        yield replace(whole, refusal=f"It is managed by {owner}. Keep it.")
        return
    targets = [*events.listing("list_targets_by_rule", "Targets", Rule=name, EventBusName=bus)]
    if not targets:
        yield replace(whole, refusal="It has no target, so it runs nothing.")
    for target in targets:
        entry = _entry(origin, rule, target)
        entry.identity += f"\n{target['Id']}"
        if len(targets) > 1:
            function = _FUNCTION.fullmatch(target["Arn"])
            entry.origin += f", target {target['Id']}"
            entry.names = [f"{name}-{function[1] if function else target['Id']}"]
        if rule.get("EventPattern"):
            entry.notes.append("Only its schedule is carried over, and not its event pattern.")
        if expression.startswith("rate(") and expression != "rate(1 minute)":
            entry.notes.append(
                "A rule's rate counts from its creation, which AWS does not report. The job keeps"
                " the spacing; to keep the times too, set `start` to that of a past run."
            )
        with _refusing(entry):
            _invoke(entry, target, functions)
        yield entry


def _schedules(scheduler: Service, functions: Service, now: int) -> Iterator[Entry]:
    for summary in scheduler.listing("list_schedules", "Schedules"):  # Of every group.
        name, group = summary["Name"], summary["GroupName"]
        try:
            schedule = scheduler.call("get_schedule", Name=name, GroupName=group)
        except Missing:
            continue
        entry = _entry(f"schedule {group}/{name}", schedule, schedule["Target"])
        if group != "default":
            entry.names = [f"{group}-{name}"]
        with _refusing(entry):
            _time(entry, schedule, now)
            _invoke(entry, schedule["Target"], functions)
        yield entry


def _entry(origin: str, source: Reply, target: Reply) -> Entry:
    expression = source["ScheduleExpression"]
    entry = Entry(origin, f"{expression} -> {target['Arn']}", None, source["Arn"], [source["Name"]])
    if (description := source.get("Description", "").strip()) and not tells_credential(description):
        entry.keys["description"] = description
    entry.keys["schedule"] = expression
    entry.keys["timezone"] = source.get("ScheduleExpressionTimezone") or "UTC"
    if source.get("State") == "DISABLED":
        entry.notes.append("It is disabled on AWS. Leave the job paused unless it should run.")
    return entry


@contextmanager
def _refusing(entry: Entry) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        entry.refusal = str(error)


def _time(entry: Entry, schedule: Reply, now: int) -> None:
    expression = schedule["ScheduleExpression"]
    start, end = schedule.get("StartDate"), schedule.get("EndDate")
    if expression.startswith("at("):
        start = end = None  # Scheduler ignores both.
    elif expression.startswith("rate(") and not start:
        start = schedule.get("LastModificationDate") or schedule["CreationDate"]
        entry.notes.append("It has no start date, so the rate counts from when it was last saved.")
    entry.keys |= {
        key: iso(instant(moment.replace(microsecond=0)))
        for key, moment in (("start", start), ("end", end))
        if moment
    }
    grid = parse_schedule(expression, find_zone(entry.keys["timezone"]))
    if grid.after(now) is None or (end and instant(end) <= now):
        raise Invalid("Its last time has passed, so it will not run again.")
    if (window := schedule["FlexibleTimeWindow"])["Mode"] == "FLEXIBLE":
        entry.keys["jitter"] = f"{window['MaximumWindowInMinutes']}m"


def _invoke(entry: Entry, target: Reply, functions: Service) -> None:
    if not _FUNCTION.fullmatch(arn := target["Arn"]):
        raise Invalid(
            "Its target is not a Lambda function. Keep it, or write a handler that makes the call."
        )
    if "InputTransformer" in target or target.get("InputPath", "$") != "$":
        raise Invalid(
            "It builds its input with a transformer or a path, and `event` is constant. Have the"
            " function read the whole event, or give the target a constant input."
        )
    entry.keys["lambda"] = arn
    if target.get("Input"):
        entry.keys["event"] = _event(target["Input"], entry.identity)
    if queue := target.get("DeadLetterConfig", {}).get("Arn"):
        entry.notes.append(_unused(f"The dead-letter queue {queue}"))

    def ask(operation: str) -> Reply:
        try:
            return functions.call(operation, FunctionName=arn)
        except Rejected:
            return {}

    policy = target.get("RetryPolicy", {})
    entry.policies = {
        "concurrency": OVERLAPPING,
        "missed": "all",
        "expires": _seconds(policy.get("MaximumEventAgeInSeconds") or DELIVERY_SECONDS),
        "timeout": _timeout(ask("get_function_configuration"), entry.notes),
        "retries": _retries(policy, ask("get_function_event_invoke_config"), entry.notes),
        "retry_delay": "1m",
    }


def _event(text: str, arn: str) -> Any:
    text = text.replace("<aws.scheduler.schedule-arn>", arn)
    if attribute := re.search(r"<aws\.scheduler\.[\w-]+>", text):
        raise Invalid(
            f"Its input has {attribute[0]}, and `event` is constant. Write the job with `input`,"
            " and have the function read the event's `time`, `id` or `detail.attempt`."
        )
    if holds_credential(text):
        raise Invalid(
            "Its input holds a credential, and jobs are stored in the ledger. Have the function"
            " fetch that itself, and take it out of the input."
        )
    try:
        event = json.loads(text)
    except (ValueError, RecursionError):
        raise Invalid("Its input is not JSON, which Lambda needs. Correct it.") from None
    if event is None:
        raise Invalid("Its input is null, which `event` cannot be. Make it {}.")
    return event


def _timeout(function: Reply, notes: list[str]) -> str:
    if not function:
        notes.append(
            "The function could not be read. Check that it exists, `timeout` and `retries`."
        )
        return _seconds(LONGEST_SECONDS)
    variables = function.get("Environment", {}).get("Variables", {})
    if "ANTLINE_STORE" in variables and function["FunctionName"].endswith("-slicer"):
        raise Invalid("It is antline's own tick. Keep it.")
    if queue := function.get("DeadLetterConfig", {}).get("TargetArn"):
        notes.append(_unused(f"The function's dead-letter queue {queue}"))
    return _seconds(function["Timeout"] + START_SECONDS)


def _retries(policy: Reply, invocation: Reply, notes: list[str]) -> int:
    """EventBridge retries a delivery, and Lambda a run that fails. A job has one count for both."""
    for destination in invocation.get("DestinationConfig", {}).values():
        if destination.get("Destination"):
            notes.append(_unused(f"The function's destination {destination['Destination']}"))
    runs: int = invocation.get("MaximumRetryAttempts", FUNCTION_RETRIES)
    deliveries: int = policy.get("MaximumRetryAttempts", DELIVERY_RETRIES)
    if deliveries in (DELIVERY_RETRIES, runs):
        return runs
    notes.append(
        f"`retries: {deliveries}` is from its retry policy, which covered only delivery. Here it"
        f" also covers a run that fails, for which Lambda's count was {runs}."
    )
    return deliveries


def _unused(what: str) -> str:
    return f"{what} will get nothing. Outcomes are kept in the ledger: see `antline tasks`."


def _seconds(seconds: int) -> str:
    units = {"h": seconds // 3600, "m": seconds // 60 % 60, "s": seconds % 60}
    return "".join(f"{number}{unit}" for unit, number in units.items() if number)
