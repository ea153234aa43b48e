"""sacreBLEU's metrics, and `bleu`, which ignores case and accents so that all models compare."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from unicodedata import is_normalized

from sacrebleu import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from denoisemt.base.errors import InputError
from denoisemt.base.storage.credentials import one_line
from denoisemt.data.languages import base_language
from denoisemt.data.lines import blank_lines_hint
from denoisemt.data.normalisation import normalise
from denoisemt.evaluation.ter import FastTer, warn_of_slow_lines

# These languages are written without spaces between words.
UNSPACED = ("zh", "yue", "ja", "th", "lo", "km", "my", "bo")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    """Scores with sacreBLEU's defaults, each from 0 to 100. TER can exceed 100."""

    sacrebleu: float
    ter: float
    chrf: float
    signature: str
    chrfpp: float  # chrF++, which also counts words and pairs of words


def standard_metrics(language: str = "", tokenize: str | None = None) -> dict[str, Metric]:
    """Return the metrics. Unless `tokenize` names BLEU's tokenizer, `language` picks it."""
    if tokenize not in (None, *BLEU.TOKENIZERS):
        raise InputError(f"tokenize must be one of {', '.join(BLEU.TOKENIZERS)}, not {tokenize!r}")
    try:
        # `force` silences a warning about tokenized input; it changes no score.
        bleu = BLEU(force=True, tokenize=tokenize, trg_lang=base_language(language))
    except ImportError as error:  # the SentencePiece tokenizers need another package
        raise InputError(f"sacreBLEU cannot load {tokenize}: {one_line(error)}") from error
    return {"BLEU": bleu, "TER": FastTer(), "chrF": CHRF()}


def standard_scores(
    hypotheses: Sequence[str],
    *references: Sequence[str],
    language: str = "",
    tokenize: str | None = None,
) -> Scores:
    metrics = standard_metrics(language, tokenize) | {"chrF++": CHRF(word_order=2)}
    check_aligned(hypotheses, references)
    warn_of_slow_lines(hypotheses, *references)
    *scores, chrfpp = (each.corpus_score(hypotheses, references).score for each in metrics.values())
    signature = " ".join(f"{name}|{each.get_signature()}" for name, each in metrics.items())
    return Scores(scores[0], scores[1], scores[2], signature, chrfpp)


def chrf(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], word_order: int = 0
) -> float:
    return float(CHRF(word_order=word_order).corpus_score(hypotheses, references).score)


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


def warn_of_unspaced_text(references: Sequence[str], language: str) -> None:
    """Warn if Chinese or Japanese would be split at its spaces, which gives a BLEU near 0."""
    words = " ".join(references[:1000]).split()
    text = "".join(word for word in words if len(word) > 4)  # shorter ones are segmented already
    kana, han = (len(re.findall(each, text)) for each in ("[\u3040-\u30ff]", "[\u4e00-\u9fff]"))
    unspaced = kana + han > sum(map(len, words)) / 3
    if unspaced and base_language(language) not in ("zh", "ja", "ko"):
        name, code = ("Japanese", "ja") if kana > han / 10 else ("Chinese", "zh")
        log.warning("The references look %s; give --language %s to split its words", name, code)


def lenient(lines: Iterable[str], language: str) -> list[str]:
    """Tokenize for `bleu`: into normalised words, or characters in an unspaced language."""
    if base_language(language) in UNSPACED:
        return [" ".join(normalise(line).replace(" ", "")) for line in lines]
    return [normalise(line) for line in lines]


def normalised_bleu(
    hypotheses: Sequence[str], *references: Sequence[str], language: str = ""
) -> float:
    check_aligned(hypotheses, references)
    outputs, *targets = (lenient(side, language) for side in (hypotheses, *references))
    return float(BLEU(tokenize="none", force=True).corpus_score(outputs, targets).score)


def sentence_bleu(hypothesis: str, reference: str, language: str = "") -> float:
    hypothesis, reference = lenient((hypothesis, reference), language)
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
