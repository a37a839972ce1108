"""`handler: module.function`"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from antline.actions import Handler
from antline.errors import Invalid
from antline.text import suggest

if TYPE_CHECKING:
    from antline.spec.job import Job
    from antline.spec.settings import Settings


def load(spec: dict[str, Any], folder: Path) -> Handler:
    module_name, _, name = spec["handler"].rpartition(".")
    module = import_module(module_name)
    if not callable(getattr(module, name, None)):
        raise Invalid(f"{module.__file__} has no function {name}.{suggest(name, vars(module))}")
    # Looked up at each call, so that a test can patch it.
    return lambda event, context: getattr(module, name)(event, context)


def check(job: "Job", settings: "Settings", folder: Path) -> dict[str, str]:
    return {}  # Loading the folder has found the function.
