"""The ports that the engine stands on, and an adapter for each store."""

import re
from importlib import import_module

from antline.backends import sqlite
from antline.backends.ports import Backend
from antline.errors import Invalid

SCHEMES = {"aws": "aws", "postgresql": "postgres", "postgres": "postgres"}
"""The module whose `connect` takes such a URL. Its driver is imported only then."""
KINDS = "Give a file's path, postgresql://USER@HOST/DATABASE or aws://STAGE."


def connect(store: str, *, create: bool = True) -> Backend:
    """The back end that a `--store` value names. Without `create`, a missing file seems empty."""
    scheme, is_url, _ = store.lstrip().partition("://")
    if is_url and (module := SCHEMES.get(scheme.lower())):
        backend: Backend = import_module(f"{__name__}.{module}").connect(store)
        return backend
    if is_url:
        raise Invalid(f"There is no {scheme}:// store. {KINDS}")
    if re.search(r"^postgres(ql)?:|(^|\s)(host|dbname|password)=", store, re.IGNORECASE):
        # As a path, it would make a file that is named after a password.
        raise Invalid(f"The store looks meant for PostgreSQL, but is not a URL. {KINDS}")
    return sqlite.connect(store, create)
