"""`remind` in chat, where it is a sentence: for whom, when, and what."""

import re

from antline.bots.caller import Caller
from antline.bots.service import Answer
from antline.engine.records import Request
from antline.errors import Invalid
from antline.operations import reminders
from antline.operations.reminders import ReminderView
from antline.text import shorten
from antline.timing import phrases, spoken
from antline.timing.spoken import Question

MAX_LINES = 20
MAX_QUOTE = 600

_VERB = re.compile(r"(?i)^(?:please\s+)?remind\b")
_VERB_ZH = re.compile(r"请?(?:帮我)?提醒(?:一下)?")
_ME = re.compile(r"(?i)(?:me\b|我(?!们))(?:一下)?")
_ROOM = re.compile(r"(?i)(?:us|everyone|the team)\b|我们|大家")
_ACTION = re.compile(r"(?is)(list|cancel|amend)\b\s*(\S*)\s*(.*)")
_BEFORE_TEXT = re.compile(r"(?i)^(?:to|that|about)\s+")


def is_meant(text: str) -> bool:
    return bool(_VERB.match(text) or _VERB_ZH.search(text))


def obey(caller: Caller) -> Answer:
    text = caller.text
    # Chinese may put the time before the verb, as in 明天下午3点提醒我开会.
    before, after = (_VERB if _VERB.match(text) else _VERB_ZH).split(text, maxsplit=1)
    action = _ACTION.fullmatch(after.strip() or "list") if not before else None
    if action is None:
        return _add(caller, before.strip(), re.sub(r"(?i)^add\b", "", after.strip()).strip())
    verb, id, words = action[1].lower(), action[2], action[3]
    if verb == "list":
        return _list(caller)
    if not id:
        raise Invalid('Which reminder? Say "remind list" for their ids.')
    owner = None if caller.is_operator else caller.who
    if verb == "amend":
        return _amend(caller, id, words, owner)
    view = reminders.cancel(caller.scope, id, owner=owner)
    return Answer(f"Cancelled {view['id']}: {view['text']}", True)


def _add(caller: Caller, before: str, after: str) -> Answer:
    person, after = _person(caller, after)
    when, text = _split(f"{before} {after}")
    if not when:
        raise Question(f"When should it be? {spoken.EXAMPLES}")
    view = reminders.add(
        caller.scope, caller.settings, text, at=when, channel=caller.bot.channel,
        person=caller.message.sender if person is None else person, request=_request(caller),
    )  # fmt: skip
    return Answer(f"Set {_line(view)}\nIt will be posted in {view['channel']}.", True)


def _amend(caller: Caller, id: str, words: str, owner: str | None) -> Answer:
    person, words = _person(caller, words)
    if new := re.fullmatch(r"(?is)text\b[\s:：]*(.*)", words):
        when, text = "", new[1]
    else:
        when, text = _split(_BEFORE_TEXT.sub("", words))
    if not (when or new) and (text or person is None):
        raise Question(
            f'What should change? Say "remind amend {id[:20]} tomorrow 10am", '
            f'or "remind amend {id[:20]} text NEW WORDS".'
        )
    view = reminders.amend(
        caller.scope, caller.settings, id, text or None, at=when or None, person=person,
        request=_request(caller), owner=owner,
    )  # fmt: skip
    return Answer(f"Amended {_line(view)}", True)


def _list(caller: Caller) -> Answer:
    """Those of the bot's own room: what is set for another may not be meant for this one."""
    channel = caller.settings.channel_name(caller.bot.channel)
    views = [view for view in reminders.listing(caller.scope) if view["channel"] == channel]
    lines = [f"{_line(view, 90)} (by {view['author']})" for view in views[:MAX_LINES]]
    if len(views) > MAX_LINES:
        lines.append(f"And {len(views) - MAX_LINES:,} later ones.")
    return Answer("\n".join(lines) or "There are no reminders.")


def _person(caller: Caller, words: str) -> tuple[str | None, str]:
    """Who stands first in the words, and the rest. The whole room is '', and nobody is None."""
    mentions = caller.message.mentions
    if me := _ME.match(words):
        return caller.message.sender, words[me.end() :].strip()
    if room := _ROOM.match(words):
        return "", words[room.end() :].strip()
    # DingTalk says who is mentioned but not where, and may take the name out of the text.
    named = [(id, written) for id, written in mentions.items() if words.startswith(written)]
    if not named and not words.startswith("@"):
        return None, words
    id, written = max(named, key=lambda each: len(each[1]), default=("", ""))
    rest = (words.removeprefix(written) if written else re.sub(r"^@\S*", "", words)).strip()
    if not id or (len(named) > 1 and not written) or re.match(r"(?:and |[,、和] ?)?@", rest):
        raise Question('Who is it for? Mention one person from the list, or say "me" or "us".')
    return id, rest


def _split(sentence: str) -> tuple[str, str]:
    when, text = phrases.split(sentence)
    if when and not phrases.names_a_day(when) and phrases.names_a_day(text):
        raise Question(
            'On which day? Keep the day and the hour together, as in "today 3pm" or "Friday 3pm".'
        )
    return when, _BEFORE_TEXT.sub("", text)


def _request(caller: Caller) -> Request:
    words = shorten(" ".join(caller.text.split()), MAX_QUOTE)
    return Request(caller.who, caller.name, caller.message.time, words)


def _line(view: ReminderView, room: int = 200) -> str:
    text = shorten(" ".join(view["text"].split()), room)
    return f"{view['id']}, {reminders.in_words(view)}: {text}"
