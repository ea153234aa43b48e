import pytest

from denoisemt.evaluation import formats
from typesetting import compiled, needs_latex

LABELS = {
    "α ≥ 0.5": r"$\alpha$ $\geq$ 0.5",
    "Δ λ × 10⁻³, β₂ → ∞": (
        r"$\Delta$ $\lambda$ $\times$ 10\textsuperscript{-}\textsuperscript{3}, "
        r"$\beta$\textsubscript{2} $\rightarrow$ $\infty$"
    ),
    "Βήτα, 5 µs…": r"B$\acute{\eta}$$\tau$$\alpha$, 5 $\mu$s...",
    "naïve cafe\u0301, Việt": r"na\"{\i}ve caf\'{e}, Vi\^{\d{e}}t",
    "Ж 猫 🙂 ą": r"\dmtchar{Ж}{0416} \dmtchar{猫}{732B} \dmtchar{🙂}{1F642} \dmtchar{ą}{0105}",
    "--seed ％": r"-{}-seed \%",
}


def latex_of(labels, note):
    rows = [{"Candidate": label, "Δ BLEU": formats.Best("+1.00 ± 0.50†")} for label in labels]
    return formats.latex({note: formats.Table("Summary", rows, note, details=[f"a\n{note}"])})


@pytest.mark.parametrize("label", LABELS)
def test_a_label_or_note_is_written_with_latexs_commands(label):
    text = latex_of([label], label)
    assert f"\n{LABELS[label]} & \\textbf{{+1.00" in text
    assert f"linewidth}}{{{LABELS[label]}}}" in text
    assert (r"\def\dmtchar" in text) == (r"\dmtchar" in LABELS[label])


@needs_latex
def test_any_character_compiles_with_booktabs_alone(tmp_path):
    ranges = (0x20, 0x700), (0x1E00, 0x2800), (0x3000, 0x3100), (0xFB00, 0xFB10), (0xFF00, 0xFF60)
    text = "".join(chr(code) for each in ranges for code in range(*each))
    lines = [text[start : start + 40] for start in range(0, len(text), 40)]
    compiled(latex_of([*LABELS, *lines], " ".join(LABELS)), tmp_path)
