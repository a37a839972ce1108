"""The errors that people read. Each says what is wrong and ends with what to do."""


class AntlineError(Exception):
    """Shown as its message alone, never as a traceback."""


class Invalid(AntlineError, ValueError):
    """A wrong call or value: exit status 2, HTTP 400."""


class NotFound(Invalid):
    """A name that the ledger does not know: exit status 2, HTTP 404."""


class Refused(AntlineError):
    """A sound call that the present state does not allow: exit status 1, HTTP 409."""


class Forbidden(Refused):
    """What this caller may not do: exit status 1, HTTP 403."""


class Frozen(Refused):
    """New work for a frozen ledger or app. Nothing of it was stored."""


class Sealed(Refused):
    """The ledger has moved, is being migrated, or has a format that this program cannot use."""


class Unavailable(AntlineError):
    """The store is locked or out of reach: exit status 1, HTTP 503.

    A write that raised this may or may not have been stored.
    """
