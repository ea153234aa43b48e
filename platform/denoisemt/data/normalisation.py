"""The diffusion paper's normalisation: no case, no accents, and punctuation split from words."""

from tokenizers import Regex, normalizers, pre_tokenizers

# The marks that scripts share, and variation selectors. A script's own marks, such as the vowel
# signs of Hindi and Thai or the voicing marks of Japanese, are not accents.
_SHARED_MARK = r"[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f]"
# Cyrillic makes letters of its own with some of them, such as й, ї and ѓ. Only ё is optional.
_PART_OF_LETTER = r"(?<=[\p{Cyrillic}&&[^е]])[\u0304\u0306\u0308\u030b]|(?<=[гк])\u0301"

NORMALIZER = normalizers.Sequence(
    [
        normalizers.NFD(),
        normalizers.Lowercase(),
        normalizers.Replace(Regex(f"(?!{_PART_OF_LETTER}){_SHARED_MARK}"), ""),
        normalizers.Replace(Regex(r"(?<=\p{L})σ(?!\p{L})"), "ς"),  # `Lowercase` has no final form
        normalizers.NFC(),
    ]
)
WITHOUT_ANY_MARK = normalizers.Sequence(
    [normalizers.NFD(), normalizers.Lowercase(), normalizers.StripAccents()]
)
PRE_TOKENIZER = pre_tokenizers.Whitespace()


def normalise(text: str, normalizer: normalizers.Normalizer = NORMALIZER) -> str:
    """Normalise text, so that `Four-year café` becomes `four - year cafe`."""
    words = PRE_TOKENIZER.pre_tokenize_str(normalizer.normalize_str(text))
    return " ".join(word for word, _ in words)
