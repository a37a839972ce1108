"""Commands for apps, which are tenants."""

from typing import Annotated

import typer

from antline.cli import show
from antline.cli.command import Call, command, note, subcommands
from antline.cli.usage import KEEP
from antline.operations import apps, messaging
from antline.operations.apps import AppView, Credential
from antline.operations.messaging import TopicView

Name = Annotated[str, typer.Argument(metavar="NAME", show_default=False)]
Sender = Annotated[str, typer.Argument(metavar="SENDER", help="The app that sends.")]
Topic = Annotated[str, typer.Argument(metavar="TOPIC", help="A topic of the app that --app names.")]

group = subcommands("app", KEEP, "Add tenants, and manage their tokens and what they may reach.")


@command(name="list", group=group, default=True, examples=("app list",))
def list_apps(call: Call) -> None:
    """List the apps: those with a token, and those with jobs."""
    scope = call.open()
    call.answer([apps.show(scope, name) for name in apps.names(scope.ledger)], _show_apps)


@command(group=group, examples=("app add shop",))
def add(call: Call, name: Name) -> None:
    """Add an app, and show its token this once."""
    call.answer(apps.add(call.open("start"), name), _show_token)


@command(group=group, examples=("app rotate shop",))
def rotate(call: Call, name: Name) -> None:
    """Replace an app's token. The old one stops working at once."""
    call.answer(apps.rotate(call.open("change"), name), _show_token)


@command(group=group, examples=("app disable shop",))
def disable(call: Call, name: Name) -> None:
    """Shut out an app's token, and so its agents. Its jobs and history stay."""
    call.answer(apps.disable(call.open("change"), name), lambda view: _show_apps([view]))


@command(group=group, examples=("app enable shop",))
def enable(call: Call, name: Name) -> None:
    """Let an app's token in again."""
    call.answer(apps.enable(call.open("change"), name), lambda view: _show_apps([view]))


@command(group=group, examples=("app grant shop ops team",))
def grant(
    call: Call,
    name: Name,
    channels: Annotated[list[str] | None, typer.Argument(metavar="[CHANNEL]...")] = None,
) -> None:
    """Set the channels that an app's token may post to. Its alerts go to the first."""
    view = apps.grant(call.open("change"), name, channels or (), call.settings)
    call.answer(view, lambda view: _show_apps([view]))


@command(group=group, examples=("app allow shop invoices --app billing",))
def allow(call: Call, sender: Sender, topic: Topic) -> None:
    """Let another app send to a topic."""
    call.answer(messaging.consent(call.open("change"), topic, sender), _show_senders)


@command(group=group, examples=("app deny shop invoices --app billing",))
def deny(call: Call, sender: Sender, topic: Topic) -> None:
    """Take that consent back."""
    call.answer(messaging.consent(call.open("change"), topic, sender, given=False), _show_senders)


def _show_token(credential: Credential) -> None:
    note(f"The token of {credential['name']}, for ANTLINE_TOKEN. It is not shown again.")
    print(credential["token"])


def _show_apps(views: list[AppView]) -> None:
    rows = [
        (
            view["name"],
            view["state"],
            show.when(view["token_issued_at"], "UTC") or "none",
            ", ".join(view["channels"]),
        )
        for view in views
    ]
    empty = "There are no apps. To make one: antline app add NAME"
    show.table(("app", "state", "token issued (utc)", "channels"), rows, empty)


def _show_senders(view: TopicView) -> None:
    print(f"Other apps that may send to {view['name']}: {', '.join(view['senders']) or 'none'}.")
