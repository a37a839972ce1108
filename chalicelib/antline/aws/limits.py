"""What a job must keep to, to run in the worker function."""

from antline.aws.release import OVERHEAD
from antline.spec.catalog import Catalog
from antline.spec.problem import Problem
from antline.timing.durations import spoken

LAMBDA_SECONDS = 900


def long_timeouts(catalog: Catalog, seconds: int = LAMBDA_SECONDS) -> list[Problem]:
    longest = seconds * 1000 - OVERHEAD
    fix = "It is more than the worker function can hold. "
    fix += f"Make it {spoken(longest)} or less, or give the job an `agent`."
    return [
        catalog.problem(name, "timeout", fix, str(job.timeout))
        for name, job in catalog.jobs.items()
        if not job.agent and job.timeout.ms > longest
    ]
