"""The bridge: programs that hold no chat credentials post through it."""

import codecs
import sys
from typing import Annotated

from aws_lambda_powertools.event_handler import Response
from msgspec import DecodeError, Meta, Struct, json

from antline.chat.outbox import View
from antline.errors import Frozen, Invalid, Unavailable
from antline.spec.settings import Settings
from antline.web.replies import Rejected, reply
from antline.web.site import Api, Site

PATHS = ("/chatnode", "/yzj/chatnode")
MAX_BODY = 256 * 1024


class Call(Struct, rename="camel"):
    text: str
    title: str | None = None
    robot_index: Annotated[int, Meta(ge=0)] | None = None
    channel: Annotated[str, Meta(max_length=200)] | None = None


def mount(api: Api, site: Site) -> None:
    def post() -> Response[str]:
        api.require(site.bridge_token)
        from antline.operations import notifications
        from antline.operations.scope import Scope

        key = api.current_event.headers.get("idempotency-key")
        try:
            call = _call(api.body(sys.maxsize))
            channel = _channel(call, site.sender.settings)
            scope = Scope(site.ledger, site.app, "bridge")
            view = notifications.send(scope, site.sender, call.text, call.title, channel, key)
        except Invalid as error:
            # The contract has one status for a bad body or channel, whatever is wrong with it.
            raise Rejected(400, str(error)) from None
        except Frozen as error:
            raise Rejected(502, f"Not delivered, and it will not be later. {error}") from None
        except Unavailable as error:
            raise Rejected(502, f"The outcome is unknown. {error}") from None
        return reply({"ok": True, "msgId": delivered(view)["receipt"] or view["id"]})

    if site.bridge_token:
        for path in PATHS:
            api.post(path)(post)


def delivered(view: View) -> View:
    """Any other outcome of a send is a 502."""
    if view["state"] == "delivered":
        return view
    if view["state"] == "failed":
        raise Rejected(502, f"Not delivered, and it will not be later. {view['reason']}")
    raise Rejected(502, f"The outcome is unknown; it is not sent again. {view['reason']}")


def _call(body: bytes) -> Call:
    if len(body) > MAX_BODY:
        raise Invalid(f"The body has {len(body):,} bytes. Send at most {MAX_BODY:,}.")
    try:
        return json.decode(body.removeprefix(codecs.BOM_UTF8), type=Call)
    except (DecodeError, UnicodeError, RecursionError) as error:
        raise Invalid(
            f'The body is not valid: {error}. Send UTF-8 JSON, as in {{"text": "Hello"}}.'
        ) from None


def _channel(call: Call, settings: Settings) -> str | None:
    if call.robot_index is None:
        return call.channel
    names = list(settings.channels)
    if call.robot_index >= len(names):
        raise Invalid(
            f"There is no channel at robotIndex {call.robot_index}. "
            f"It counts from 0, and antline.yaml has {len(names)}."
        )
    name = names[call.robot_index]
    if call.channel and settings.channel_name(call.channel) != name:
        raise Invalid(f"robotIndex is channel {name!r}, not {call.channel!r}. Give one of the two.")
    return name
