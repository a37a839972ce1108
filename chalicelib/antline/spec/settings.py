"""antline.yaml: defaults for jobs, and the channels, connections and profiles that they name."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from antline.errors import Invalid, NotFound
from antline.spec.calendars import Calendar
from antline.spec.document import read_documents
from antline.spec.job import TRIGGERS, WRITTEN_KEYS, Job
from antline.spec.keys import BadKey, Section, tidy
from antline.spec.names import ACTIONS
from antline.spec.parts import Argument, Referable, check_url
from antline.spec.problem import Broken, faults
from antline.spec.secrets import Secret, references
from antline.spec.values import AnyCase, OneOrMany, Text, named, one_of
from antline.text import suggest
from antline.timing.instants import find_zone

CHANNEL_TYPES = {
    "slack": "url",
    "discord": "url",
    "teams": "url",
    "telegram": "token chat_id url?",
    "googlechat": "url",
    "dingtalk": "url secret?",
    "feishu": "url secret?",
    "wecom": "url",
    "yunzhijia": "url",
    "webhook": "url secret?",
    "bridge": "url token",
}
"""Each is a module in `chat.channels`, and takes these keys. One with a ? may be left out."""


def _url(secret: Secret) -> Secret:
    if not secret.is_reference:
        check_url(secret.reveal())
    return secret


Url = Annotated[Secret, AfterValidator(_url)]


class Channel(Section):
    type: Annotated[str, one_of(CHANNEL_TYPES), AnyCase] = Field(description="The chat service.")
    url: Url | None = Field(
        default=None, description="The webhook; for Telegram, another API server."
    )
    secret: Secret | None = Field(
        default=None, description="Signs for dingtalk, feishu and webhook."
    )
    token: Secret | None = Field(default=None, description="A Telegram bot's token, or a bridge's.")
    chat_id: Secret | None = Field(default=None, description="The Telegram chat.")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        keys = CHANNEL_TYPES[self.type].split()
        for key in ("url", "secret", "token", "chat_id"):
            if getattr(self, key) is None and key in keys:
                raise BadKey((key,), f'A {self.type} channel needs it. Add {key}: "env:NAME".')
            if getattr(self, key) is not None and key not in keys and f"{key}?" not in keys:
                raise BadKey((key,), f"A {self.type} channel has no use for it. Remove it.")
        return self


class Profile(Section):
    command: tuple[Argument, ...] | None = Field(
        default=None,
        min_length=1,
        description="A program and its arguments, where {prompt} is the prompt.",
    )
    url: Url | None = Field(
        default=None, description="The base URL of an OpenAI-compatible endpoint."
    )
    model: Referable | None = Field(default=None, description="The model to ask at `url`.")
    key: Secret | None = Field(default=None, description="The endpoint's API key.")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        program = self.command and not (self.url or self.model or self.key)
        endpoint = self.url and self.model and not self.command
        if not (program or endpoint):
            raise Invalid("A profile has either `command`, or `url` with `model` (and `key`).")
        return self


class Bot(Section):
    type: Annotated[Literal["slack", "dingtalk"], AnyCase] = Field(description="The chat service.")
    secret: Secret = Field(description="The secret with which the service signs its requests.")
    channel: Annotated[str, named("channel")] | None = Field(
        default=None, description="Where its reminders go. By default, the default channel."
    )
    operators: Annotated[tuple[Text, ...], OneOrMany] = Field(
        default=(), description="The ids of the people who may change things."
    )


def _dsh(profile: str) -> dict[str, tuple[str, ...]]:
    return {"command": ("dsh", "--profile", profile, "--", "{prompt}")}


HEADLESS = _dsh("headless")


class Settings(Section):
    defaults: dict[str, Any] = Field(
        default={}, description="Job keys, for every job they apply to."
    )
    alerts: Annotated[tuple[Annotated[str, named("channel")], ...], OneOrMany] = Field(
        default=(), description="The channels for failures of a job that delivers to none."
    )
    default_channel: Annotated[str, named("channel")] | None = Field(
        default=None, description="By default, the first channel."
    )
    channels: dict[Annotated[str, named("channel")], Channel] = Field(
        default={}, description="Chat rooms and webhooks."
    )
    connections: dict[Annotated[str, named("connection")], Secret] = Field(
        default={}, description="SQLAlchemy URLs."
    )
    profiles: dict[Annotated[str, named("profile")], Profile] = Field(
        default={},
        validate_default=True,
        description="Ways to run a prompt. `headless` is built in.",
    )
    bots: dict[Annotated[str, named("bot")], Bot] = Field(
        default={}, description="Sources of chat commands, each at POST /chat/NAME."
    )
    calendars: dict[Annotated[str, named("calendar")], Calendar] = Field(
        default={}, description="Working days, for a job's `workdays`."
    )

    def profile(self, name: str) -> tuple[str, Profile]:
        """With no `profiles` written, a name is that of a profile of dsh, as in its routines."""
        if "profiles" not in self.model_fields_set:
            return name, Profile.model_validate(_dsh(name))
        name = find_name("profile", name, self.profiles)
        return name, self.profiles[name]

    def channel_name(self, name: str | None) -> str:
        """The channel's name as the settings spell it; for None, the default channel's."""
        name = name or self.default_channel or next(iter(self.channels), None)
        if name is None:
            raise NotFound("There is no channel. Add one under `channels` in antline.yaml.")
        return find_name("channel", name, self.channels)

    @property
    def zone(self) -> ZoneInfo:
        """For times that belong to no job."""
        return find_zone(self.defaults.get("timezone") or "UTC")

    @cached_property
    def chat_secrets(self) -> list[Secret]:
        """The references that channels and bots use."""
        channels = ((c.url, c.secret, c.token, c.chat_id) for c in self.channels.values())
        bots = (bot.secret for bot in self.bots.values())
        return references(*(value for values in channels for value in values), *bots)

    @cached_property
    def job_secrets(self) -> list[Secret]:
        """The references that connections and profiles use."""
        profiles = ((p.url, p.model, p.key) for p in self.profiles.values())
        return references(*self.connections.values(), *(v for values in profiles for v in values))

    @field_validator("channels", "connections", "profiles", "bots", "calendars")
    @classmethod
    def _names_differ(cls, section: dict[str, Any]) -> dict[str, Any]:
        seen: dict[str, str] = {}
        for name in section:
            if (first := seen.setdefault(name.lower(), name)) != name:
                raise BadKey((name,), f"It differs from {first!r} only in letter case. Rename it.")
        return section

    @field_validator("defaults")
    @classmethod
    def _check_defaults(cls, written: dict[str, Any]) -> dict[str, Any]:
        defaults = tidy(written, WRITTEN_KEYS)
        for key in ("name", "after", "source", *TRIGGERS, *ACTIONS):
            if key in defaults:
                raise BadKey((key,), "It cannot have a default. Write it in each job.")
        # The name in `workdays` is looked up for each job, like those of channels.
        sample = {**defaults, "name": "sample", "command": "true", "workdays": None}
        try:
            Job.model_validate(sample)
        except ValidationError as error:
            raise faults(error)[0] from None
        return defaults

    @field_validator("profiles")
    @classmethod
    def _add_headless(cls, profiles: dict[str, Profile]) -> dict[str, Profile]:
        if any(name.lower() == "headless" for name in profiles):
            return profiles
        return {**profiles, "headless": Profile.model_validate(HEADLESS)}

    @model_validator(mode="after")
    def _channels_exist(self) -> Self:
        uses: list[tuple[tuple[str, ...], str | None]] = [
            (("default_channel",), self.default_channel),
            *((("alerts",), name) for name in self.alerts),
            *((("bots", name, "channel"), bot.channel) for name, bot in self.bots.items()),
        ]
        for path, name in uses:
            try:
                if name:
                    self.channel_name(name)
            except NotFound as error:
                raise BadKey(path, str(error)) from None
        return self


def find_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The spelling that the settings give to a name written in any letter case."""
    for spelling in known:
        if spelling.lower() == name.strip().lower():
            return spelling
    fix = suggest(name, known) or f" Add it under `{kind}s` in antline.yaml."
    raise NotFound(f"There is no {kind} named {name!r}.{fix}")


def load_settings(folder: Path) -> Settings:
    """The folder's antline.yaml, or empty settings if it has none."""
    files = sorted(path.name for path in folder.glob("*") if is_settings_file(path.name))
    if not files:
        return Settings()
    documents = [doc for file in files for doc in read_documents(folder, file)]
    if len(documents) > 1:
        fault = BadKey((), "The settings are one document in one file. Merge this with the first.")
        raise Broken([documents[1].problem(fault)])
    for document in documents:
        try:
            return Settings.model_validate(document.mapping())
        except (BadKey, ValidationError) as error:
            problems = [document.problem(_discreet(fault)) for fault in faults(error)]
            raise Broken(problems) from None
    return Settings()


def is_settings_file(file: str) -> bool:
    return file.lower() in ("antline.yaml", "antline.yml")


def _discreet(fault: BadKey) -> BadKey:
    """Without its value, unless the key is one that never holds a secret."""
    path = fault.path
    harmless = path[:1] in (("defaults",), ("calendars",)) or path[2:] == ("type",)
    return fault if harmless else BadKey(path, str(fault))
