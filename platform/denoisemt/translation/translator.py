"""A trained model, ready for text."""

from collections.abc import Iterable, Iterator
from itertools import islice

from denoisemt.base.errors import InputError
from denoisemt.translation.decoding import BATCH_SIZE, route, trace_line, translate_lines
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.pieces import warn_of_long_lines

# Lines are read this many batches ahead, and sorted by length.
WINDOW_BATCHES = 32


class Translator:
    """Made by `denoisemt.load`. `via` names a third language to translate through."""

    def __init__(self, model: TrainedModel) -> None:
        self._model = model

    @property
    def languages(self) -> tuple[str, ...]:
        return self._model.vocabulary.languages

    def translate(
        self,
        lines: Iterable[str],
        source: str,
        target: str,
        *,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> list[str]:
        """One answer for each line, in order. A blank line stays blank."""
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
        """As `translate`, without holding the whole input. Batches of 1 read no line ahead."""
        if isinstance(lines, str):
            raise InputError("expected a list of lines, not one string: write [text]")
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        model = self._model
        route(model, source, target, via)  # a wrong language is refused before any line is read
        remaining, number = iter(lines), 1
        ahead = batch_size * WINDOW_BATCHES if batch_size > 1 else 1
        while window := list(islice(remaining, ahead)):
            tokens = model.vocabulary.encode(window)
            warn_of_long_lines(tokens, model.method.max_length, "input", number)
            yield from translate_lines(model, window, source, target, via, batch_size)
            number += len(window)

    def steps(self, line: str, source: str, target: str, *, via: str | None = None) -> list[str]:
        """A diffusion model's drafts of one line, from pure noise to the answer."""
        return trace_line(self._model, line, source, target, via)
