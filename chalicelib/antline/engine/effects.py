"""An outcome's messages and notices are stored in the same commit as the outcome.

What a group has no room for goes in as parcels, which a worker unpacks afterwards.
"""

from msgspec import Struct, json
from msgspec.structs import replace

from antline.backends.ports import Key
from antline.chat import outbox
from antline.engine import keys, topics
from antline.errors import Forbidden, Invalid
from antline.ledger import Draft, lines
from antline.ledger.notice import Notice
from antline.runner.context import MAX_KEY
from antline.runner.protocol import MAX_EMITTED, MAX_ERROR, MAX_MESSAGE, Message, Outcome
from antline.spec.names import check_name
from antline.text import shorten

PARCEL_BYTES = 250_000
LAST_DUE = 253_402_214_400_000
"""The last day of the year 9999."""


class Parcel(Struct, omit_defaults=True):
    app: str
    messages: list[Message] = []
    notices: list[Notice] = []


def vet(draft: Draft, app: str, outcome: Outcome) -> Outcome:
    """The outcome, or a failure in its place if it sends what it may not.

    It may come from a tenant's machine, so the checks in the handler's context count for nothing.
    """
    try:
        check(draft, app, outcome.messages or [])
        if sum(each.size for each in outcome.messages or ()) > MAX_EMITTED:
            raise Invalid(f"One attempt may emit {MAX_EMITTED // 1024**2} MB of messages.")
    except (Invalid, Forbidden) as error:
        ending = "permanent" if outcome.ending == "completed" else outcome.ending
        text = shorten(f"None of its messages was sent. {error}", MAX_ERROR)
        return replace(outcome, ending=ending, error=outcome.error or text, messages=None)
    return outcome


def check(draft: Draft, app: str, messages: list[Message]) -> None:
    """Refuse what could not be stored, and what another app has not consented to."""
    for each in messages:
        if len(each.body) > MAX_MESSAGE or len(each.key or "") > MAX_KEY or each.due > LAST_DUE:
            raise Invalid("A message, its key or its delay is too long.")
        if not _is_line_of_json(bytes(each.body)):
            raise Invalid("A message must be one line of JSON, in UTF-8.")
    for owner, topic in {(app if m.app is None else m.app, m.topic) for m in messages}:
        if (check_name("app", owner).lower(), check_name("topic", topic).lower()) != (owner, topic):
            raise Invalid(f"{owner!r} and {topic!r} must be names in lower case.")
        if owner != app:
            record = draft.get(keys.topic(owner, topic), topics.Topic)
            if record is None or app not in record.senders:
                raise Forbidden(
                    f"The app {owner} has not agreed to messages from {app} on {topic}. "
                    f"It can, with: antline app allow {app} {topic} --app {owner}"
                )


def emit(draft: Draft, app: str, messages: list[Message]) -> None:
    taken, _ = topics.post(draft, app, messages)
    parcel, size = Parcel(app), 0
    for message in messages[taken:]:
        parcel.messages.append(message)
        size += message.size
        if size >= PARCEL_BYTES:
            _send(draft, parcel)
            parcel, size = Parcel(app), 0
    if parcel.messages:
        _send(draft, parcel)


def notify(draft: Draft, app: str, notices: list[Notice]) -> None:
    rest = [*notices]
    while rest and draft.fits(6):
        outbox.prepare(draft, rest.pop(0))
    if rest:
        _send(draft, Parcel(app, notices=rest))


def unpack(draft: Draft, key: Key) -> None:
    if parcel := draft.get(key, Parcel, guard=True):
        draft.delete(key)
        emit(draft, parcel.app, parcel.messages)
        notify(draft, parcel.app, parcel.notices)


def _is_line_of_json(body: bytes) -> bool:
    try:
        json.decode(body)
    except (ValueError, RecursionError):
        return False
    return b"\n" not in body


def _send(draft: Draft, parcel: Parcel) -> None:
    draft.put(keys.parcel(topics.unique()), parcel, line=lines.CHORE, due=draft.now)
