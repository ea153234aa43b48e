"""The warnings that `prepare` and `train` give about a job's text, whatever its format."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from denoisemt.data.languages import base_language, subtags
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DataSettings
from denoisemt.data.swaps import Sides, swap_warnings

SAMPLE_LINES = 500
MIN_STOPS = 5
_SUBWORD = re.compile(r"\w@@ |(^| )▁\w| ##\w")
# French puts a space before other marks, but no language does before these.
_STOP = re.compile(r"(?<=[^\s.]) ?[.,](?= |$)|(?<=\S) ?[。，]")


def spread(count: int) -> slice:
    """Choose the lines that are checked, from all over a text."""
    return slice(0, count, max(1, -(-count // SAMPLE_LINES)))


def check_sources(sources: Mapping[str, Sides]) -> dict[str, list[str]]:
    """Return what the checks find in a sample of each source, to be cached with the corpus."""
    return {
        "swaps": swap_warnings(sources),
        "subwords": [key for key, x in sources.items() if any(map(has_subwords, x.values()))],
        "tokenized": [key for key, x in sources.items() if any(map(is_tokenized, x.values()))],
    }


def has_subwords(lines: Sequence[str]) -> bool:
    return sum(bool(_SUBWORD.search(line)) for line in lines) > len(lines) / 10


def is_tokenized(lines: Sequence[str]) -> bool:
    """Return whether nearly all full stops and commas stand apart from the word before."""
    stops = [stop for line in lines for stop in _STOP.findall(line)]
    return len(stops) >= MIN_STOPS and sum(stop[0] == " " for stop in stops) > 0.8 * len(stops)


def corpus_warnings(corpus: PreparedCorpus, data: DataSettings) -> Iterator[str]:
    kind = "single bytes" if corpus.vocabulary.lossless else "unknown"
    for count in (each for each in corpus.counts if each["split"] == "train"):
        for language, tokens in count["tokens"].items():
            if (rate := tokens["unknown_rate"]) > 0.01:
                advice = "a larger vocabulary would hold more"
                yield f"{rate:.1%} of the {language} tokens are {kind}; {advice}"
        if count["dropped"] > count["kept"]:
            name = "-".join(count["languages"])
            yield f"Most of a {name} corpus is dropped; `denoisemt prepare` counts the reasons"
    yield from corpus.findings.get("swaps", ())
    for first, second in combinations(data.languages, 2):
        if subtags(first)[0] != subtags(second)[0] and base_language(first) == base_language(
            second
        ):
            yield f"{first} and {second} are one language, but are trained as two"
    if subwords := corpus.findings.get("subwords"):
        yield (
            f"The text of {', '.join(subwords)} is already split into subwords. The model learns "
            "its own, and scores on subwords are too high; give the text as it was before that"
        )
    for key in dict.fromkeys(x.rpartition(".")[0] for x in corpus.findings.get("tokenized", ())):
        if not getattr(data.entries.get(key), "tokenized", True):
            yield (
                f"The text of {key} is already tokenized. Set {key}.tokenized: true to score its "
                "tokens as they stand, or give the raw text"
            )
