"""Checks on the text of a job's sources, whatever their formats."""

from collections.abc import Sequence

from denoisemt.data.cleaning import Cleaner
from denoisemt.data.heldout import Direction
from denoisemt.data.pretokenized import has_subwords, is_tokenized
from denoisemt.data.settings import DataSettings
from denoisemt.data.swaps import Sides, swap_warnings

SAMPLE_LINES = 500


def check_sources(
    data: DataSettings,
    corpora: Sequence[Cleaner],
    scored: dict[str, list[Direction]],
    round_trip: dict[str, list[str]],
) -> dict[str, list[str]]:
    """Return what the checks find, to be cached with the corpus. It names sources by their keys."""
    sources: dict[str, dict[str, list[str]]] = {}
    trained = [key for key, entry in data.entries.items() if entry.train]
    for key, corpus in zip(trained, corpora, strict=True):
        rows = corpus.text.rows(_spread(len(corpus.text)))
        # The monolingual texts count as one source, as there is nothing to swap within one.
        sides = sources.setdefault(f"{key if len(rows[0]) > 1 else 'data.monolingual'}.train", {})
        for n, language in enumerate(corpus.text.languages):
            sides.setdefault(language, []).extend(row[n] for row in rows)
    for split, directions in scored.items():
        keys = [f"data.parallel.{n}" for n, e in enumerate(data.parallel) if getattr(e, split)]
        for key, way in zip(keys, directions[::2], strict=True):
            sources[f"{key}.{split}"] = _sampled(
                {way.source: way.sources, way.target: way.references}
            )
    if given := {language: lines for language, lines in round_trip.items() if lines}:
        sources["data.monolingual.valid"] = _sampled(given)

    subwords = [key for key, sides in sources.items() if any(map(has_subwords, sides.values()))]
    tokenized = [key for key, sides in sources.items() if any(map(is_tokenized, sides.values()))]
    return {"swaps": swap_warnings(sources), "subwords": subwords, "tokenized": tokenized}


def _spread(count: int) -> list[int]:
    return list(range(0, count, -(-count // SAMPLE_LINES)))


def _sampled(sides: Sides) -> dict[str, list[str]]:
    return {language: [lines[n] for n in _spread(len(lines))] for language, lines in sides.items()}
