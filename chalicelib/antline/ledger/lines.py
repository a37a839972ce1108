"""The lines in which items wait for their time. Each has its own kind of taker."""

from collections.abc import Sequence

LIVE = "live"
"""Jobs with work that is on time. They get the next free process."""
BACKLOG = "backlog"
"""Jobs that are catching up or backfilling. They get the processes that live work leaves."""
CHORE = "chore"
"""Bookkeeping that needs no process: relaying effects, reaping leases, skipping slots."""
CHAT = "chat"
"""Notifications to send. Only the holder of the chat credentials takes these."""

ALL = (CHORE, LIVE, BACKLOG, CHAT)
"""Those that the slicer watches. Agents ask for their own work."""


def of_agents(line: str, app: str, label: str) -> str:
    """The counterpart of a line of work, for one app's agents with a label."""
    return f"{line}#{app}#{label}"


def of_labels(app: str, labels: Sequence[str]) -> list[str]:
    """All that an agent with these labels takes from, the most pressing first."""
    return [of_agents(line, app, label) for line in (LIVE, BACKLOG) for label in labels]
