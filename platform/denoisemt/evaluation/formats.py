"""Write tables as Markdown, LaTeX and CSV. Text that a user chose stays text in each."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas

from denoisemt.evaluation.latex import FALLBACK, FALLBACK_DEFINITION, escape


class Table(NamedTuple):
    title: str
    cells: pandas.DataFrame  # of strings
    caption: str
    text_columns: int = 1  # this many are aligned left, and the rest, being numbers, right

    def render(self, escape: Callable[[str], str], style: str) -> str:
        cells = self.cells.fillna("").map(escape).rename(columns=escape)
        sides = ["left" if n < self.text_columns else "right" for n in range(len(cells.columns))]
        return str(
            cells.to_markdown(index=False, tablefmt=style, colalign=sides, disable_numparse=True)
        )


def markdown(title: str, tables: Sequence[Table]) -> str:
    parts = [f"# {_in_markdown(title)}"]
    for table in tables:
        caption = _in_markdown(table.caption).replace(r"\|", "|")  # markup only inside a table
        parts += [f"## {table.title}", table.render(_in_markdown, "pipe"), caption]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        cells = table.render(_in_latex, "latex_raw")
        for rule in ("toprule", "midrule", "bottomrule"):
            cells = re.sub(r"(?m)^\\hline$", rf"\\{rule}", cells, count=1)
        caption = _in_latex(f"{table.title}. {table.caption}".strip())
        # A list of tables may be typeset before the fallback is defined.
        short = f"[{table.title}]" if FALLBACK in caption else ""
        lines = [r"\begin{table}", r"\centering\small", cells, f"\\caption{short}{{{caption}}}"]
        parts.append("\n".join([*lines, r"\end{table}"]))
    definitions = [FALLBACK_DEFINITION] if any(FALLBACK in part for part in parts) else []
    return "\n\n".join(["% Needs \\usepackage{booktabs}", *definitions, *parts]) + "\n"


def csv(frame: pandas.DataFrame) -> str:
    def quote_formula(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell

    return str(frame.map(quote_formula).to_csv(index=False, lineterminator="\n"))


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey, by spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def _in_markdown(text: str) -> str:
    # An underscore within a word is not markup, and neither is a `<` before a space.
    return re.sub(r"[\\`*|\[\]&$~]|<(?! )|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _in_latex(text: str) -> str:
    return escape(printable(text))
