"""The demo corpus as line-aligned files, which are then read like any others."""

from pathlib import Path
from random import Random

from denoisemt.base.storage.files import write_text
from denoisemt.data.demo.grammar import LANGUAGES, Clause, draw_clause
from denoisemt.data.demo.habits import draw_habitual_clause

# The two training corpora differ in size, as the paper's do, and share no sentence.
SETS = {
    "test": (200, ("de", "en", "fr")),
    "valid": (100, ("de", "en", "fr")),
    "train.de-en": (12_000, ("de", "en")),
    "train.fr-en": (16_000, ("fr", "en")),
    "habits.test": (200, ("de", "en", "fr")),
    "habits.valid": (100, ("de", "en", "fr")),
    "habits.train": (16_000, ("de", "en", "fr")),
}


def demo_folder(cache: Path) -> Path:
    folder = cache / "demo"
    names = [
        f"{name}.{language}" for name, (_, languages) in SETS.items() for language in languages
    ]
    if all((folder / name).exists() for name in names):
        return folder
    random = Random(0)
    seen: set[Clause] = set()
    for name, (size, languages) in SETS.items():
        draw = draw_habitual_clause if name.startswith("habits") else draw_clause
        clauses: list[Clause] = []
        while len(clauses) < size:
            if (clause := draw(random)) not in seen:
                seen.add(clause)
                clauses.append(clause)
        for language in languages:
            text = "".join(LANGUAGES[language](clause) + "\n" for clause in clauses)
            write_text(folder / f"{name}.{language}", text)
    return folder
