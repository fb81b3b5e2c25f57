"""Refuses an option that takes one value and is given twice. The parser would keep the last in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

_OVERRIDABLE = ("threads", "format")  # they change no result, and a shell's alias may have set them


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(occurrences).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if count > 1 and takes_one and option.name not in _OVERRIDABLE:
                ctx.fail(f"{option.opts[0]} takes one value, but is given {count} times")
        return super().parse_args(ctx, args)
