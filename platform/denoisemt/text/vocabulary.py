"""Text to token ids and back, with the control tokens and language tags."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from denoisemt.errors import InputError

PAD, UNK, MASK, FIRST_TAG = range(4)


def control_tokens(languages: Sequence[str]) -> list[str]:
    """The first ids of every vocabulary.

    They are ordinary entries, not the library's special tokens. The pre-tokenizer splits
    brackets from letters, so no text can spell one.
    """
    return ["[PAD]", "[UNK]", "[MASK]", *(f"<{language}>" for language in languages)]


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer, languages: Sequence[str]) -> None:
        self.tokenizer = tokenizer
        self.languages = tuple(languages)
        self.size: int = tokenizer.get_vocab_size()
        self.controls = len(control_tokens(languages))
        self._pieces = {token: piece for piece, token in tokenizer.get_vocab().items()}
        self._continuation: str = tokenizer.model.continuing_subword_prefix

    @classmethod
    def read(cls, path: Path, languages: Sequence[str]) -> "Vocabulary":
        try:
            tokenizer = Tokenizer.from_buffer(path.read_bytes())
        except Exception as error:  # the library raises nothing narrower
            raise InputError(f"{path}: missing or damaged ({error})") from error
        return cls(tokenizer, languages)

    def language(self, tag: int) -> str:
        return self.languages[tag - FIRST_TAG]

    def tag(self, language: str) -> int:
        if language.lower() not in self.languages:
            known = ", ".join(self.languages)
            raise InputError(f"the model knows no language {language!r}; it knows {known}")
        return FIRST_TAG + self.languages.index(language.lower())

    def encode(self, lines: Iterable[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch_fast(list(lines))]

    def decode(self, tokens: Iterable[int]) -> str:
        """Words joined by single spaces, without control tokens."""
        return "".join(
            self.piece(token) if self.continues_word(token) else f" {self.piece(token)}"
            for token in tokens
            if token >= self.controls
        ).strip(" ")

    def piece(self, token: int) -> str:
        return self._pieces[token].removeprefix(self._continuation)

    def continues_word(self, token: int) -> bool:
        return self._pieces[token].startswith(self._continuation)
