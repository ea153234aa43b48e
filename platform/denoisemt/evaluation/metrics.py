"""sacreBLEU's metrics, and `bleu`, which ignores case and accents so that all models compare."""

import html
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from unicodedata import is_normalized, normalize

from sacrebleu import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from denoisemt.base.credentials import one_line
from denoisemt.base.errors import InputError
from denoisemt.data.languages import base_language
from denoisemt.data.lines import blank_lines_hint
from denoisemt.data.normalisation import normalise
from denoisemt.evaluation.ter import FastTer, warn_of_slow_lines

# The languages that are written without spaces between words, and their scripts.
UNSPACED = {
    "ja": "[\u3040-\u30ff]",
    "zh": "[\u3400-\u9fff]",
    "th": "[\u0e00-\u0e7f]",
    "lo": "[\u0e80-\u0eff]",
    "bo": "[\u0f00-\u0fff]",
    "my": "[\u1000-\u109f]",
    "km": "[\u1780-\u17ff]",
}
DOTLESS_I = ("tr", "az")  # in these languages, I is the capital of ı
# How Moses's tokenizer writes punctuation. A `wordpiece` model puts spaces inside.
_ESCAPE = re.compile(r"& ?(amp|lt|gt|apos|quot|# ?(?:91|93|124)) ?;")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    """Scores with sacreBLEU's defaults, each from 0 to 100. TER can exceed 100."""

    sacrebleu: float
    ter: float
    chrf: float
    signature: str
    chrfpp: float  # chrF++, which also counts words and pairs of words


@dataclass(frozen=True)
class SentenceScores:
    line: int
    sacrebleu: float
    chrf: float


def standard_metrics(
    language: str = "", tokenize: str | None = None, *, by_sentence: bool = False
) -> dict[str, Metric]:
    """Return the metrics. Unless `tokenize` names BLEU's tokenizer, `language` picks it."""
    if tokenize not in (None, *BLEU.TOKENIZERS):
        raise InputError(f"tokenize must be one of {', '.join(BLEU.TOKENIZERS)}, not {tokenize!r}")
    if (language := base_language(language)) in UNSPACED and language not in ("zh", "ja"):
        tokenize = tokenize or "char"  # sacreBLEU has no tokenizer for their words
    try:
        # `force` silences a warning about tokenized input; it changes no score.
        bleu = BLEU(force=True, tokenize=tokenize, trg_lang=language, effective_order=by_sentence)
    except ImportError as error:  # the SentencePiece tokenizers need another package
        raise InputError(f"sacreBLEU cannot load {tokenize}: {one_line(error)}") from error
    return {"BLEU": bleu, "TER": FastTer(), "chrF": CHRF()}


def standard_scores(
    hypotheses: Sequence[str],
    *references: Sequence[str],
    language: str = "",
    tokenize: str | None = None,
    uncased: bool = False,
) -> Scores:
    """With `uncased`, both sides are first normalised as in the diffusion paper."""
    language = scored_as(language, references[0])
    metrics = standard_metrics(language, tokenize) | {"chrF++": CHRF(word_order=2)}
    check_aligned(hypotheses, references)
    if uncased:
        hypotheses = normalised(hypotheses, language)
        references = tuple(normalised(each, language) for each in references)
    warn_of_slow_lines(hypotheses, *references)
    given = without_blanks(references)
    *scores, chrfpp = (each.corpus_score(hypotheses, given).score for each in metrics.values())
    signature = " ".join(f"{name}|{each.get_signature()}" for name, each in metrics.items())
    return Scores(scores[0], scores[1], scores[2], signature + " text:uncased" * uncased, chrfpp)


def sentence_scores(
    hypotheses: Sequence[str],
    *references: Sequence[str],
    language: str = "",
    tokenize: str | None = None,
    uncased: bool = False,
) -> list[SentenceScores]:
    language, sides = scored_as(language, references[0]), (hypotheses, *references)
    bleu, _, chrf = standard_metrics(language, tokenize, by_sentence=True).values()
    lines, *targets = (normalised(side, language) if uncased else side for side in sides)
    scores = []
    for number, (line, *row) in enumerate(zip(lines, *without_blanks(targets), strict=True), 1):
        given = [each for each in row if each is not None]
        values = (metric.sentence_score(line, given).score for metric in (bleu, chrf))
        scores.append(SentenceScores(number, *values))
    return scores


