"""Words that a model is likely to copy, which stand in for spans that it could not copy."""

from collections.abc import Sequence

from denoisemt.data.vocabulary import Vocabulary

LEAST_COUNT = 5  # in each language
MOST_RATIO = 1.5  # between a name's counts in the two languages
DIGIT_SHARE = 0.003  # With this share of numbers among its tokens, a model has learned to copy any.


class StandIns:
    """Training text is parallel, so a word that is always copied is as frequent on each side."""

    def __init__(
        self, vocabulary: Vocabulary, source: Sequence[int], target: Sequence[int]
    ) -> None:
        self._vocabulary = vocabulary
        self._shared = shared = [*map(min, source, target)]
        tokens = sorted(range(vocabulary.size), key=lambda token: -shared[token])
        pieces = {token: vocabulary.piece(token).strip() for token in tokens}
        words = {
            token: piece
            for token, piece in pieces.items()
            if shared[token] >= LEAST_COUNT and not vocabulary.continues_word(token)
        }
        # Small numbers are often spelled out, and 1 changes the grammar around it.
        numbers = [each for each in words.values() if each.isdecimal() and each not in "01"]
        self.numbers = sorted(numbers, key=lambda each: len(each) < 2)
        self.names = [
            word
            for token, word in words.items()
            if word.isalpha() and word[0].isupper() and len(word) > 2
            if max(source[token], target[token]) <= MOST_RATIO * shared[token]
        ]
        digits = sum(shared[token] for token, piece in pieces.items() if piece.isdecimal())
        self._copies_digits = digits > DIGIT_SHARE * sum(shared)

    def copies(self, number: str) -> bool:
        """Say whether a number is best given to the model as it is."""
        (tokens,) = self._vocabulary.encode([number])
        known = all(self._shared[token] for token in tokens)
        return known and (self._copies_digits or len(tokens) == 1)
