"""Text to token ids and back, with the control tokens and language tags."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from tokenizers import Tokenizer, models

from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.storage.locations import Location
from denoisemt.data.languages import matching

PAD, UNK, MASK, FIRST_TAG = range(4)
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def control_tokens(languages: Sequence[str]) -> list[str]:
    """The first ids of every vocabulary.

    They are ordinary entries, not the library's special tokens. The pre-tokenizer splits
    brackets from letters, so no text can spell one.
    """
    return ["[PAD]", "[UNK]", "[MASK]", *(f"<{language}>" for language in languages)]


def commonest_characters(counts: Counter[str], room: int) -> list[str]:
    """Ties are broken here, as the library's trainers break them in hash order."""
    return sorted(sorted(counts, key=lambda character: (-counts[character], character))[:room])


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer, languages: Sequence[str]) -> None:
        self.tokenizer = tokenizer
        self.languages = tuple(languages)
        self.size: int = tokenizer.get_vocab_size()
        self.controls = len(control_tokens(languages))
        self._pieces = {token: piece for piece, token in tokenizer.get_vocab().items()}
        self.lossless = isinstance(tokenizer.model, models.BPE)
        self._continuation: str = tokenizer.model.continuing_subword_prefix or ""
        # A lossless vocabulary spells what it does not know in bytes.
        self.unknown = [UNK, *range(self.controls, self.controls + len(BYTES) * self.lossless)]

    @classmethod
    def read(cls, path: Location, languages: Sequence[str]) -> "Vocabulary":
        try:
            tokenizer = Tokenizer.from_buffer(path.read_bytes())
        except StorageError:
            raise
        except Exception as error:  # the library raises nothing narrower
            raise InputError(f"{path}: missing or damaged ({error})") from error
        return cls(tokenizer, languages)

    def language(self, tag: int) -> str:
        return self.languages[tag - FIRST_TAG]

    def tag(self, language: str) -> int:
        return FIRST_TAG + self.languages.index(self.known_as(language))

    def known_as(self, language: str) -> str:
        found = matching(language, self.languages)
        if len(found) > 1:
            raise InputError(f"{language!r} could be the model's {' or '.join(found)}")
        if not found:
            known = ", ".join(self.languages)
            raise InputError(f"the model knows no language {language!r}; it knows {known}")
        return found[0]

    def encode(self, lines: Iterable[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch_fast(list(lines))]

    def decode(self, tokens: Iterable[int]) -> str:
        """One line, without control tokens. WordPiece joins its words by single spaces."""
        written = [token for token in tokens if token >= self.controls]
        if self.lossless:
            text: str = self.tokenizer.decode(written)
            return text.replace("\n", " ").replace("\0", "").strip()
        return "".join(
            self.piece(token) if self.continues_word(token) else f" {self.piece(token)}"
            for token in written
        ).strip(" ")

    def show(self, tokens: Iterable[int]) -> str:
        """As `decode`, with `_` for each mask."""
        runs = groupby(tokens, lambda token: token == MASK)
        shown = (" ".join("_" for _ in run) if masks else self.decode(run) for masks, run in runs)
        return " ".join(filter(None, shown))

    def piece(self, token: int) -> str:
        return self._pieces[token].removeprefix(self._continuation)

    def continues_word(self, token: int) -> bool:
        piece = self._pieces[token]
        return not piece.startswith(" ") if self.lossless else piece.startswith(self._continuation)
