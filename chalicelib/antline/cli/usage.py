"""Help and usage errors, as plain text: commands in groups, and examples."""

import sys
from typing import Any

from msgspec import json
from typer.core import TyperCommand, TyperGroup

PANELS = START, LOOK, STEER, REPAIR, CHAT, KEEP = (
    "Start", "Look", "Steer", "Repair", "Messages and chat", "Maintain",
)  # fmt: skip

defaults: dict[str, str] = {}
"""For a group, the command that runs when none is named."""


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}").upper() for piece in super().collect_usage_pieces(ctx)]

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _examples(self.epilog, formatter)


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = {panel: [] for panel in (*PANELS, "Commands")}
        for name, each in self.commands.items():
            panel = getattr(each, "rich_help_panel", None) or "Commands"
            panels[panel].append((f"{name:8}", each.get_short_help_str(200)))
        for panel, rows in panels.items():
            if rows:
                with formatter.section(panel):
                    formatter.write_dl(rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _examples(self.epilog, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        if is_bare and self.name in defaults:
            args = [defaults[self.name], *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # Typer does not export the class of its usage errors.
            if ctx.parent is None and hasattr(error, "format_message") and "--json" in sys.argv:
                print(json.encode({"error": error.format_message()}).decode())
            raise


def _examples(lines: str | None, formatter: Any) -> None:
    if lines:
        with formatter.section("Examples"):
            formatter.write("".join(f"  antline {line}\n" for line in lines.splitlines()))
