"""A project's jobs as one stage will run them: whether they can, and what they need there."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from antline.aws.limits import long_timeouts
from antline.aws.release import JOBS
from antline.aws.variables import ADMIN_TOKEN, BRIDGE_TOKEN
from antline.backends.aws.deployment import CONFIG, Deployment, read_config
from antline.errors import Invalid, Refused
from antline.spec.catalog import Catalog, load_catalog
from antline.spec.job import Job
from antline.spec.secrets import Secret

if TYPE_CHECKING:
    from chalice.config import Config

CHALICE_DEFAULT_TIMEOUT = 60


@dataclass(frozen=True)
class Project:
    root: Path
    deployment: Deployment
    catalog: Catalog
    config: dict[str, Any]

    @classmethod
    def load(cls, root: Path, stage: str) -> "Project":
        """Raises `Refused`, with every reason, for a project that would not work on Lambda."""
        config = read_config(root)
        deployment = Deployment(config["app_name"], stage)
        project = cls(root, deployment, load_catalog(root / JOBS, stage), config)
        seconds = project._scope("worker").lambda_timeout or CHALICE_DEFAULT_TIMEOUT
        faults = [
            *map(str, project.catalog.problems),
            *map(str, long_timeouts(project.catalog, seconds)),
            *project._committed_secrets(),
        ]
        if faults:
            raise Refused("\n".join(["Nothing was deployed.", *faults]))
        store = project.variables("worker").get("ANTLINE_STORE", deployment.store)
        if store != deployment.store:
            raise Invalid(
                f"{CONFIG}: stage {stage} has ANTLINE_STORE = {store!r}, which is another "
                f"deployment's ledger. Make it {deployment.store!r}."
            )
        return project

    @property
    def jobs(self) -> list[Job]:
        """Those that the worker function runs."""
        return [job for job in self.catalog.jobs.values() if not job.agent]

    @property
    def secrets(self) -> dict[str, list[Secret]]:
        """The references that the `http` and the `worker` function read."""
        settings = self.catalog.settings
        of_jobs = [secret for job in self.jobs for secret in job.secrets]
        return {"http": settings.chat_secrets, "worker": settings.job_secrets + of_jobs}

    def secret_variables(self, function: str) -> list[str]:
        """The `env:` names whose values a deploy carries to a function, by way of SSM."""
        names = {secret.env for secret in self.secrets[function] if secret.env}
        # Lambda sets AWS_* itself, and the deployer's credentials must never travel.
        return sorted(n for n in names - {*self.variables(function)} if not n.startswith("AWS_"))

    def variables(self, function: str) -> dict[str, str]:
        """What .chalice/config.json puts in a function's environment."""
        return self._scope(function).environment_variables

    def _scope(self, function: str) -> "Config":
        try:
            from chalice.config import Config
        except ModuleNotFoundError as error:
            raise Invalid("A deploy needs Chalice. Run: pip install chalice") from error
        name = "api_handler" if function == "http" else function
        return Config(self.deployment.stage, name, config_from_disk=self.config)

    def _committed_secrets(self) -> list[str]:
        tokens = [ADMIN_TOKEN, BRIDGE_TOKEN]
        names = tokens + [secret.env for secret in self.secrets["http"] if secret.env]
        return [
            f"{CONFIG}: {name} is a secret of the HTTP function, and this file is not secret. "
            "Remove it: `antline deploy` keeps such values in SSM."
            for name in names
            if any(name in self.variables(function) for function in ("slicer", "worker", "http"))
        ]
