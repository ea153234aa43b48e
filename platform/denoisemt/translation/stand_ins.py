"""Words that a model is likely to copy, which stand in for spans that it could not copy."""

from collections.abc import Callable, Sequence

from denoisemt.data.vocabulary import Vocabulary

LEAST_COUNT = 5  # in each language
MOST_RATIO = 1.5  # between a name's counts in the two languages
MOST_NAMES = 64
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
        names = [
            word
            for token, word in words.items()
            if word.isalpha() and len(word) > 2
            if max(source[token], target[token]) <= MOST_RATIO * shared[token]
        ]
        names = [each for each in names if each[0].isupper()] or names
        # `Red` is shared through a few names, but the model takes it for the colour.
        common = {pieces[token] for token in tokens if target[token] >= LEAST_COUNT}
        self.names = sorted(names, key=lambda name: name.lower() in common)[:MOST_NAMES]
        self._tried = False
        digits = sum(shared[token] for token, piece in pieces.items() if piece.isdecimal())
        self._copies_digits = digits > DIGIT_SHARE * sum(shared)

    def try_names(self, translate: Callable[[Sequence[str]], Sequence[str]]) -> None:
        """Put first the names that the model copies. Many of the others only begin words."""
        if not self._tried:
            answers = dict(zip(self.names, translate(self.names), strict=True))
            self.names = sorted(answers, key=lambda name: answers[name].rstrip(" .") != name)
            self._tried = True

    def copies(self, number: str) -> bool:
        """Say whether a number is best given to the model as it is."""
        (tokens,) = self._vocabulary.encode([number])
        known = all(self._shared[token] for token in tokens)
        return known and (self._copies_digits or len(tokens) == 1 or not self.numbers)
