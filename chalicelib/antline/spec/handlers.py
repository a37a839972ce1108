"""Whether a `handler` exists, told without running any of its code."""

import ast
import re
import symtable
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from antline.errors import Invalid
from antline.spec.document import read_bytes
from antline.text import suggest

# A module that does any of this may bind names that its text does not show.
_DYNAMIC = re.compile(rb"import\s+\*|\b(__getattr__|globals|locals|vars|setattr|exec)\b")


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def check_module_name(module: str) -> None:
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        raise Invalid(f"Python has its own module {top!r}, and the two would clash. Rename yours.")


class Handlers:
    """The Python files of one folder, each parsed at most once."""

    def __init__(self, folder: Path, files: list[str]) -> None:
        self.folder = folder
        self.files = {module_name(file): file for file in files if file.endswith(".py")}
        self.names: dict[str, set[str] | None] = {}
        self.unfit: set[str] = set()
        """Handlers that are plain functions of fewer than two parameters."""

    def check(self, handler: str) -> None:
        module, _, function = handler.rpartition(".")
        if module not in self.names:
            self.names[module] = self._bound_names(module)
        names = self.names[module]
        if names is not None and function not in names:
            fix = suggest(function, names) or f" Add def {function}(event, context) to it."
            raise Invalid(f"The file {self.files[module]} does not define {function!r}.{fix}")
        if handler in self.unfit:
            raise Invalid(f"It is called with two values. Write def {function}(event, context).")

    def _bound_names(self, module: str) -> set[str] | None:
        """None where they cannot be told."""
        file = self.files.get(module)
        if file is None:
            if _is_installed(module.partition(".")[0], self.folder):
                return None
            path = module.replace(".", "/")
            fix = suggest(module, self.files) or f" Add {path}.py to the folder, or install it."
            raise Invalid(f"No module {module!r} is in the jobs folder or installed.{fix}")
        check_module_name(module)
        source = read_bytes(self.folder / file)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, file)
                symbols = symtable.symtable(source, file, "exec").get_symbols()  # type: ignore[arg-type]
        except SyntaxError as error:
            raise Invalid(
                f"The code at {file}:{error.lineno or 1} is not Python: {error.msg}. Fix it."
            ) from None
        except (ValueError, RecursionError, MemoryError):
            raise Invalid(f"The file {file} is not Python source. Save it as UTF-8.") from None
        if _DYNAMIC.search(source):
            return None
        self.unfit |= {f"{module}.{name}" for name in _unfit(tree)}
        return {
            symbol.get_name()
            for symbol in symbols
            if symbol.is_assigned() or symbol.is_imported() or symbol.is_declared_global()
        }


def _unfit(tree: ast.Module) -> Iterator[str]:
    """Another decorator than antline's, or a later use of the name, may change what it takes."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    last = {
        each.name: each
        for each in tree.body
        if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    for name, function in last.items():
        takes = function.args
        is_plain = all(
            ast.unparse(each).startswith("antline.job") for each in function.decorator_list
        )
        takes_too_few = not takes.vararg and len(takes.posonlyargs + takes.args) < 2
        if is_plain and takes_too_few and name not in used:
            yield name


def _is_installed(top: str, folder: Path) -> bool:
    """Only the top package is looked for: finding what is inside it would import it."""
    if top in sys.modules or find_spec(top):
        return True
    # From inside the jobs folder, its own sub-folders would pass for installed packages.
    return not folder.samefile(".") and bool(PathFinder.find_spec(top, [str(Path.cwd())]))
