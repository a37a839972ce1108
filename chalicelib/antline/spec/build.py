"""From the keys that someone wrote to a job that no longer needs the settings."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from antline.errors import Invalid, NotFound
from antline.spec.calendars import Calendar
from antline.spec.credentials import surely_holds_credential
from antline.spec.job import TRIGGERS, WRITTEN_KEYS, Job
from antline.spec.keys import BadKey, at_key, tidy
from antline.spec.names import is_reminder
from antline.spec.parts import USE_A_REFERENCE
from antline.spec.problem import Broken, Problem, faults
from antline.spec.secrets import Secret
from antline.spec.settings import Settings, find_name
from antline.spec.values import MAX_JOB_BYTES, is_off
from antline.text import suggest
from antline.timing.workdays import Workdays

# A key that only some jobs can use, and the triggers or actions of those jobs.
_NEEDS = {
    "overlap": ("schedule",),
    "missed": ("schedule",),
    "expires": ("schedule",),
    "offset": ("window",),
    "catchup": ("window",),
    "source": ("window",),
    "after": ("schedule", "window"),
    "jitter": ("schedule", "window"),
    "batch": ("topic",),
    "env": ("command", "prompt"),
    "profile": ("prompt",),
    "connection": ("sql",),
}
_TIMEOUTS = {"timeout", "timeoutMin"}
_USE = re.compile(r"^\s*/\*\s*use\s+([\w.-]+)\s*\*/", re.MULTILINE | re.IGNORECASE)


def parse_job(data: dict[str, Any], settings: Settings, origin: str = "job") -> Job:
    """A job that comes from no file. Raises Invalid, with `origin` where a file would be named."""
    try:
        return build_job(data, settings, filed=False)
    except (BadKey, ValidationError) as error:
        raise Broken([Problem.of(fault, origin, None, None) for fault in faults(error)]) from None


def build_job(
    data: dict[str, Any],
    settings: Settings,
    name: str | None = None,
    jobs: Mapping[str, str] | None = None,
    filed: bool = True,
) -> Job:
    """Raises BadKey or ValidationError. `jobs` maps names in lower case to their own spelling."""
    written = tidy(data, WRITTEN_KEYS) | ({"name": name} if name else {})
    _refuse_empty_trigger(data, written)
    defaults = {
        key: value
        for key, value in settings.defaults.items()
        if applies(key, written) and not (key in _TIMEOUTS and _TIMEOUTS & written.keys())
    }
    keys = defaults | written
    try:
        if "workdays" in keys:
            keys["workdays"] = _workdays(keys["workdays"], settings)
        job = Job.model_validate(keys)
        _check_keys(job, written)
        _refuse_credentials(job)
        job = job.model_copy(update=_resolve_names(job, settings, jobs or {}))
        if filed or not job.agent:  # An agent has connections and profiles of its own.
            job = job.model_copy(update=_resolve_resources(job, settings))
    except BadKey as fault:
        if fault.path and fault.path[0] in defaults.keys() - written.keys():
            fix = f"{fault} The value comes from `defaults` in antline.yaml."
            raise BadKey(fault.path, fix, fault.value) from None
        raise
    if len(job.model_dump_json(exclude_defaults=True).encode()) > MAX_JOB_BYTES:
        raise BadKey((), f"The job is over {MAX_JOB_BYTES // 1024} KB. Make it smaller.")
    return job


def applies(key: str, written: dict[str, Any]) -> bool:
    return key not in _NEEDS or any(need in written for need in _NEEDS[key])


def _refuse_empty_trigger(data: dict[str, Any], written: dict[str, Any]) -> None:
    """Any other empty key is as good as none, but this one would make a job that never runs."""
    if not written.keys() & set(TRIGGERS):
        for key in data:
            if key.lower() in TRIGGERS:
                raise BadKey((key,), "It is empty. Fill it in, or remove it to run only by hand.")


def _check_keys(job: Job, written: dict[str, Any]) -> None:
    if is_reminder(job.name):
        raise BadKey(("name",), "Names of this form are reminders' ids. Give another.", job.name)
    for key in written:
        if not applies(key, written):
            needs = " or ".join(f"`{need}`" for need in _NEEDS[key])
            raise BadKey((key,), f"It applies only to a job with {needs}. Remove it.")
    if written.get("stages") == []:
        raise BadKey(("stages",), "It is empty. Name a stage, or remove it to run in all.")
    if written.keys() >= _TIMEOUTS:
        raise BadKey(("timeoutMin",), "It repeats `timeout`. Keep one.")
    if "cwd" in written and job.action != "command" and not job.to_file:
        raise BadKey(("cwd",), "It applies only to `command`, `prompt` or {type: file}. Remove it.")
    if job.source and (job.action != "handler" or job.event is not None):
        raise BadKey(("source",), "It needs a `handler`, and no `event` to hide the rows.")
    if job.starts is not None and job.ends is not None and job.ends <= job.starts:
        raise BadKey(("end",), "It must be later than `start`.", written.get("end"))
    if job.catchup and job.window and job.catchup.ms <= job.window.ms:
        raise BadKey(("catchup",), f"It must be longer than {job.window}.", str(job.catchup))
    with at_key("schedule", job.schedule):
        _ = job.grid


def _refuse_credentials(job: Job) -> None:
    for name, value in job.env.items():
        if not Secret(value).is_reference and surely_holds_credential(f"{name}={value}"):
            raise BadKey(("env", name), f"It is a credential. {USE_A_REFERENCE}")
    if job.http and surely_holds_credential(job.http.url):
        raise BadKey(("http", "url"), f"It holds a credential. {USE_A_REFERENCE}")
    words = [job.command] if isinstance(job.command, str) else job.command
    if words and surely_holds_credential(" ".join(words)):
        fix = 'Jobs are stored in the ledger, so add env: {NAME: "env:NAME"}, and use $NAME'
        raise BadKey(("command",), f"It holds a credential. {fix} in a shell line.")


def _workdays(value: Any, settings: Settings) -> Workdays | None:
    if is_off(value):
        return None
    if isinstance(value, dict):
        try:
            return Calendar.model_validate(value).days
        except ValidationError as error:
            fault = faults(error)[0]
            raise BadKey(("workdays", *fault.path), str(fault), fault.value) from None
    name = str(value).strip()
    for spelling, calendar in settings.calendars.items():
        if spelling.lower() == name.lower():
            return calendar.days
    country, _, subdivision = name.upper().partition("-")
    days = Workdays(country, subdivision or None)
    try:
        days.check()
    except Invalid as error:
        nearest = suggest(name, settings.calendars)
        fix = f"No calendar has that name.{nearest}" if nearest else str(error)
        raise BadKey(("workdays",), fix, value) from None
    return days


def _resolve_names(job: Job, settings: Settings, jobs: Mapping[str, str]) -> dict[str, Any]:
    """The fields that name something else, each in that thing's own spelling."""
    update: dict[str, Any] = {}
    channels = []
    with at_key("deliver"):
        for entry in job.deliver:
            if isinstance(entry, str):
                channels.append(settings.channel_name(entry))
            elif entry.type == "chatnode" and settings.channels:
                channels.append(settings.channel_name(None))
    update["channels"] = tuple(dict.fromkeys(channels))
    alerts = tuple(dict.fromkeys(map(settings.channel_name, settings.alerts)))
    update["alert_channels"] = update["channels"] or alerts
    update["after"] = tuple(dict.fromkeys(jobs.get(name.lower(), name) for name in job.after))
    if job.sql and not job.connection and not _USE.match(job.sql):
        raise BadKey(("sql",), "It has no database. Add `connection`, a name from antline.yaml.")
    return update


def _resolve_resources(job: Job, settings: Settings) -> dict[str, Any]:
    update: dict[str, Any] = {}
    if job.prompt:
        with at_key("profile"):
            update["profile"] = _profile(job.profile, settings)
    if job.connection:
        with at_key("connection"):
            update["connection"] = find_name("connection", job.connection, settings.connections)
    if job.sql:
        with at_key("sql"):
            for name in _USE.findall(job.sql):
                find_name("connection", name, settings.connections)
    if job.source:
        with at_key("source"):
            name = find_name("connection", job.source.connection, settings.connections)
        update["source"] = job.source.model_copy(update={"connection": name})
    return update


def _profile(name: str, settings: Settings) -> str:
    try:
        return settings.profile(name)[0]
    except NotFound as error:
        example = f'{name}: {{command: [dsh, --profile, {name}, --, "{{prompt}}"]}}'
        raise NotFound(f"{error} A profile of dsh is written {example}") from None
