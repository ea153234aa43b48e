"""Learning a tokenizer that keeps case, accents and spacing: BPE, with bytes for the rest."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from denoisemt.base.errors import InputError
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.vocabulary import BYTES, Vocabulary, commonest_characters, control_tokens

NORMALIZER = normalizers.Sequence(
    [
        normalizers.NFC(),
        normalizers.Replace(Regex(r"\A\s+|(?<=\S)\s+\z"), ""),
        normalizers.Prepend(" "),
    ]
)
# No piece mixes brackets with letters or digits, so no text can spell a control or byte token.
WORDS = r" ?[\p{L}\p{M}]+['’]?| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+|\s"


def learn_lossless(
    lines: Callable[[], Iterable[str]], languages: Sequence[str], settings: TokenizerSettings
) -> Vocabulary:
    """Learn a vocabulary repeatably. `lines` is called twice, to read the text twice."""
    reserved = control_tokens(languages) + BYTES
    room = (settings.vocab_size - len(reserved)) // 2
    if room < 1:
        raise InputError(
            f"tokenizer.vocab_size must be at least {len(reserved) + 2}: "
            "the lossless tokenizer has an entry for every byte"
        )
    counts = Counter(character for line in lines() for character in NORMALIZER.normalize_str(line))
    alphabet = commonest_characters(counts, room)
    trainer = trainers.BpeTrainer(
        vocab_size=settings.vocab_size,
        special_tokens=reserved,
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
    )
    learner = _tokenizer(models.BPE())
    learner.train_from_iterator(lines(), trainer)
    # Rebuild it without special tokens, because the library would match those in users' text.
    learned = json.loads(learner.to_str())["model"]
    merges = [tuple(pair) for pair in learned["merges"]]
    model = models.BPE(learned["vocab"], merges, byte_fallback=True)
    return Vocabulary(_tokenizer(model), languages)


def _tokenizer(model: models.BPE) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = NORMALIZER
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(WORDS), "isolated")
    tokenizer.decoder = decoders.Sequence(
        [decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return tokenizer
