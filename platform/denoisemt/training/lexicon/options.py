"""The ways to translate each word: by one word, by none, or by one with a function word."""

import math
from collections.abc import Mapping

import numpy as np

from denoisemt.models.statistical.language_model import LanguageModel, Scores
from denoisemt.models.statistical.search import ABSENT, Options, fluency

OPTIONS = 10  # for each word
FUNCTION_WORDS = 20  # This many of the most frequent words may be dropped, or inserted.
DROP = -1.2  # nats, added to the first of those options
LEXICON_WEIGHT, FREQUENCY_WEIGHT = 1.6, 0.7  # The language model's weight is 1.
LEAST_PROBABILITY = 0.005

Choices = Mapping[int, Mapping[int, float]]  # each word's translations, with their probabilities


def list_options(choices: Choices, own: Scores, other: Scores, model: LanguageModel) -> Options:
    """Score a noisy channel by Bayes' rule. `own` and `other` are the words' frequencies."""
    found = Options(
        np.full((len(own) + 1, OPTIONS, 2), ABSENT),
        np.full((len(own) + 1, OPTIONS), -np.inf, np.float32),
    )
    # A rare word is copied, and so is one with no choices.
    found.phrases[:, 0, 0], found.scores[:, 0] = len(other), 0
    for word, translations in choices.items():
        listed = [
            (
                LEXICON_WEIGHT * math.log(max(probability, LEAST_PROBABILITY))
                + FREQUENCY_WEIGHT * min(0, math.log(own[word] / other[each])),
                each,
                ABSENT,
            )
            for each, probability in translations.items()
            if probability > LEAST_PROBABILITY or probability == max(translations.values())
        ]
        score, best, _ = max(listed)
        if word < FUNCTION_WORDS:
            listed.append((math.log(own[word]) + DROP, ABSENT, ABSENT))
        else:
            listed += [(score, each, best) for each in range(len(other))[:FUNCTION_WORDS]]
        scores = np.array([each[0] for each in listed], np.float32)
        phrases = np.array([each[1:] for each in listed])
        kept = np.argsort(-(scores + fluency(phrases, model)), kind="stable")[:OPTIONS]
        found.phrases[word, : len(kept)], found.scores[word, : len(kept)] = (
            phrases[kept],
            scores[kept],
        )
    return found
