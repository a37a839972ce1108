"""Freezing an app. With `whole`, the admin's token speaks for every app."""

from antline.operations import maintenance, status
from antline.operations.maintenance import Drained
from antline.operations.status import Status
from antline.web.v1.route import Body, Call, route


class Reach(Body):
    whole: bool = False


class Freeze(Reach):
    intake: bool = False


@route("GET", "/status")
def get_status(call: Call, *, whole: bool = False) -> Status:
    """Show the mode, the backlog and the workers."""
    return status.status(call.scope, whole)


@route("POST", "/freeze")
def freeze(call: Call, body: Freeze) -> Status:
    """Begin no task and no send; with `intake`, accept nothing new and finish the rest."""
    return maintenance.freeze(call.scope, body.intake, body.whole)


@route("POST", "/drain")
def drain(call: Call, body: Reach) -> Drained:
    """List what has yet to finish. Call it until `drained` is true."""
    return maintenance.drain(call.scope, body.whole)


@route("POST", "/unfreeze")
def unfreeze(call: Call, body: Reach) -> Status:
    """Lift a freeze."""
    return maintenance.unfreeze(call.scope, body.whole)
