"""`antline remind`."""

from typing import Annotated

import typer

from antline.cli import show
from antline.cli.command import Call, command, subcommands
from antline.cli.usage import CHAT
from antline.operations import reminders
from antline.operations.reminders import ReminderView

Id = Annotated[str, typer.Argument(metavar="ID", show_default=False)]
At = Annotated[
    str | None,
    typer.Option(metavar="TIME", help='Such as "tomorrow 9am", "in 20 minutes" or "明天下午3点".'),
]
Schedule = Annotated[
    str | None, typer.Option(help='A job\'s schedule, or a phrase such as "every weekday at 9am".')
]
Channel = Annotated[str | None, typer.Option(help="Where it is posted.")]
Person = Annotated[
    str | None, typer.Option("--for", metavar="PERSON", help="Whom to mention: their id in chat.")
]

remind = subcommands("remind", CHAT, "Post a reminder to chat, once or again and again.")


@command(
    group=remind,
    examples=(
        'remind add "Renew the certificate" --at "tomorrow 9am" --for U024BE7LH',
        'remind add "Stand-up" --schedule "every weekday at 9:30am" --channel team',
    ),
)
def add(
    call: Call,
    text: str,
    at: At = None,
    schedule: Schedule = None,
    channel: Channel = None,
    person: Person = None,
) -> None:
    """Set a reminder. Times are in the zone of the settings' `defaults`."""
    scope, settings = call.open("start"), call.settings
    view = reminders.add(
        scope, settings, text, at=at, schedule=schedule, channel=channel, person=person
    )
    call.answer(view, lambda view: _show([view]))


@command(group=remind, examples=('remind amend rem-7k3f --at "tomorrow 10am"',))
def amend(
    call: Call,
    id: Id,
    text: Annotated[str | None, typer.Argument(help="The new text.")] = None,
    option: Annotated[str | None, typer.Option("--text", help="The same as TEXT.")] = None,
    at: At = None,
    schedule: Schedule = None,
    channel: Channel = None,
    person: Person = None,
) -> None:
    """Change a reminder in place. A notice of it that is not yet sent is retired."""
    scope, settings, text = call.open("change"), call.settings, option if text is None else text
    view = reminders.amend(
        scope, settings, id, text, at=at, schedule=schedule, channel=channel, person=person
    )
    call.answer(view, lambda view: _show([view]))


@command(group=remind, examples=("remind cancel rem-7k3f",))
def cancel(call: Call, id: Id) -> None:
    """End a reminder. A notice of it that is not yet sent is retired."""
    call.answer(reminders.cancel(call.open("change"), id), lambda view: _show([view]))


@command(name="list", group=remind, default=True, examples=("remind list --all",))
def list_reminders(
    call: Call,
    ended: Annotated[bool, typer.Option("--all", help="Also those that ended this week.")] = False,
) -> None:
    """List the reminders, soonest first."""
    call.answer(reminders.listing(call.open(), ended=ended), _show)


def _show(views: list[ReminderView]) -> None:
    rows = [
        (view["id"], reminders.in_words(view), view["channel"], view["person"] or "", view["text"])
        for view in views
    ]
    show.table(("id", "when", "channel", "for", "text"), rows, "There are no reminders.")
