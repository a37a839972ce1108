"""What the buttons do. Each calls one of the engine's operations, and says what came of it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec import DecodeError, json

from antline.errors import AntlineError, Invalid, Refused
from antline.operations import (
    apps,
    backfills,
    controls,
    editing,
    errors,
    messaging,
    notifications,
    reminders,
    repairs,
    workers,
)
from antline.operations.scope import Scope
from antline.text import counted
from antline.web.console.visit import Visit


class Done(NamedTuple):
    words: str
    go: tuple[str, ...] = ()
    """The page to show next, if it is not the one that the form was on."""


def perform(visit: Visit) -> Done | None:
    """None when the page itself has something to show that no address may hold."""
    scope, settings, field = visit.scope, visit.settings, visit.field
    job, id, name = field("job"), field("id"), field("name")

    def maybe(key: str) -> str | None:
        return field(key).strip() or None

    match action := field("do"):
        case "run" if len(visit.fields("job")) == 1:
            input = _json(field("input")) if maybe("input") else None
            task = repairs.run(scope, job, input, maybe("time"))
            return Done(
                "Queued. It starts as soon as a worker is free.", ("jobs", job, "tasks", task)
            )
        case "run":
            return _each_job(visit, "Queued", repairs.run)
        case "pause":
            pause = partial(controls.pause, until=maybe("until"), reason=maybe("reason"))
            return _each_job(visit, "Paused", pause)
        case "resume":
            return _each_job(visit, "Resumed", controls.resume)
        case "mute":
            return _each_job(visit, "Muted", partial(controls.mute, until=field("until")))
        case "unmute":
            return _each_job(visit, "Unmuted", partial(controls.mute, until=None))
        case "reset":
            return _each_job(visit, "Reset the totals of", controls.reset_totals)
        case "seek":
            return _each_job(visit, "Moved the cursor of", partial(controls.seek, to=field("to")))
        case "retry-failed":
            retry = partial(repairs.retry, failed=True)
            return _each_job(visit, "Retrying the failed tasks of", retry)
        case "retry":
            retried = repairs.retry(scope, job, _selected(visit, "id", "task"))
            return Done(f"Retrying {counted(len(retried), 'task')}.")
        case "cancel" | "cancel-all":
            ids = _selected(visit, "id", "task") if action == "cancel" else []
            return Done(f"Cancelled {counted(len(repairs.cancel(scope, job, ids)), 'task')}.")
        case "clear":
            cleared = errors.clear(scope, job, field("cause"))["cleared"]
            return Done(f"Dismissed {counted(cleared, 'failure')}. Gaps stay on the coverage map.")

        case "backfill" | "backfill-missing":
            plan = backfills.start(
                scope, job, field("start"), field("end"),
                missing=action != "backfill",
                downstream=bool(field("downstream")),
                concurrency=_number(maybe("concurrency")),
            )  # fmt: skip
            return Done(f"Backfilling {counted(plan['tasks'], 'task')}.", ("jobs", job))
        case "cancel-backfill":
            backfills.cancel(scope, job, id)
            return Done("Cancelled the backfill.")
        case "waive":
            controls.waive(scope, job, field("start"), field("end"), field("reason"))
            return Done("Waived the gaps in that range.", ("jobs", job))

        case "create":
            job = editing.create(scope, field("yaml"), settings)["name"]
            return Done(f"Created {job}.", ("jobs", job))
        case "edit":
            editing.edit(scope, job, field("yaml"), settings, field("version"))
            return Done(f"Saved {job}.")
        case "clone":
            name = editing.clone(scope, job, name, settings)["name"]
            return Done(f"Created {name}, paused.", ("jobs", name, "definition"))
        case "delete":
            editing.delete(scope, job)
            return Done(f"Deleted {job}.", ("jobs",))

        case "emit":
            sent = messaging.emit(scope, field("topic"), [_json(field("body"))], maybe("delay"))
            return Done(f"Sent a message to {sent['topic']}.")
        case "delay":
            messaging.delay(scope, field("topic"), id, field("delay"))
            return Done("Changed the message's delay.")
        case "discard":
            messaging.delete(scope, field("topic"), id)
            return Done("Deleted the message.")
        case "delivered" | "failed":
            notifications.settle(scope, id, action)
            return Done(f"Settled as {action}.")
        case "drop":
            notifications.drop(scope, id)
            return Done("Dropped the notification.")
        case "remind":
            reminder = reminders.add(
                scope, apps.visible_settings(scope, settings), field("text"),
                at=field("at"), channel=maybe("channel"),
            )  # fmt: skip
            return Done(f"Set the reminder: {reminders.in_words(reminder)}.")
        case "amend":
            visible = apps.visible_settings(scope, settings)
            reminder = reminders.amend(scope, visible, id, maybe("text"), at=maybe("at"))
            return Done(f"Amended the reminder: {reminders.in_words(reminder)}.")
        case "forget":
            reminders.cancel(scope, id)
            return Done("Cancelled the reminder.")

        case "drain":
            workers.drain(scope, name)
            return Done(f"{name} will finish its tasks and exit.")
        case "add-app" | "rotate":
            visit.shown_once = (apps.rotate if action == "rotate" else apps.add)(scope, name)
            return None
        case "disable":
            return Done(f"Disabled {apps.disable(scope, name)['name']}.")
        case "enable":
            return Done(f"Enabled {apps.enable(scope, name)['name']}.")
    raise Invalid("The form names no action. Open the page again, and press one of its buttons.")


def _each_job(visit: Visit, verb: str, operation: Callable[[Scope, str], object]) -> Done:
    """One job that refuses does not stop the others."""
    names, refusals = _selected(visit, "job", "job"), []
    for name in names:
        try:
            operation(visit.scope, name)
        except AntlineError as error:
            if len(names) == 1:
                raise
            refusals.append(str(error))
    if refusals:
        done = f"{verb} {len(names) - len(refusals)} of {len(names)} jobs."
        raise Refused("\n".join([done, *refusals[:5]]))
    return Done(f"{verb} {names[0] if len(names) == 1 else counted(len(names), 'job')}.")


def _selected(visit: Visit, key: str, noun: str) -> list[str]:
    if values := visit.fields(key):
        return values
    raise Invalid(f"No {noun} is selected. Tick at least one.")


def _json(text: str) -> object:
    try:
        return json.decode(text)
    except (DecodeError, RecursionError) as error:
        raise Invalid(f'That is not JSON ({error}). Write it as {{"id": 7}} or "text".') from None


def _number(text: str | None) -> int | None:
    try:
        return None if text is None else int(text[:20])
    except ValueError:
        raise Invalid(f"{(text or '')[:20]!r} is not a whole number. Give one such as 4.") from None
