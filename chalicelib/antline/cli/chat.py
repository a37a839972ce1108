"""Commands that send: messages to a topic, and text to chat."""

import logging
import sys
from collections.abc import Iterable
from itertools import islice
from typing import Annotated

import typer
from msgspec import DecodeError, json

from antline.backends.ports import SystemClock
from antline.chat import outbox
from antline.cli import show
from antline.cli.command import Call, command, subcommands
from antline.cli.inspect import TABLE_ROWS
from antline.cli.usage import CHAT
from antline.errors import Invalid
from antline.operations import messaging, notifications
from antline.operations.messaging import Sent
from antline.runner.protocol import MAX_MESSAGE, to_json
from antline.text import counted, decode


def parse_json(text: str, where: str) -> object:
    try:
        return json.decode(text)
    except (DecodeError, RecursionError, UnicodeError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        fix = "Text needs double quotes, as in '\"hello\"' or '{\"id\": 7}'."
        if "truncated" in cause:
            fix = "Write each value whole, on one line; `jq -c` does that."
        cause = cause.removeprefix("JSON is malformed: ")
        raise Invalid(f"{where} is not JSON ({cause}): {show.line(text[:60])}\n{fix}") from None


@command(CHAT, examples=("emit orders '{\"id\": 7}' --delay 5m", "emit orders - < orders.jsonl"))
def emit(
    call: Call,
    topic: str,
    messages: Annotated[
        list[str] | None, typer.Argument(metavar="JSON...", help="Or - to read JSON Lines.")
    ] = None,
    delay: Annotated[str | None, typer.Option(help="A duration such as 5m.")] = None,
    key: Annotated[str | None, typer.Option(help="A repeat of this key is dropped.")] = None,
) -> None:
    """Send messages to a topic. If one is wrong, none is sent."""
    if not messages:
        raise Invalid("There is nothing to send. Give JSON values, or - to read JSON Lines.")
    numbered: Iterable[tuple[str, str]] = ((f"Message {n}", m) for n, m in enumerate(messages, 1))
    if messages == ["-"]:
        numbered = ((f"Line {n}", m) for n, m in enumerate(_input().split("\n"), 1) if m.strip())
    bodies = []
    for where, text in numbered:
        try:
            bodies.append(to_json(parse_json(text, "It"), "message", MAX_MESSAGE))
        except Invalid as error:
            raise Invalid(f"{where}: {error}\nNothing was sent.") from None

    def tell(sent: Sent) -> None:
        print(f"{counted(sent['sent'], 'message')} sent to {sent['topic']}.")
        if sent["duplicates"]:
            print("That key was sent before, so the message was dropped.")
        elif sent["sent"] and not sent["consumer"]:
            print("No job has this topic. The messages wait until one does.")

    call.answer(messaging.emit(call.open("start"), topic, bodies, delay, key), tell)


def _input() -> str:
    try:
        return decode(sys.stdin.buffer.read())
    except UnicodeError as error:
        raise Invalid(f"The input is not Unicode text: {error}. Save it as UTF-8.") from None


@command(CHAT, examples=('send "The import is done" --channel ops',))
def send(
    call: Call,
    text: str,
    channel: Annotated[str | None, typer.Option(help="By default, the default channel.")] = None,
    title: Annotated[str | None, typer.Option(help="The first line.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the request instead.")] = False,
) -> None:
    """Post to chat, through the outbox. A text of - is read from standard input."""
    from antline.chat import bridge
    from antline.chat.sender import Sender

    def tell_request(preview: "bridge.Preview") -> None:
        print(f"To {preview['channel']} ({preview['type']}):")
        for body in preview["messages"]:
            print(show.plain(json.format(json.encode(body)).decode()))

    def tell(view: outbox.View) -> None:
        print(f"To {view['channel']}: {show.status(view['state'])}. {view['reason'] or ''}".strip())

    settings, text = call.settings, _input().strip() if text == "-" else text
    if dry_run:
        now = SystemClock().now()
        return call.answer(bridge.preview(settings, text, title, channel, now=now), tell_request)
    logging.disable(logging.WARNING)  # The answer gives the reason.
    scope = call.open("start")
    view = notifications.send(scope, Sender(scope.ledger, settings), text, title, channel)
    return call.answer(view, tell, ok=view["state"] == "delivered")


outbox_commands = subcommands("outbox", CHAT, "List notifications, and settle or drop them.")


@command(name="list", group=outbox_commands, default=True, examples=("outbox --state unknown",))
def list_outbox(
    call: Call,
    state: Annotated[list[str] | None, typer.Option(help="Only these states.")] = None,
    channel: Annotated[str | None, typer.Option(help="Only this channel.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"By default {TABLE_ROWS}, and all with --json.")
    ] = None,
) -> None:
    """List notifications, newest first."""
    found = notifications.listing(call.open(), state or (), channel)
    call.answer([*islice(found, limit or (None if call.as_json else TABLE_ROWS))], _show_outbox)


@command(group=outbox_commands, examples=("outbox settle ID --as delivered",))
def settle(
    call: Call, id: str, outcome: Annotated[str, typer.Option("--as", metavar="delivered|failed")]
) -> None:
    """Say what became of a send whose outcome is unknown, once you have looked in the room."""
    view = notifications.settle(call.open("change"), id, outcome)
    call.answer(view, lambda view: _show_outbox([view]))


@command(group=outbox_commands, examples=("outbox drop ID",))
def drop(call: Call, ids: Annotated[list[str], typer.Argument(metavar="ID...")]) -> None:
    """Give up on notifications that wait, or dismiss ones that failed."""
    scope = call.open("change")
    call.answer([notifications.drop(scope, id) for id in ids], _show_outbox)


def _show_outbox(views: list[outbox.View]) -> None:
    rows = [
        (
            view["id"],
            show.when(view["created_at"][:19] + "Z", "UTC"),
            view["channel"],
            view["state"],
            " ".join(filter(None, (view["reason"] and f"({view['reason']})", view["text"][:300]))),
        )
        for view in views
    ]
    show.table(("id", "utc", "channel", "state", "text"), rows, "The outbox is empty.")
