"""Who is asking, of which app, in which ledger. Every operation starts from a scope."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from antline.engine import agenda, keys, topics
from antline.engine.desk import Desk
from antline.engine.records import Head
from antline.errors import Forbidden, NotFound, Refused
from antline.ledger import Draft, Ledger
from antline.ledger.draft import decode
from antline.ledger.mode import admit
from antline.text import suggest

Answer = TypeVar("Answer")

KEEP_AUDIT = 400 * 86_400_000
KEEP_ANSWERS = 86_400_000
MOST_COMPARED = 500
"""Names among which a misspelt one is looked for."""


class Entry(Struct, omit_defaults=True):
    """A line of the audit log."""

    at: int
    actor: str
    action: str
    job: str | None = None


class Ticket(NamedTuple):
    """Hashes of an idempotency key, and of the request that came with it."""

    key: str
    request: str


@dataclass(frozen=True)
class Scope:
    ledger: Ledger
    app: str
    actor: str
    tenant: bool = False
    """The caller holds the app's token, and is not trusted with anything of the server's."""
    ticket: Ticket | None = None

    def require_admin(self, what: str) -> None:
        if self.tenant:
            raise Forbidden(f"An app's token cannot {what}. Ask the admin.")

    def heads(self) -> Iterator[Head]:
        items = self.ledger.read().scan(keys.heads(self.app), page=1_000)
        return (decode(item, Head) for item in items)

    def jobs(self) -> Iterator[Head]:
        """The heads that are not reminders', which have a list of their own."""
        return (head for head in self.heads() if not head.reminder)

    def look(self, job: str, draft: Draft | None = None) -> Desk:
        """Open a job, to read it."""
        desk = Desk.open(draft or self.ledger.read(), self.app, job.strip()[:200] or "?")
        if desk is None:
            names = (head.name for head in islice(self.heads(), MOST_COMPARED))
            hint = suggest(job[:200], names) or " `antline list` names them."
            raise NotFound(f"There is no job {job!r}.{hint}")
        return desk

    def create(self, decide: Callable[[Draft], Answer], step: int = 0) -> Answer:
        """Store new work, which a freeze refuses and which must not be made twice.

        Its answer is plain JSON. With a ticket, that is kept in the same commit, for a repeat.
        """

        def admitted(draft: Draft) -> Answer:
            if step == 0:
                admit(draft, self.app)
            return decide(draft)

        if (ticket := self.ticket) is None:
            return self.ledger.change(admitted)
        key = keys.answer(self.app, ticket.key, step)

        def once(draft: Draft) -> Any:
            (item,) = draft.items([key])
            draft.guard(key, item)
            if item and not item.is_expired(draft.now):
                request, answer = decode(item, tuple[str, Any])
                if request != ticket.request:
                    raise Refused("That idempotency key came with another request. Use a new one.")
                return answer
            answer = admitted(draft)
            draft.put(key, (ticket.request, answer), expires=draft.now + KEEP_ANSWERS)
            return answer

        answer: Answer = self.ledger.change(once)
        return answer

    def edit(
        self, job: str, action: str | None, change: Callable[[Desk], Answer], creates: bool = False
    ) -> Answer:
        """Change a job, and audit the action in the same commit."""
        grace = self.ledger.backend.grace

        def decide(draft: Draft) -> Answer:
            desk = self.look(job, draft)
            answer = change(desk)
            agenda.save(desk, grace)
            if action and draft.is_written:
                self.audit(draft, action, desk.head.name)
            return answer

        return self.create(decide) if creates else self.ledger.change(decide)

    def edit_in_steps(self, job: str, action: str, step: Callable[[Desk], bool]) -> None:
        """Make a change that may not fit in one commit: `step` says when it has done all."""
        done = self.edit(job, action, step)
        while not done:
            done = self.edit(job, None, step)

    def audit(self, draft: Draft, action: str, job: str | None = None) -> None:
        key = keys.audit(self.app), keys.stamp(draft.now) + topics.unique()
        # A group that is offered again then fails against itself, and cannot bring back a
        # message that was taken meanwhile.
        draft.guard(key, None)
        draft.put(key, Entry(draft.now, self.actor, action, job), expires=draft.now + KEEP_AUDIT)
