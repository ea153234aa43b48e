"""Compile LaTeX tables in a document that loads booktabs alone."""

import shutil
import subprocess

import pytest

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def compiled(tables, folder):
    """Return pdfLaTeX's log."""
    (folder / "tables.tex").write_text(tables, "utf-8")
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}"
        r"\begin{document}\listoftables\input{tables}\end{document}"
    )
    for _ in range(2):  # the second pass reads the list of tables
        command = ["pdflatex", "-interaction=nonstopmode", "paper"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    return done.stdout.decode(errors="replace")
