"""A deployment on AWS, and what its resources are called."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from antline.errors import Invalid

CONFIG = Path(".chalice/config.json")


@dataclass(frozen=True)
class Deployment:
    """One stage of one Chalice app. Every resource's name follows from the two."""

    app: str
    stage: str

    def __post_init__(self) -> None:
        # 64 characters is IAM's limit for the longest name made from these, a role's.
        parts = (self.app, self.stage)
        if len(self.name) > 50 or not all(re.fullmatch(r"[A-Za-z][\w-]*", p, re.A) for p in parts):
            raise Invalid(
                f"The app {self.app!r} and stage {self.stage!r} cannot name AWS resources. Use "
                "letters, digits, - and _, a letter first, and 49 characters at most in all."
            )

    @classmethod
    def at(cls, store: str) -> "Deployment":
        """The one at `aws://APP/STAGE`, or at `aws://STAGE` for the project that we are in."""
        app, named, stage = store.partition("://")[2].rstrip("/").rpartition("/")
        if named:
            return cls(app, stage)
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / CONFIG).is_file():
                return cls(read_config(folder)["app_name"], stage)
        raise Invalid(
            f"{store} takes the app's name from {CONFIG}, and there is none here. "
            f"Run this in the project, or write aws://APP/{stage or 'STAGE'}."
        )

    @property
    def name(self) -> str:
        """What every name starts with, and what Chalice calls the HTTP function."""
        return f"{self.app}-{self.stage}"

    @property
    def store(self) -> str:
        return f"aws://{self.app}/{self.stage}"

    def resource(self, kind: str) -> str:
        """The name of the `ledger`, `wakes`, `slicer` or `worker`."""
        return f"{self.name}-{kind}"

    def variables(self, function: str) -> str:
        """The SSM path of the secret environment of the `http` or the `worker` function."""
        return f"/antline/{self.app}/{self.stage}/{function}"


def read_config(project: Path) -> dict[str, Any]:
    path = project / CONFIG
    try:
        config = json.loads(path.read_bytes())
    except OSError as error:
        raise Invalid(f"{path} cannot be read. `antline init` makes a project.") from error
    except ValueError as error:
        raise Invalid(f"{path} is not JSON: {error}. Correct it.") from error
    if not isinstance(config, dict) or not isinstance(config.get("app_name"), str):
        raise Invalid(f'{path} names no app. Add "app_name": "NAME".')
    return config
