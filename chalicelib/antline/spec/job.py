"""A job, complete in itself: as it is validated, stored in the ledger and read by the engine."""

import re
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from antline.errors import Invalid
from antline.spec.keys import BadKey, Model, keys_of
from antline.spec.names import ACTIONS, attribute
from antline.spec.parts import Command, Connection, Deliveries, Delivery, Http, Source, Variables
from antline.spec.secrets import Secret, references
from antline.spec.values import (
    AnyCase,
    Json,
    Length,
    Lower,
    OneOrMany,
    OrOff,
    QuietHours,
    Text,
    Wait,
    named,
)
from antline.timing.durations import Duration
from antline.timing.grid import Grid, Interval
from antline.timing.instants import find_zone, iso, parse_time
from antline.timing.schedules import parse_schedule
from antline.timing.workdays import Workdays

Trigger = Literal["schedule", "window", "topic", "manual"]
TRIGGERS: tuple[Trigger, ...] = ("schedule", "window", "topic")

_duration = lru_cache(maxsize=256)(Duration.parse)


def _handler(text: str) -> str:
    parts = text.replace(":", ".").split(".")
    if len(parts) < 2 or parts[-1] == "py" or not all(re.fullmatch(r"[\w-]+", p) for p in parts):
        raise Invalid("Write module.function, as in orders.rollup for rollup() in orders.py.")
    return ".".join(parts)


def _no_limit(value: Any) -> Any:
    return None if str(value).lower() in ("off", "0", "false", "no", "never") else value


def _timeout(keys: dict[str, Any]) -> Duration:
    if minutes := keys.get("timeout_min"):
        return _duration(f"{max(1, round(minutes * 60_000))}ms")
    return _duration("45m" if keys.get("prompt") else "10m")


def _by(key: str, present: Any, absent: Any) -> Any:
    """A default that depends on an earlier key. Pydantic stores such a field whatever it is."""
    return lambda keys: present if keys.get(key) else absent


