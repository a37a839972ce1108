"""The sender: the one place that reads chat credentials and makes requests."""

import hashlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from antline.backends.ports import Key
from antline.chat import channels, permit, transport
from antline.chat.entry import WAITING, channel_of
from antline.chat.provider import Address, Outcome, Provider
from antline.chat.transport import NoReply, NotSent, Post, Request
from antline.errors import Invalid
from antline.ledger import Ledger
from antline.spec.secrets import scrub
from antline.spec.settings import Channel, Settings

# With the longest request (15 s) on top, a flush ends within API Gateway's and Lambda's 29 s.
FLUSH = 10_000
MAX_REASON = 300
SHORTEST_SECRET = 8
DAY = 86_400_000

log = logging.getLogger("antline")


class Sender:
    """Holds no state of its own, so threads may share one, and `settings` may be replaced."""

    threads = 16

    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        post: Post = transport.post,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.ledger = ledger
        self.settings = settings
        self.sleep = sleep
        """How those who wait for a send pass the time. The sender itself never waits."""
        self._post = post

    def flush(self, keys: Sequence[Key]) -> None:
        """Do what can be done now for the channels of these keys of the chat line.

        What must wait leaves the line until its time. A backlog that outlasts the flush is left
        due under its channel's head, with a wake.
        """
        until = self.ledger.clock.now() + FLUSH

        def flush_channel(channel: str, keys: list[Key]) -> None:
            while self.ledger.clock.now() < until and self.step(channel):
                pass
            self.park(channel, keys)

        with ThreadPoolExecutor(self.threads, "antline-chat") as pool:
            flushes = [pool.submit(flush_channel, *each) for each in by_channel(keys).items()]
        for flush in flushes:
            flush.result()

    def step(self, channel: str) -> bool:
        """Make at most one request, and say whether anything was done."""
        # Read once, so that a reload cannot come between the message and its address.
        settings = self.settings
        provider = self._provider(settings.channels.get(channel))
        turn = self.ledger.change(lambda draft: permit.take(draft, channel, provider))
        if isinstance(turn, bool):
            return turn
        outcome, gone = self._deliver(turn, provider, settings)
        if outcome.kind != "accepted":
            log.warning("Channel %s: %s", channel, outcome.reason)
        self.ledger.change(
            lambda draft: permit.give_back(draft, turn, outcome, provider.PACE, gone)
        )
        return True

    def park(self, channel: str, keys: Sequence[Key]) -> None:
        """Take a channel's notices out of the due line, where they would hide others."""
        keys = [key for key in dict.fromkeys(keys) if key[0] == WAITING]
        while keys:
            keys = self.ledger.change(partial(permit.park, channel=channel, keys=keys))

    def _provider(self, channel: Channel | None) -> Provider:
        # Any type will do for a channel that is not in the settings: no request is made.
        return channels.find(channel.type if channel else "webhook")

    def _deliver(
        self, turn: permit.Turn, provider: Provider, settings: Settings
    ) -> tuple[Outcome, str | None]:
        """The outcome, and the address's fingerprint if the provider says that it is gone."""
        now = self.ledger.clock.now()
        try:
            address = _address(turn.channel, settings)
            request = provider.build(turn.message, address, now)
        except Invalid as error:
            # It waits as in an outage: the settings may be mended, or another process may have
            # the secret.
            return Outcome("retry", scrub(str(error))), None
        except ValueError:  # From urlsplit, and it may quote the URL.
            return Outcome("retry", f"The url of channel {turn.channel} is not a URL."), None
        # With the day in it, so that an address which was gone by mistake is tried again.
        fingerprint = hashlib.sha256(f"{address.url} {now // DAY}".encode()).hexdigest()[:16]
        if fingerprint == turn.gone:
            reason = "The provider said that this webhook no longer exists. Give it a new url."
            return Outcome("permanent", reason), None
        outcome = self._exchange(request, provider)
        reason = _redact(outcome.reason, request)[:MAX_REASON].rstrip(". ") + "."
        receipt = outcome.receipt and outcome.receipt[:MAX_REASON]
        outcome = replace(outcome, reason=reason, receipt=receipt)
        return outcome, fingerprint if outcome.blame == "address" else None

    def _exchange(self, request: Request, provider: Provider) -> Outcome:
        try:
            outcome = provider.classify(self._post(request))
        except NotSent as error:
            return Outcome("retry", f"The provider cannot be reached: {error}")
        except NoReply as error:
            return Outcome("unknown", f"The request was sent, and no reply came: {error}")
        return replace(outcome, reason=f"The provider answered {outcome.reason}")


def by_channel(keys: Iterable[Key]) -> dict[str, list[Key]]:
    found = defaultdict(list)
    for key in keys:
        found[channel_of(key)].append(key)
    return found


def _address(name: str, settings: Settings) -> Address:
    channel = settings.channels.get(name)
    if channel is None:
        raise Invalid(f"There is no channel named {name!r}. Add it to antline.yaml.")
    secrets = (channel.url, channel.secret, channel.token, channel.chat_id)
    return Address(*(secret.reveal() if secret else "" for secret in secrets))


def _redact(text: str, request: Request) -> str:
    """Hide the URL, and any piece of it: error pages often quote the path that was asked for."""
    text = scrub(text)
    try:
        url = urlsplit(request.url)
    except ValueError:
        return text
    values = (pair.partition("=")[2] for pair in url.query.split("&"))
    pieces = {url.hostname or "", url.path, url.query, *url.path.split("/"), *values}
    for piece in sorted(pieces | set(map(unquote, pieces)), key=len, reverse=True):
        if len(piece) >= SHORTEST_SECRET:
            text = text.replace(piece, "***")
    return text
