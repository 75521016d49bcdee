"""Text that a terminal or a notebook shows as it is meant: in lines, and source in colour."""

import builtins
import html
import io
import keyword
import tokenize
from collections.abc import Callable
from typing import Any

# ANSI codes and CSS colours, both legible on light and on dark backgrounds.
_COLOURS = {
    "comment": ("90", "#808080"),
    "keyword": ("35", "#a347ba"),
    "literal": ("32", "#2e8b57"),
    "builtin": ("36", "#1a8ca0"),
    "derivative": ("33", "#c76b00"),
}


class Report(str):
    __slots__ = ()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.rstrip())


class Source(str):
    __slots__ = ()

    def highlighted(self) -> str:
        return self._painted(lambda kind, text: f"\x1b[{_COLOURS[kind][0]}m{text}\x1b[0m", str)

    def _repr_html_(self) -> str:
        def paint(kind: str, text: str) -> str:
            return f'<span style="color: {_COLOURS[kind][1]}">{html.escape(text)}</span>'

        return f"<pre>{self._painted(paint, html.escape)}</pre>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.highlighted())

    def _painted(self, paint: Callable[[str, str], str], plain: Callable[[str], str]) -> str:
        starts = [0]
        for line in io.StringIO(self):
            starts.append(starts[-1] + len(line))
        pieces, done = [], 0
        for token in tokenize.generate_tokens(io.StringIO(self).readline):
            if kind := _kind(token):
                start, end = (starts[row - 1] + column for row, column in (token.start, token.end))
                pieces += [plain(self[done:start]), paint(kind, self[start:end])]
                done = end
        return "".join(pieces) + plain(self[done:])


def _kind(token: tokenize.TokenInfo) -> str | None:
    if token.type == tokenize.COMMENT:
        return "comment"
    if token.type in (tokenize.NUMBER, tokenize.STRING):
        return "literal"
    if keyword.iskeyword(token.string):
        return "keyword"
    if token.string.startswith("d_"):
        return "derivative"
    return "builtin" if token.type == tokenize.NAME and hasattr(builtins, token.string) else None