class Job(Model):
    """One trigger, one action and their policies. `build.build_job` applies the settings."""

    name: Annotated[str, named("job")] = Field(
        description="By default, the name of the file or the function."
    )
    description: str = Field(default="", description="What the job is for.")
    timezone: Annotated[Text, AfterValidator(lambda name: find_zone(name).key)] = Field(
        default="UTC", description="An IANA zone such as Asia/Shanghai, for every time of this job."
    )
    start: Text | None = Field(
        default=None, description="The first moment, and the anchor of intervals."
    )
    end: Text | None = Field(default=None, description="The last moment. A date means its 00:00.")

    schedule: Text | None = Field(
        default=None,
        description="Cron, @daily, 'every 4h' or 'at TIME'; several are joined by ';'.",
    )
    window: Length | None = Field(
        default=None, description="A task for each period of this length."
    )
    offset: Wait = Field(
        default_factory=_by("window", _duration("15s"), _duration("0s")),
        description="How long after its end a window is due. By default 15s.",
    )
    catchup: Annotated[Length | None, OrOff] = Field(
        default=None,
        description="A longer window to use while the job is at least that far behind.",
    )
    topic: Annotated[str, named("topic"), Lower] | None = Field(
        default=None, description="A task for each batch of this topic's messages."
    )
    batch: int = Field(default=100, ge=1, le=10_000, description="The most messages in one task.")

    handler: Annotated[Text, AfterValidator(_handler)] | None = Field(
        default=None, description="module.function, in the jobs folder or installed."
    )
    source: Source | None = Field(
        default=None, description="Call the handler for each page of rows."
    )
    lambda_: Text | None = Field(
        default=None, alias="lambda", description="A function's name or ARN."
    )
    http: Http | None = Field(
        default=None, description="A request. Any status but 2xx is a failure."
    )
    command: Command | None = Field(
        default=None, description="A shell line, or a program and its arguments."
    )
    prompt: str | None = Field(default=None, description="Text for one run of an agent.")
    profile: Annotated[str, named("profile")] = Field(
        default="headless", description="The profile in antline.yaml that runs the prompt."
    )
    cwd: Text | None = Field(
        default=None, description="The folder for programs and delivered files."
    )
    env: Variables = Field(
        default={}, description="Variables for the program: text, env:NAME or ssm:/path."
    )
    sql: str | None = Field(default=None, description="Statements, run in a transaction.")
    connection: Connection | None = Field(
        default=None, description="The connection that `sql` starts on."
    )

    input: Json = Field(default=None, description="Any JSON, handed to each task in the event.")
    event: Json = Field(default=None, description="Any JSON, sent in place of the event.")
    timeout_min: float | None = Field(
        default=None, alias="timeoutMin", gt=0, le=525_600, description="`timeout`, in minutes."
    )
    timeout: Length = Field(
        default_factory=_timeout, description="A hard limit. By default 10m; 45m for a prompt."
    )
    retries: int | None = Field(
        default=None,
        ge=0,
        le=1000,
        description="By default 0 for a schedule, and 5 for other jobs.",
    )
    retry_delay: Wait = Field(
        default=_duration("10s"), description="The first wait; later ones double."
    )
    on_crash: Annotated[Literal["retry", "fail"], AnyCase] = Field(
        default_factory=_by("prompt", "fail", "retry"),
        description="What to do with a task whose process died. By default, prompts fail.",
    )
    concurrency: int = Field(
        default=1, ge=1, le=1000, description="Tasks at once, across all workers."
    )
    overlap: Annotated[Literal["skip", "queue", "cancel-previous"], AnyCase] = Field(
        default="skip", description="What a slot does when the job is at its concurrency."
    )
    missed: Annotated[Literal["latest", "all", "none"], AnyCase] = Field(
        default="latest", description="Which missed slots run after downtime."
    )
    expires: Annotated[Length | None, OrOff] = Field(
        default=None, description="Skip a slot that is later than this."
    )
    jitter: Annotated[Wait | None, OrOff] = Field(
        default=None, description="Start later by a fixed amount, up to this."
    )
    after: Annotated[tuple[Annotated[str, named("job")], ...], OneOrMany] = Field(
        default=(), description="Jobs that must have reached a task's time before it starts."
    )
    quiet: Annotated[QuietHours | None, OrOff] = Field(
        default=None, description="When work waits, as in 22:00-06:00."
    )
    workdays: Workdays | None = Field(
        default=None, description="A country code, or a calendar in antline.yaml."
    )
    max_errors: Annotated[Annotated[int, Field(ge=1)] | None, BeforeValidator(_no_limit)] = Field(
        default_factory=_by("schedule", None, 100),
        description="Failed attempts in a row that pause the job, or `off`. "
        "By default off for a schedule, and 100 for other jobs.",
    )
    expect: Annotated[Length | None, OrOff] = Field(
        default=None, description="Alert when nothing completes for this long."
    )
    keep: Length = Field(default=_duration("30d"), description="How long finished tasks are kept.")
    agent: Annotated[str, named("agent label"), Lower] | None = Field(
        default=None, description="Run on the remote agents that have this label."
    )
    stages: Annotated[tuple[Annotated[str, named("stage"), Lower], ...], OneOrMany] = Field(
        default=(), description="The stages that run it; a laptop is `local`. By default, all."
    )
    deliver: Deliveries = Field(
        default=(), description="Channel names, {type: chatnode} and {type: file}."
    )
    notify: Annotated[Literal["always", "failure", "never"], AnyCase] = Field(
        default_factory=_by("schedule", "always", "failure"),
        description="Which outcomes go to chat. By default all for a schedule, else failures.",
    )
    alert_after: int = Field(default=1, ge=1, description="Failed tasks in a row before an alert.")
    paused: bool = Field(default=False, description="Load the job, but start nothing.")

    # Worked out from `deliver` and the settings; nobody writes these.
    channels: SkipJsonSchema[tuple[str, ...]] = Field(
        default_factory=lambda keys: tuple(c for c in keys.get("deliver", ()) if isinstance(c, str))
    )
    alert_channels: SkipJsonSchema[tuple[str, ...]] = Field(
        default_factory=lambda keys: keys.get("channels", ())
    )

    @cached_property
    def zone(self) -> ZoneInfo:
        return find_zone(self.timezone)

    @cached_property
    def trigger(self) -> Trigger:
        return next((key for key in TRIGGERS if getattr(self, key) is not None), "manual")

    @cached_property
    def action(self) -> str:
        return self._actions()[0]

    @cached_property
    def starts(self) -> int | None:
        return None if self.start is None else parse_time(self.start, self.zone)

    @cached_property
    def ends(self) -> int | None:
        return None if self.end is None else parse_time(self.end, self.zone)

    @cached_property
    def grid(self) -> Grid | None:
        if self.schedule is not None:
            return parse_schedule(self.schedule, self.zone, self.starts)
        return None if self.window is None else Interval(self.window, self.zone, self.starts)

    @cached_property
    def catchup_grid(self) -> Grid | None:
        return None if self.catchup is None else Interval(self.catchup, self.zone, self.starts)

    @cached_property
    def to_file(self) -> bool:
        return self.prompt is not None or any(
            isinstance(entry, Delivery) and entry.type == "file" for entry in self.deliver
        )

    @property
    def secrets(self) -> list[Secret]:
        """The references in `env` and `http`."""
        request = (self.http.url, *self.http.headers.values()) if self.http else ()
        return references(*self.env.values(), *request)

    def runs_in(self, stage: str | None) -> bool:
        return stage is None or not self.stages or stage.lower() in self.stages

    def _actions(self) -> list[str]:
        return [key for key in ACTIONS if getattr(self, attribute(key)) is not None]

    @field_validator("start", "end")
    @classmethod
    def _one_spelling(cls, text: str | None, info: ValidationInfo) -> str | None:
        return text and iso(parse_time(text, find_zone(info.data.get("timezone", "UTC"))))

    @field_validator("stages")
    @classmethod
    def _all_stages(cls, stages: tuple[str, ...]) -> tuple[str, ...]:
        return () if "all" in stages else stages

    @model_validator(mode="after")
    def _one_trigger_and_one_action(self) -> Self:
        triggers = [key for key in TRIGGERS if getattr(self, key) is not None]
        actions = self._actions()
        for kind, found in (("trigger", triggers), ("action", actions)):
            if len(found) > 1:
                raise BadKey((found[1],), f"A job has one {kind}. Remove it or `{found[0]}`.")
        if not actions:
            raise BadKey((), f"The job has no action. Add one of {', '.join(ACTIONS)}.")
        return self


WRITTEN_KEYS = {folded: key for folded, key in keys_of(Job).items() if "channels" not in key}
