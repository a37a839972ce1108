"""The types of channel. Each is a module that builds a request and classifies a reply."""

from importlib import import_module
from typing import cast

from antline.chat.provider import Provider


def find(type: str) -> Provider:
    """`CHANNEL_TYPES` in the settings lists them."""
    return cast(Provider, import_module(f"{__name__}.{type}"))
