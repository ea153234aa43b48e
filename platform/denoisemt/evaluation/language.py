"""Which of a model's languages a sentence is in."""

from collections.abc import Sequence

from torch import Tensor

from denoisemt.data.vocabulary import Vocabulary


def on_target(
    lines: Sequence[str], language: str, vocabulary: Vocabulary, token_counts: Tensor
) -> float:
    """The share of lines, 0 to 1, that are in `language`. An empty line is in none.

    Naive Bayes over the training text's token counts, [languages, vocabulary], so it knows any
    language that the model does and needs no download.
    """
    smoothed = token_counts.double() + 0.5
    log_chances = (smoothed / smoothed.sum(1, keepdim=True)).log()
    wanted = vocabulary.languages.index(vocabulary.known_as(language))
    hits = sum(
        int(log_chances[:, tokens].sum(1).argmax()) == wanted
        for tokens in vocabulary.encode(lines)
        if tokens
    )
    return hits / len(lines)
