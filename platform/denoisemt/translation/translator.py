"""The public translator."""

from collections.abc import Iterable, Iterator
from itertools import islice

from denoisemt.base.errors import InputError
from denoisemt.translation.decoding import BATCH_SIZE, draft_line, translate_lines, translation_legs
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.pieces import warn_of_long_lines

# Lines are read this many batches ahead, and sorted by length.
WINDOW_BATCHES = 32


class Translator:
    """`denoisemt.load` returns a translator. `via` names a pivot language to translate through."""

    def __init__(self, trained: TrainedModel) -> None:
        self._trained = trained

    @property
    def languages(self) -> tuple[str, ...]:
        return self._trained.vocabulary.languages

    def translate(
        self,
        lines: Iterable[str],
        source: str,
        target: str,
        *,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> list[str]:
        """Return one translation for each line, in order. A blank line stays blank."""
        return list(self.stream(lines, source, target, via=via, batch_size=batch_size))

    def stream(
        self,
        lines: Iterable[str],
        source: str,
        target: str,
        *,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> Iterator[str]:
        """Translate lazily. With a batch size of 1, no line is read ahead."""
        if isinstance(lines, str):
            raise InputError("expected a list of lines, not one string: write [text]")
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        trained = self._trained
        translation_legs(trained, source, target, via)  # Refuse a wrong language before reading.
        remaining, number = iter(lines), 1
        ahead = batch_size * WINDOW_BATCHES if batch_size > 1 else 1
        while window := list(islice(remaining, ahead)):
            tokens = trained.vocabulary.encode(window)
            warn_of_long_lines(tokens, trained.model.settings.max_length, "input", number)
            yield from translate_lines(trained, window, source, target, via, batch_size)
            number += len(window)

    def steps(self, line: str, source: str, target: str, *, via: str | None = None) -> list[str]:
        """Return a diffusion model's drafts of one line, from pure noise to the translation."""
        return draft_line(self._trained, line, source, target, via)
