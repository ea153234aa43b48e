"""The diffusion paper's normalisation: no case, no accents, and punctuation split from words."""

from tokenizers import normalizers, pre_tokenizers

NORMALIZER = normalizers.Sequence(
    [normalizers.NFD(), normalizers.Lowercase(), normalizers.StripAccents()]
)
PRE_TOKENIZER = pre_tokenizers.Whitespace()


def normalise(text: str) -> str:
    """Normalise text, so that `Four-year café` becomes `four - year cafe`."""
    words = PRE_TOKENIZER.pre_tokenize_str(NORMALIZER.normalize_str(text))
    return " ".join(word for word, _ in words)
