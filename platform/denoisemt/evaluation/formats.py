"""Tables as Markdown, LaTeX and CSV. A name that a user chose stays text in each."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # a row's end would read them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
        "λ": r"$\lambda$",
    }
)


class Table(NamedTuple):
    title: str
    cells: pandas.DataFrame  # of text
    caption: str
    labels: int = 1  # the columns, from the left, that are not numbers

    def written(self, escape: Any, style: str) -> str:
        cells = self.cells.fillna("").map(escape).rename(columns=escape)
        sides = ["left" if n < self.labels else "right" for n in range(len(cells.columns))]
        text: str = cells.to_markdown(
            index=False, tablefmt=style, colalign=sides, disable_numparse=True
        )
        return text


def markdown(title: str, tables: Sequence[Table]) -> str:
    parts = [f"# {_in_markdown(title)}"]
    for table in tables:
        cells = table.written(_in_markdown, "pipe")
        parts += [f"## {table.title}", cells, _in_markdown(table.caption, r"(?!\|)")]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(tables: Sequence[Table]) -> str:
    parts = ["% Needs \\usepackage{booktabs}"]
    for table in tables:
        cells = table.written(_in_latex, "latex_raw")
        for rule in ("toprule", "midrule", "bottomrule"):
            cells = re.sub(r"(?m)^\\hline$", rf"\\{rule}", cells, count=1)
        caption = _in_latex(f"{table.title}. {table.caption}".strip())
        lines = [r"\begin{table}", r"\centering\small", cells, f"\\caption{{{caption}}}"]
        parts.append("\n".join([*lines, r"\end{table}"]))
    return "\n\n".join(parts) + "\n"


def csv(frame: pandas.DataFrame) -> str:
    def inert(cell: Any) -> Any:
        """A spreadsheet would run it as a formula."""
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell

    text: str = frame.map(inert).to_csv(index=False, lineterminator="\n")
    return text


def printable(text: str) -> str:
    """A corpus or an error may hold characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def _in_markdown(text: str, unless: str = "") -> str:
    # An underscore within a word is no markup, nor a `<` before a space.
    markup = r"[\\`*|\[\]&$~]|<(?! )|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(f"{unless}(?:{markup})", r"\\\g<0>", printable(text))


def _in_latex(text: str) -> str:
    return printable(text).translate(_LATEX)