def chrf(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], word_order: int = 0
) -> float:
    metric = CHRF(word_order=word_order)
    return float(metric.corpus_score(hypotheses, without_blanks(references)).score)


def without_blanks(references: Sequence[Sequence[str]]) -> list[list[Any]]:
    """Mark a blank line as missing (None) wherever another reference has that line.

    sacreBLEU would take it for a translation of no words, and so lift the brevity penalty.
    """
    rows = [
        [line if line.strip() else None for line in row] if "".join(row).strip() else row
        for row in zip(*references, strict=True)
    ]
    return [*map(list, zip(*rows, strict=True))]


def warn_of_mixed_accents(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    """Warn if only one side writes `é` as two characters, which sacreBLEU counts as different."""
    found = {
        side: next((n for n, line in enumerate(lines, 1) if not is_normalized("NFC", line)), None)
        for side, lines in (("hypotheses", hypotheses), ("references", references))
    }
    if not all(found.values()):
        for side in filter(found.get, found):
            log.warning(
                "Only the %s hold decomposed accents (line %d); normalise both sides to NFC",
                *(side, found[side]),
            )


def scored_as(language: str, references: Sequence[str]) -> str:
    """Return the language whose rules split and lower-case this text.

    Unless `language` has rules of its own, the script decides: Cantonese is scored as Chinese.
    """
    if (language := base_language(language)) in (*UNSPACED, *DOTLESS_I, "ko"):
        return language
    words = " ".join(references[:1000]).split()
    size = sum(map(len, words))
    text = "".join(word for word in words if len(word) > 4)  # shorter ones are segmented already
    counts = {code: len(re.findall(script, text)) for code, script in UNSPACED.items()}
    if sum(counts.values()) > size / 3:
        counts["ja"] *= 10  # Japanese has Chinese characters too
        return max(counts, key=counts.__getitem__)
    return (
        "tr" if sum(word.count("ı") + word.count("İ") for word in words) > size / 50 else language
    )


def normalised(lines: Iterable[str], language: str) -> list[str]:
    """Remove case and accents, and split punctuation from words."""
    if base_language(language) in DOTLESS_I:
        lines = (normalize("NFC", line).replace("I", "ı") for line in lines)
    return [normalise(line) for line in lines]


def lenient(lines: Iterable[str], language: str) -> list[str]:
    """Tokenize for `bleu`: into normalised words, or characters in an unspaced language."""
    lines = (_ESCAPE.sub(lambda x: html.unescape(x[0].replace(" ", "")), line) for line in lines)
    if base_language(language) in UNSPACED:
        return [" ".join(line.replace(" ", "")) for line in normalised(lines, language)]
    return normalised(lines, language)


def normalised_bleu(
    hypotheses: Sequence[str], *references: Sequence[str], language: str = ""
) -> float:
    check_aligned(hypotheses, references)
    language = scored_as(language, references[0])
    outputs, *targets = (lenient(side, language) for side in (hypotheses, *references))
    metric = BLEU(tokenize="none", force=True)
    return float(metric.corpus_score(outputs, without_blanks(targets)).score)


def sentence_bleu(hypothesis: str, reference: str, language: str = "") -> float:
    hypothesis, reference = lenient((hypothesis, reference), scored_as(language, [reference]))
    metric = BLEU(tokenize="none", effective_order=True)
    return float(metric.sentence_score(hypothesis, [reference]).score)


def length_ratio(hypotheses: Sequence[str], references: Sequence[str], language: str = "") -> float:
    output_words, reference_words = (
        sum(len(line.split()) for line in lenient(side, language))
        for side in (hypotheses, references)
    )
    return output_words / max(1, reference_words)


def repetition_rate(lines: Sequence[str], language: str = "") -> float:
    """Return the fraction of words that repeat the one before, as parallel decoders often do."""
    sentences = [line.split() for line in lenient(lines, language)]
    repeats = sum(first == second for words in sentences for first, second in pairwise(words))
    return repeats / max(1, sum(map(len, sentences)))


def check_aligned(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    for lines in references:
        if len(hypotheses) != len(lines):
            hint = blank_lines_hint(hypotheses if len(hypotheses) > len(lines) else lines)
            raise InputError(f"{len(hypotheses)} hypotheses, but {len(lines)} references{hint}")
    if not hypotheses:
        raise InputError("there is nothing to score")
