"""Chat commands. Each translates to an operation, and none waits for a task."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from antline.bots import remind
from antline.bots.caller import Caller, without_ids
from antline.bots.service import Answer
from antline.engine.records import FAILED
from antline.errors import AntlineError, Forbidden, Invalid
from antline.operations import controls, proof, repairs, reports
from antline.operations.views import JobView
from antline.text import counted, shorten, suggest
from antline.timing import spoken
from antline.timing.durations import parse_moment
from antline.timing.instants import find_zone, from_iso, iso, show, tidy

MAX_MESSAGE = 2_000
MAX_ANSWER = 3_500
MAX_LINES = 15

HELP = """\
status [JOB]
why JOB [TIME]
remind me tomorrow 9am to renew the certificate
remind @someone every weekday at 9:30am to ...
明天下午3点提醒我开会
remind list
remind amend ID WHEN, or: remind amend ID text NEW WORDS
remind cancel ID

For operators:
run JOB
retry JOB
pause JOB [for 2h | until TIME] [because REASON]
resume JOB
mute JOB for 2h | until TIME
unmute JOB"""


def obey(caller: Caller) -> Answer:
    try:
        answer = _dispatch(caller)
    except AntlineError as error:
        answer = Answer(str(error))
    return answer._replace(text=shorten(without_ids(answer.text), MAX_ANSWER))


def _dispatch(caller: Caller) -> Answer:
    text = caller.text
    if not caller.message.sender:
        raise Forbidden("The chat service did not say who you are. Only members may use this bot.")
    if len(text) > MAX_MESSAGE:
        raise Invalid(f"The message has {len(text):,} characters. Use at most {MAX_MESSAGE:,}.")
    verb, _, rest = tidy(text).partition(" ")
    if command := COMMANDS.get(verb.lower() or "help"):
        job, _, words = rest.partition(" ")
        return command(caller, job.strip("`'\"“”"), words)
    if remind.is_meant(text):
        return remind.obey(caller)
    hint = suggest(verb[:30], [*COMMANDS, "remind"])
    raise Invalid(f'There is no command {verb[:30]!r}.{hint} Say "help" for the list.')


def _help(caller: Caller, job: str, words: str) -> Answer:
    return Answer(HELP)


def _status(caller: Caller, job: str, words: str) -> Answer:
    if job:
        return Answer(f"{_describe(_job(caller, job))}\n{proof.latest(caller.scope, job)}".strip())
    jobs = [view for view in reports.list_jobs(caller.scope) if view["state"] != "ended"]
    states = Counter(_state(view) for view in jobs)
    lines = [f"Jobs: {', '.join(f'{n:,} {state}' for state, n in states.items()) or 'none'}."]
    jobs.sort(key=lambda view: (_state(view) == "active", not view["reason"]))
    lines += [shorten(_describe(view), 200) for view in jobs[:MAX_LINES]]
    if len(jobs) > MAX_LINES:
        lines.append(f'And {len(jobs) - MAX_LINES:,} more. Say "status JOB" for one.')
    return Answer("\n".join(lines))


def _why(caller: Caller, job: str, words: str) -> Answer:
    scope, view = caller.scope, _job(caller, job)
    answer = proof.why(scope, job, _time(caller, view, words or "now"))
    lines = [answer["reason"]]
    deliveries = reports.task(scope, job, answer["task"])["deliveries"] if answer["task"] else []
    lines += [
        f"Its message to {each['channel']} is {each['state']}. {each['reason'] or ''}".strip()
        for each in deliveries
        if each["state"] not in ("delivered", "superseded")
    ]
    return Answer("\n".join(lines if words else [*lines, _describe(view)]))


def _run(caller: Caller, job: str, words: str) -> Answer:
    scope, name = caller.operator(), _job(caller, job, words)["name"]
    repairs.run(scope, name)
    return Answer(f'{name} is queued to run now. Say "status {name}" for the outcome.', True)


def _retry(caller: Caller, job: str, words: str) -> Answer:
    scope, name = caller.operator(), _job(caller, job, words.removeprefix("--failed"))["name"]
    if count := len(repairs.retry(scope, name, failed=True)):
        return Answer(f"Retrying {counted(count, 'failed task')} of {name}.", True)
    return Answer(f"{name} has no failed task to retry.")


def _pause(caller: Caller, job: str, words: str) -> Answer:
    scope, view = caller.operator(), _job(caller, job)
    until, *reason = re.split(r"(?i)(?:^| )(?:because|--reason) ", words, maxsplit=1)
    end = _time(caller, view, until) if until else None
    return Answer(_describe(controls.pause(scope, job, end, *reason)), True)


def _resume(caller: Caller, job: str, words: str) -> Answer:
    scope, view = caller.operator(), _job(caller, job, words)
    return Answer(_describe(controls.resume(scope, view["name"])), True)


def _mute(caller: Caller, job: str, words: str) -> Answer:
    scope, view = caller.operator(), _job(caller, job)
    if not words:
        raise Invalid(f'For how long? Say "mute {view["name"]} for 2h".')
    return Answer(_describe(controls.mute(scope, job, _time(caller, view, words))), True)


def _unmute(caller: Caller, job: str, words: str) -> Answer:
    scope, view = caller.operator(), _job(caller, job, words)
    return Answer(_describe(controls.mute(scope, view["name"], None)), True)


COMMANDS: dict[str, Callable[[Caller, str, str], Answer]] = {
    "help": _help, "status": _status, "why": _why, "run": _run, "retry": _retry,
    "pause": _pause, "resume": _resume, "mute": _mute, "unmute": _unmute,
}  # fmt: skip


def _job(caller: Caller, job: str, surplus: str = "") -> JobView:
    """Words that would be ignored are refused: "run report tomorrow" must not run it now."""
    if not job:
        raise Invalid('Which job? Say "status" for their names.')
    if surplus:
        raise Invalid(f"This command takes one job, and nothing more. Leave out {surplus[:60]!r}.")
    return reports.job(caller.scope, job)


def _time(caller: Caller, view: JobView, words: str) -> str:
    """A time as the command line takes it, or as people say it, in the job's zone."""
    if words == "now":
        return words  # The service's clock may be behind that of a task which has just run.
    words = re.sub(r"(?i)^(?:for|(?:--)?until) ", "", words)
    zone, now = find_zone(view["timezone"]), caller.message.time
    with suppress(Invalid):
        return iso(parse_moment(words, zone, now))
    return iso(spoken.moment(words, zone, now))


def _state(view: JobView) -> str:
    if view["state"] == "active" and view["recent"] and view["recent"][-1] in FAILED:
        return "failing"
    return "broken" if view["state"] == "error" else view["state"]


def _describe(view: JobView) -> str:
    zone = find_zone(view["timezone"])
    times = {
        "next at": view["next"],
        "complete up to": view["watermark"],
        "muted until": view["muted_until"],
    }
    facts = [_state(view)]
    counts = {"running": view["running"], "waiting": view["waiting"], "failed": view["failed"]}
    facts += [f"{number:,} {word}" for word, number in counts.items() if number]
    facts += [f"{label} {show(from_iso(t), zone)}" for label, t in times.items() if t]
    where = f" {zone.key}" if any(times.values()) else ""
    return f"{view['name']}: {', '.join(facts)}{where}. {view['reason'] or ''}".strip()
