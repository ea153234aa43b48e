"""Adding languages or characters to a trained vocabulary. Every existing token keeps its id."""

import json
import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tokenizers import Tokenizer, models, trainers

from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.tokenizers.wordpiece import CONTINUATION, learn_wordpiece
from denoisemt.data.vocabulary import Vocabulary, alphabet_of, commonest_characters, control_tokens

LEAST_COUNT = 5  # A rarer run of tokens is better left in its trained pieces.
FIRST_SYMBOL = 0x10000  # Token n is this code point plus n while merges are learned.

Lines = Callable[[], Iterable[str]]


def grow(parent: Vocabulary, lines: Lines, new: Sequence[str]) -> Vocabulary:
    """Append the `new` languages' tags, and then at most half as many tokens again for `lines`."""
    languages = [*parent.languages, *new]
    tags = control_tokens(languages)
    return _extended(parent, lines, languages, tags, parent.size // 2, lambda _: True)


def add_characters(parent: Vocabulary, lines: Lines, language: str) -> Vocabulary:
    """Append tokens for the characters that a known language's `lines` bring, if there are any.

    Each token holds such a character, so that text without them is split as before.
    """
    own, normalise = parent.of_language(language), parent.tokenizer.normalizer.normalize_str
    words = Counter(word for line in lines() for word in normalise(line).split())
    lacking = {each for each in set("".join(words)) if own.tokenizer.token_to_id(each) is None}
    if parent.lossless:  # A byte token spells these as well as a new token would.
        lacking -= set(string.digits + string.punctuation)
    words = Counter({word: n for word, n in words.items() if not lacking.isdisjoint(word)})
    if words.total() < LEAST_COUNT:
        return parent
    # If a later language has brought some of them, a marker makes its tokens available.
    markers = [f"<{language}>{parent.size}"] * (own.size < parent.size)
    new = {each for each in lacking if parent.tokenizer.token_to_id(each) is None}

    def is_wanted(piece: str) -> bool:
        return not new.isdisjoint(piece.removeprefix(CONTINUATION))

    # Characters get two fifths of the room or more, and a script may have thousands.
    alphabet = alphabet_of(Counter(each for word in words.elements() for each in word))
    room = max(parent.size // 2, 3 * len(alphabet))
    return _extended(parent, words.elements, parent.languages, markers, room, is_wanted)


def _extended(
    parent: Vocabulary,
    lines: Lines,
    languages: Sequence[str],
    controls: Sequence[str],
    room: int,
    is_wanted: Callable[[str], bool],
) -> Vocabulary:
    content = json.loads(parent.tokenizer.to_str())
    model = content["model"]
    _append(model, controls)
    if parent.lossless:
        words = Counter(word for line in lines() for word in _words(parent.tokenizer, line))
        characters: Counter[str] = Counter()
        for word, count in words.items():
            characters.update({each: count for each in word if each not in model["vocab"]})
        _append(model, filter(is_wanted, commonest_characters(characters, room // 2)))
        spelling = Vocabulary(Tokenizer.from_str(json.dumps(content)), languages)
        for pair in _merges(spelling, words, parent.size + room - spelling.size):
            # A merge that made an old token would change how the old languages are split.
            piece, known = "".join(pair), model["vocab"].keys()
            if piece not in known and set(pair) <= known and is_wanted(piece):
                _append(model, [piece])
                model["merges"].append(pair)
    else:
        new = languages[len(parent.languages) :]
        settings, normalizer = TokenizerSettings(max(32, room)), parent.tokenizer.normalizer
        own = learn_wordpiece(lines, new, settings, normalizer).tokenizer.get_vocab()
        _append(model, filter(is_wanted, sorted(own, key=own.__getitem__)))
    return Vocabulary(Tokenizer.from_str(json.dumps(content)), languages)


def _append(model: dict[str, Any], pieces: Iterable[str]) -> None:
    for piece in pieces:
        model["vocab"].setdefault(piece, len(model["vocab"]))


def _words(tokenizer: Tokenizer, line: str) -> list[str]:
    text = tokenizer.normalizer.normalize_str(line)
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]


def _merges(vocabulary: Vocabulary, words: Counter[str], most: int) -> list[list[str]]:
    """Continue BPE from the trained merges. The library starts from characters, so each token
    is written as one."""
    bytes_, spelled = set(vocabulary.unknown), Counter[str]()
    for word, count in words.items():
        tokens = [each.id for each in vocabulary.tokenizer.model.tokenize(word)]
        if bytes_.isdisjoint(tokens):
            spelled["".join(chr(FIRST_SYMBOL + each) for each in tokens)] += count
    size = len(set("".join(spelled))) + max(0, most)
    learner = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=size, min_frequency=LEAST_COUNT, show_progress=False)
    learner.train_from_iterator(spelled.elements(), trainer)
    return [
        ["".join(vocabulary.piece(ord(each) - FIRST_SYMBOL) for each in side) for side in pair]
        for pair in json.loads(learner.to_str())["model"]["merges"]
    ]
