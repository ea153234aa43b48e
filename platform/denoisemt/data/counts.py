"""The statistics that `prepare` reports for each corpus and split."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.vocabulary import Vocabulary

Count = dict[str, Any]


class Tally:
    """A tally counts the sentences and tokens of one language."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.tokens = np.zeros(vocabulary.size, np.int64)
        self.sentences = self.longest = 0
        self._unknown = vocabulary.unknown

    def add(self, tokens: NDArray[np.int32], lengths: NDArray[np.int64]) -> "Tally":
        self.tokens += np.bincount(tokens, minlength=len(self.tokens))
        self.sentences += len(lengths)
        self.longest = max(self.longest, int(lengths.max(initial=0)))
        return self

    def summary(self) -> dict[str, float]:
        total = int(self.tokens.sum())
        return {
            "mean_length": total / self.sentences,
            "max_length": self.longest,
            "unknown_rate": int(self.tokens[self._unknown].sum()) / max(1, total),
        }


def count_of(
    split: str, tallies: Mapping[str, Tally], dropped: Mapping[str, int], first: Sequence[str]
) -> Count:
    return {
        "languages": list(tallies),
        "split": split,
        "kept": next(iter(tallies.values())).sentences,
        "dropped": sum(dropped.values()),
        "reasons": dict(sorted(dropped.items())),
        "tokens": {language: tally.summary() for language, tally in tallies.items()},
        "first": list(first),
    }


def reasons_text(reasons: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {reason.replace('_', ' ')}" for reason, n in reasons.items())


def count_text(count: Count) -> str:
    reasons = reasons_text(count["reasons"])
    return (
        f"{'-'.join(count['languages'])} {count['split']}: {count['kept']:,} kept, "
        f"{count['dropped']:,} dropped" + (f" ({reasons})" if reasons else "")
    )


def cut_texts(corpus: PreparedCorpus, length: int) -> Iterator[str]:
    """Say how much of each training corpus is lost if its sentences are cut to this length."""
    corpora = [*corpus.training, *([side] for side in corpus.monolingual)]
    for sides, count in zip(corpora, corpus.counts, strict=False):
        if max(each["max_length"] for each in count["tokens"].values()) > length:
            lengths = np.stack([np.diff(side.offsets) for side in sides])
            lost = (lengths - length).clip(min=0)
            yield (
                f"{'-'.join(count['languages'])} train: method.max_length={length} cuts "
                f"{lost.any(0).sum():,} of {count['kept']:,} {'pairs' if sides[1:] else 'lines'}, "
                f"and {lost.sum() / lengths.sum():.1%} of the tokens"
            )


def first_text(count: Count) -> str:
    """Show a split's first pair, so that the user can check which language is which."""
    sides = zip(count["languages"], count["first"], strict=True)
    shown = (f"{key} {line[:80]!r}{'...' * (len(line) > 80)}" for key, line in sides)
    return f"first: {', '.join(shown)}"


def count_parameters(counts: Sequence[Count]) -> dict[str, float]:
    """Name the counts for MLflow: `data/de-en/train/kept`, and `de-en.2` for a second corpus."""
    metrics: dict[str, float] = {}
    seen = []
    for count in counts:
        pair, split = "-".join(count["languages"]), count["split"]
        seen.append((pair, split))
        number = seen.count((pair, split))
        values = {key: count[key] for key in ("kept", "dropped")}
        values |= {f"dropped_{reason}": n for reason, n in count["reasons"].items()}
        for language, summary in count["tokens"].items():
            values |= {f"{language}/{key}": n for key, n in summary.items()}
        prefix = f"data/{pair}.{number}" if number > 1 else f"data/{pair}"
        metrics |= {f"{prefix}/{split}/{key}": n for key, n in values.items()}
    return metrics
