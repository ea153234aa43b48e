"""Language identification among a model's own languages."""

from collections.abc import Sequence

from torch import Tensor

from denoisemt.data.vocabulary import Vocabulary


def on_target(
    lines: Sequence[str], language: str, vocabulary: Vocabulary, token_counts: Tensor
) -> float:
    """Return the fraction of lines that are in `language`. An empty line is in no language.

    This is naive Bayes on the training text's [languages, vocabulary] token counts, so it knows
    every language that the model does and needs no download.
    """
    smoothed = token_counts.double() + 0.5
    log_probabilities = (smoothed / smoothed.sum(1, keepdim=True)).log()
    wanted = vocabulary.language_index(language)
    hits = sum(
        int(log_probabilities[:, tokens].sum(1).argmax()) == wanted
        for tokens in vocabulary.encode(lines)
        if tokens
    )
    return hits / len(lines)
