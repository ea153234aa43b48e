"""The mapping between text and token ids, including control tokens and language tags."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby, pairwise

from tokenizers import Tokenizer, models

from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.storage.locations import Location
from denoisemt.data.languages import matching, spelled_as

# Tensors are padded with zeros, so this is the only id that is the same in every vocabulary.
PAD = 0
UNKNOWN_TOKEN = "[UNK]"
# A known language that gains characters also gains a token such as `<de>4096`, named after its id.
MARKER = re.compile(r"<(\D[^>]*)>\d+")
CHARACTER_COVERAGE = 0.9995  # as in SentencePiece
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def control_tokens(languages: Sequence[str]) -> list[str]:
    """Return the padding, unknown and mask tokens, followed by a tag for each language.

    They are ordinary vocabulary entries, not the library's special tokens. The pre-tokenizer
    splits brackets from letters, so no text can be encoded as one of them.
    """
    return ["[PAD]", UNKNOWN_TOKEN, "[MASK]", *(f"<{language}>" for language in languages)]


def commonest_characters(counts: Counter[str], limit: int) -> list[str]:
    """Choose an alphabet repeatably. The library's trainers would break ties in hash order."""
    return sorted(sorted(counts, key=lambda character: (-counts[character], character))[:limit])


def alphabet_of(counts: Counter[str]) -> list[str]:
    """Return the fewest characters that cover nearly all of a text."""
    left, alphabet = CHARACTER_COVERAGE * counts.total(), []
    for character, count in counts.most_common():
        if left > 0:
            alphabet.append(character)
        left -= count
    return alphabet


class Vocabulary:
    """A vocabulary looks its control tokens up by name, so they may have any ids."""

    def __init__(self, tokenizer: Tokenizer, languages: Sequence[str]) -> None:
        ids: dict[str, int] = tokenizer.get_vocab()
        self.tokenizer, self.languages, self.size = tokenizer, tuple(languages), len(ids)
        self.controls = [ids[token] for token in control_tokens(languages)]
        _, self.unk, self.mask, *self.tags = self.controls
        marked = [(found[1], ids[piece]) for piece in ids if (found := MARKER.fullmatch(piece))]
        self.controls += sorted(token for _, token in marked)
        self._last_grown = dict(sorted([*zip(languages, self.tags, strict=True), *marked]))
        self.lossless = isinstance(tokenizer.model, models.BPE)
        # A lossless vocabulary encodes a character that it lacks as bytes.
        self.unknown = [self.unk, *(ids[byte] for byte in BYTES if self.lossless)]
        self._bytes = {token: bytes([byte]) for byte, token in enumerate(self.unknown[1:])}
        self._pieces = {token: piece for piece, token in ids.items()}
        self._continuation: str = tokenizer.model.continuing_subword_prefix or ""
        self._earlier: dict[int, Vocabulary] = {}

    @classmethod
    def read(cls, path: Location, languages: Sequence[str]) -> "Vocabulary":
        try:
            return cls(Tokenizer.from_buffer(path.read_bytes()), languages)
        except StorageError:
            raise
        except Exception as error:  # The library raises no narrower type.
            raise InputError(f"{path}: missing or damaged ({error})") from error

    def language_index(self, language: str) -> int:
        return self.languages.index(self.resolve_language(language))

    def resolve_language(self, language: str) -> str:
        """Return this vocabulary's code for a language given by any of its codes or names."""
        if language in self.languages:
            return language
        if not (found := matching(language, self.languages)):
            with suppress(ModuleNotFoundError):  # without Babel, the model's own codes still work
                found = spelled_as(language, self.languages, self.languages)
        if len(found) > 1:
            raise InputError(f"{language!r} could be the model's {' or '.join(found)}")
        if not found:
            known = ", ".join(self.languages)
            raise InputError(f"the model knows no language {language!r}; it knows {known}")
        return found[0]

    def of_language(self, language: str | int) -> "Vocabulary":
        """Return the vocabulary that encodes a language: this one, as it was before it grew.

        A vocabulary grows by new tags, followed by new tokens. Those tokens would change how the
        earlier languages are split, so only the languages that came with them, or later, use them.
        A marker counts as its language coming again.
        """
        grown = self._last_grown[
            self.languages[language] if isinstance(language, int) else language
        ]
        starts = (tag for before, tag in pairwise(self.tags) if tag > max(before + 1, grown))
        size = next(starts, self.size)
        if size < self.size and size not in self._earlier:
            self._earlier[size] = self._truncated(size)
        return self._earlier.get(size, self)

    def _truncated(self, size: int) -> "Vocabulary":
        content = json.loads(self.tokenizer.to_str())
        model = content["model"]
        model["vocab"] = {piece: n for piece, n in model["vocab"].items() if n < size}
        if self.lossless:
            model["merges"] = [pair for pair in model["merges"] if "".join(pair) in model["vocab"]]
        languages = [x for x, tag in zip(self.languages, self.tags, strict=True) if tag < size]
        return Vocabulary(Tokenizer.from_str(json.dumps(content)), languages)

    def extends(self, parent: "Vocabulary") -> bool:
        return parent._pieces.items() <= self._pieces.items()

    def origins(self, parent: "Vocabulary") -> list[list[int]]:
        """Return, for each token that was added to `parent`, the tokens that it replaces."""
        return [
            parent.tags
            if token in self.tags
            else [each.id for each in parent.tokenizer.model.tokenize(self.piece(token))]
            for token in range(parent.size, self.size)
        ]

    def encode(self, lines: Iterable[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch_fast(list(lines))]

    def decode(self, tokens: Iterable[int]) -> str:
        """Return one line without control tokens. WordPiece joins its words by single spaces."""
        written = [token for token in tokens if token not in self.controls]
        if self.lossless:
            # The library would put U+FFFD for every byte in a run that has one wrong byte.
            parts = (self._bytes.get(token) or self._pieces[token].encode() for token in written)
            text = b"".join(parts).decode(errors="ignore")
            return text.replace("\n", " ").replace("\0", "").strip()
        return "".join(
            self.piece(token) if self.continues_word(token) else f" {self.piece(token)}"
            for token in written
        ).strip(" ")

    def decode_draft(self, tokens: Iterable[int]) -> str:
        """Decode a partly masked sentence, with `_` for each mask token."""
        runs = groupby(tokens, lambda token: token == self.mask)
        shown = (" ".join("_" for _ in run) if masks else self.decode(run) for masks, run in runs)
        return " ".join(filter(None, shown))

    def piece(self, token: int) -> str:
        return self._pieces[token].removeprefix(self._continuation)

    def continues_word(self, token: int) -> bool:
        piece = self._pieces[token]
        return not piece.startswith(" ") if self.lossless else piece.startswith(self._continuation)
