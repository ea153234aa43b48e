"""Learning the paper's tokenizer: one WordPiece vocabulary for all languages."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from tokenizers import Tokenizer, decoders, models, trainers
from tokenizers.normalizers import Normalizer

from denoisemt.base.errors import InputError
from denoisemt.data.normalisation import NORMALIZER, PRE_TOKENIZER, normalise
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.vocabulary import (
    UNKNOWN_TOKEN,
    Vocabulary,
    commonest_characters,
    control_tokens,
)

# No word holds a space, so the word `###` cannot be taken for a continuing `#`.
CONTINUATION = "## "


def learn_wordpiece(
    lines: Callable[[], Iterable[str]],
    languages: Sequence[str],
    settings: TokenizerSettings,
    normalizer: Normalizer = NORMALIZER,
) -> Vocabulary:
    """Learn a vocabulary repeatably. `lines` is called twice, to read the text twice."""
    controls = control_tokens(languages)
    initial: Counter[str] = Counter()
    continuing: Counter[str] = Counter()
    words = Counter(word for line in lines() for word in normalise(line, normalizer).split(" "))
    for word, count in words.items():
        for index, character in enumerate(word):
            (continuing if index else initial)[character] += count

    # A character takes up to two entries. Rare ones must not crowd out every longer piece.
    room = (settings.vocab_size - len(controls)) * 2 // 5
    if room < 1:
        raise InputError(f"tokenizer.vocab_size is too small for {len(languages)} languages")
    alphabet = commonest_characters(initial + continuing, room)

    # The trainer numbers continuing characters in hash order, and breaks ties by number.
    # Passing them in as special tokens fixes the order; rebuilding then drops that status.
    pinned = [CONTINUATION + character for character in alphabet if character in continuing]
    trainer = trainers.WordPieceTrainer(
        vocab_size=settings.vocab_size,
        special_tokens=controls + pinned,
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        continuing_subword_prefix=CONTINUATION,
        show_progress=False,
    )
    learner = _tokenizer({}, normalizer)
    learner.train_from_iterator(lines(), trainer)
    return Vocabulary(_tokenizer(learner.get_vocab(), normalizer), languages)


def _tokenizer(pieces: dict[str, int], normalizer: Normalizer) -> Tokenizer:
    tokenizer = Tokenizer(
        models.WordPiece(pieces, unk_token=UNKNOWN_TOKEN, continuing_subword_prefix=CONTINUATION)
    )
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = PRE_TOKENIZER
    tokenizer.decoder = decoders.WordPiece(CONTINUATION, cleanup=False)
    return tokenizer
