"""Comparing how two languages spell their words, whatever their alphabets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from anyascii import anyascii
from torch import Tensor

from denoisemt.training.lexicon.words import Words

SHORTEST_CLUE = 5  # Shorter words look alike by chance.
CLUE_WORDS, ROUNDS = 5000, 40
COGNATE_PRIOR = 0.1  # the fraction of words that both languages are assumed to spell alike


def with_keys(first: Words, second: Words) -> tuple[Words, Words]:
    """Give each word a spelling in Latin letters, without accents, for comparing.

    Between alphabets, letters that are matched by the words' structure replace the usual
    transliteration if more words then agree.
    """
    own = _latin(first.spellings)
    options = [_latin(second.spellings)]
    if not share_alphabet(first, second):
        table = str.maketrans(match_letters(first, second))
        options.append(_latin([word.translate(table) for word in second.spellings]))
    long = {word for word in own if len(word) >= SHORTEST_CLUE}
    best = max(options, key=lambda keys: len(long.intersection(keys)))
    return replace(first, keys=own), replace(second, keys=best)


def share_alphabet(first: Words, second: Words) -> bool:
    """Say whether most of the letters in the two texts' frequent words could be paired off."""
    left, right = (
        Counter(filter(str.isalpha, "".join(each.spellings[:1000]))) for each in (first, second)
    )
    return 2 * (left & right).total() >= min(left.total(), right.total())


def match_letters(first: Words, second: Words) -> dict[str, str]:
    """Return the first alphabet's letter for each of the second's, found by EM.

    A name or a loanword repeats its letters in the same places in any alphabet, as `banana` does.
    Each pair of words with one pattern votes for its letters, as far as the other votes agree.
    """
    sides = [_by_pattern(each) for each in (first, second)]
    pairs = [
        (word, other, len(sides[0][pattern]))
        for pattern in sorted(sides[0].keys() & sides[1].keys())
        for other in sides[1][pattern]
        for word in sides[0][pattern]
    ]
    if not pairs:
        return {}
    words, others, rivals = zip(*pairs, strict=True)
    (alphabet, left), (letters, right) = _numbered("".join(words)), _numbered("".join(others))
    owner = torch.repeat_interleave(torch.tensor([*map(len, words)]))
    explained, cells = _numbered(others)[1], left * len(letters) + right
    prior = COGNATE_PRIOR / torch.tensor(rivals).double()
    usual = right.bincount(prior[owner]) / prior[owner].sum()
    table = usual.repeat(len(alphabet), 1)  # the probability of a letter, given the first's
    for _ in range(ROUNDS):
        odds = prior * owner.bincount((table / usual).log().take(cells)).exp()
        votes = odds / (explained.bincount(odds) + 1 - COGNATE_PRIOR)[explained]
        counts = cells.bincount(votes[owner], table.numel()).view_as(table)
        table = (counts + usual) / (counts.sum(1, keepdim=True) + 1)
    return dict(zip(letters, (alphabet[each] for each in counts.argmax(0)), strict=True))


class Spelling:
    """Dice's coefficient of character trigrams, between any words and those that it holds."""

    def __init__(self, keys: Sequence[str]) -> None:
        trigrams = [*map(_trigrams, keys)]
        self._sizes = torch.tensor([*map(len, trigrams)])
        holders = defaultdict(list)
        for column, own in enumerate(trigrams):
            for trigram in own:
                holders[trigram].append(column)
        self._holders = {trigram: torch.tensor(each) for trigram, each in holders.items()}

    def similarity(self, keys: Sequence[str]) -> Tensor:
        """Return [keys, held words]."""
        shared, trigrams = torch.zeros(len(keys), len(self._sizes)), [*map(_trigrams, keys)]
        for row, own in zip(shared, trigrams, strict=True):
            if holders := [self._holders[each] for each in own if each in self._holders]:
                row += torch.cat(holders).bincount(minlength=len(row))
        return shared.mul_(2).div_(torch.tensor([*map(len, trigrams)])[:, None] + self._sizes)


def _trigrams(word: str) -> set[str]:
    return {f" {word} "[start : start + 3] for start in range(len(word))}


def _latin(words: Sequence[str]) -> list[str]:
    return [anyascii(word).lower() or word for word in words]


def _by_pattern(words: Words) -> dict[tuple[int, ...], list[str]]:
    found = defaultdict(list)
    for word in words.spellings[:CLUE_WORDS]:
        if len(word) >= SHORTEST_CLUE and word.isalpha():
            found[tuple(map(word.index, word))].append(word)
    return found


def _numbered(items: Sequence[str]) -> tuple[list[str], Tensor]:
    numbers = {item: number for number, item in enumerate(dict.fromkeys(items))}
    return [*numbers], torch.tensor([*map(numbers.__getitem__, items)])
