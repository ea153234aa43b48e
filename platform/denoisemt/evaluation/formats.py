"""Write tables as Markdown, LaTeX and CSV. Text that a user chose stays text in each."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas

from denoisemt.evaluation.latex import FALLBACK, FALLBACK_DEFINITION, escape

LONG_CELL = 45  # LaTeX wraps a column that has more characters than this


class Best(str):
    """A cell that is set in bold."""


class Table(NamedTuple):
    title: str
    rows: Sequence[Mapping[str, str]]  # each has its cells by column
    note: str = ""
    text_columns: int = 1  # this many are aligned left, and the rest, being numbers, right
    details: Sequence[str] = ()  # lines of signatures or settings, which LaTeX has as comments

    @property
    def cells(self) -> pandas.DataFrame:
        return pandas.DataFrame(self.rows, dtype=object).fillna("")

    def markdown(self, *, bold: bool = False) -> str:
        def cell(text: str) -> str:
            return f"**{text}**" if bold and isinstance(text, Best) else _in_markdown(text)

        cells = self.cells.map(cell).rename(columns=cell)
        sides = ["left" if n < self.text_columns else "right" for n in range(len(cells.columns))]
        parts = [
            self.title and f"## {self.title}",
            cells.to_markdown(index=False, colalign=sides, disable_numparse=True),
            _in_markdown(self.note).replace(r"\|", "|"),  # a bar is markup only inside a table
            "\n".join(f"    {printable(line)}" for line in self.details),
        ]
        return "\n\n".join(filter(None, parts))

    def latex(self, label: str) -> str:
        def cell(text: str) -> str:
            escaped = escape(printable(text))
            return f"\\textbf{{{escaped}}}" if isinstance(text, Best) else escaped

        long = self.cells.map(len).max() > LONG_CELL
        wrapped = f"p{{{0.8 / max(1, long.sum()):.2f}\\linewidth}}"
        columns = [wrapped if x else "lr"[n >= self.text_columns] for n, x in enumerate(long)]
        styler = self.cells.style.hide().format(cell).format_index(cell, axis="columns")
        lines = [
            *(f"% {printable(line)}" for line in self.details),
            r"\begin{table}\footnotesize\setlength{\tabcolsep}{4pt}",
            f"\\caption{{{self.title}}}\\label{{tab:{re.sub('[^a-z0-9]+', '-', label.lower())}}}",
            # The box centres even a table that is wider than the text.
            r"\makebox[\linewidth]{%",
            styler.to_latex(column_format="".join(columns), hrules=True).strip() + "}",
            self.note and rf"\par\smallskip\parbox{{\linewidth}}{{{cell(self.note)}}}",
            r"\end{table}",
        ]
        return "\n".join(filter(None, lines))


def markdown(title: str, tables: Sequence[Table]) -> str:
    return "\n\n".join([f"# {_in_markdown(title)}", *(each.markdown() for each in tables)]) + "\n"


def latex(tables: Mapping[str, Table]) -> str:
    """Return a float for each table, with its key as its label."""
    parts = [table.latex(label) for label, table in tables.items()]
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
