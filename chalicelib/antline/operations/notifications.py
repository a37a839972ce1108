"""Operations on an app's part of the outbox."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from antline.chat import outbox
from antline.errors import Forbidden
from antline.ledger import Draft
from antline.ledger.notice import Notice
from antline.operations import apps, pages
from antline.operations.pages import Page
from antline.operations.scope import Scope

if TYPE_CHECKING:
    from antline.chat.sender import Sender


def listing(
    scope: Scope, states: Collection[str] = (), channel: str | None = None
) -> Iterator[outbox.View]:
    """Newest first."""
    return pages.whole(outbox.rows(scope.ledger.read(), states, channel, scope.app))


def page(
    scope: Scope,
    states: Collection[str] = (),
    channel: str | None = None,
    cursor: str | None = None,
    limit: int = pages.LIMIT,
) -> Page[outbox.View]:
    """Newest first."""
    rows = outbox.rows(scope.ledger.read(), states, channel, scope.app, cursor)
    return pages.cut(rows, limit, pages.MAX_READ // 2)


def send(
    scope: Scope,
    sender: "Sender",
    text: str,
    title: str | None = None,
    channel: str | None = None,
    key: str | None = None,
) -> outbox.View:
    """Post to chat, and wait until it is delivered, failed or unknown."""
    from antline.chat import bridge  # It loads the settings, which a listing does without.

    if scope.tenant:
        granted = apps.visible_settings(scope, sender.settings)
        if not granted.channels or (
            channel and channel.strip().lower() not in map(str.lower, granted.channels)
        ):
            raise Forbidden(
                f"The app {scope.app} may not post to {'that' if channel else 'any'} channel. "
                f"The admin grants one with: antline app grant {scope.app} CHANNEL"
            )
        channel = granted.channel_name(channel)

    def audit(draft: Draft, notice: Notice) -> None:
        scope.audit(draft, f"send notification {notice.id} to {notice.channel}")

    return bridge.send(sender, text, title, channel, key, app=scope.app, on_entry=audit)


def settle(scope: Scope, id: str, outcome: str) -> outbox.View:
    def decide(draft: Draft) -> outbox.View:
        view = outbox.settle(draft, id, outcome, app=scope.app)
        scope.audit(draft, f"settle notification {id} as {view['state']}", view["job"])
        return view

    return scope.ledger.change(decide)


def drop(scope: Scope, id: str) -> outbox.View:
    def decide(draft: Draft) -> outbox.View:
        view = outbox.drop(draft, id, app=scope.app)
        scope.audit(draft, f"drop notification {id}", view["job"])
        return view

    return scope.ledger.change(decide)
