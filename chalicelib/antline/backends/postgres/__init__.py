"""PostgreSQL as the table, the queue and the clock of several machines."""

from antline.backends.ports import Backend
from antline.errors import Invalid

try:
    from antline.backends.postgres.address import Address
    from antline.backends.postgres.notifier import Notifier
    from antline.backends.postgres.server import Server
    from antline.backends.postgres.table import PostgresTable
except ImportError as error:
    fix = "Install it: pip install 'psycopg[binary]'"
    raise Invalid(f"A PostgreSQL store needs the driver psycopg. {fix}") from error

POLL = 200


def connect(store: str) -> Backend:
    server = Server(Address(store))
    return Backend(
        server.address.name,
        PostgresTable(server),
        Notifier(server),
        clock=server,
        shared=True,
        # Long enough to sit out a restart of the server without repeating or missing anything.
        grace=30_000,
        # A worker looks one poll ahead, so it has to be told only of what is due sooner.
        horizon=2 * POLL,
        poll=POLL,
    )
