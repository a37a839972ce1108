"""What the engine hands to chat."""

from msgspec import Struct


class Notice(Struct, omit_defaults=True):
    """Something to say in one channel."""

    id: str
    """Unique, and ordered by `created`. A task keeps it, to look up its deliveries."""
    channel: str
    title: str
    text: str
    created: int
    app: str = "default"
    job: str | None = None
    task: str | None = None
    mention: str | None = None
    """The provider's id of a person to mention natively."""
    stale_at: int | None = None
    """From then on it is untrue, and a sender retires it. Its writer has another to put in."""
