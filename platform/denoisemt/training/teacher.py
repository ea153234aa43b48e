"""A teacher's translations of the training text, which are made once and kept in the cache."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from denoisemt.base.errors import InputError
from denoisemt.base.randomness import Draws
from denoisemt.base.storage.files import atomic, local_copy
from denoisemt.base.storage.locations import Location
from denoisemt.data.batch import Batch, Example, padded
from denoisemt.data.prepared import PreparedCorpus, Side
from denoisemt.data.settings import DataSettings
from denoisemt.data.sources import cache_key
from denoisemt.data.vocabulary import PAD
from denoisemt.training.peers import Peers
from denoisemt.translation.decoding import translate_lines
from denoisemt.translation.model_folder import ModelFolder, TrainedModel

PART = 8192  # sentences are stored together, so an interrupted launch loses little work


def teacher_digest(run: Location) -> str:
    """Identify what decides a teacher's translations."""
    folder = ModelFolder.find(run)
    config = folder.config()
    return cache_key(folder.weights_digest(), config.seed, asdict(config.classes()[2]))


def check_teacher(run: Location, data: DataSettings, *, lossless: bool) -> None:
    folder = ModelFolder.find(run)
    config, vocabulary = folder.config(), folder.vocabulary()
    if lossless and not vocabulary.lossless:
        raise InputError(f"{run} writes without case or accents; set tokenizer.kind=wordpiece")
    for direction in data.trained_directions:
        if config.is_zero_shot(*map(vocabulary.resolve_language, direction)):
            raise InputError(
                f"{run} was not trained on {'-'.join(direction)}; choose another teacher, "
                "or train one direction with data.parallel.N.one_way"
            )


class Translations:
    """It finds a translation by a hash of its source. The tokens stay memory-mapped."""

    def __init__(self, parts: Sequence[dict[str, Tensor]]) -> None:
        self._parts = parts
        self._keys, order = torch.cat([part["keys"] for part in parts]).sort(stable=True)
        places = [n * PART + torch.arange(len(part["keys"])) for n, part in enumerate(parts)]
        self._places = torch.cat(places)[order]

    def of(self, batch: Batch) -> Tensor:
        """Return the teacher's translation of each source, as [batch, length] tokens."""
        keys = _keys(batch).cpu()
        found = torch.searchsorted(self._keys, keys)
        assert torch.equal(self._keys[found], keys), "every training source was translated"
        rows = []
        for place in self._places[found].tolist():
            part, row = self._parts[place // PART], place % PART
            rows.append(part["tokens"][part["offsets"][row] : part["offsets"][row + 1]].tolist())
        return padded(rows, batch.source.device)


@dataclass(frozen=True)
class Teacher:
    run: Location
    cache: Location  # its translations of one prepared corpus

    def translations(
        self,
        corpus: PreparedCorpus,
        data: DataSettings,
        max_length: int,
        peers: Peers,
        on_progress: Callable[[float], None],
    ) -> Translations:
        """All workers call this, and share the work on each part that is not in the cache yet."""
        load = cache(lambda: ModelFolder.find(self.run).load(peers.device))
        work = [
            (source, target.language, start, f"{index}.{source.language}.{start}.safetensors")
            for index, pair in enumerate(corpus.training)
            for source, target in (pair, pair[::-1])
            if (source.language, target.language) in data.trained_directions
            for start in range(0, len(source), PART)
        ]
        parts = []
        for done, (source, target, start, name) in enumerate(work, 1):
            path = self.cache / name
            if not peers.gather(peers.is_rank_zero and path.exists())[0]:
                rows = range(start, min(start + PART, len(source)))
                translate = partial(_translate, load(), corpus, source, target)
                found = peers.distribute(translate, rows)
                if peers.is_rank_zero:
                    _save(path, found, max_length)
                    on_progress(done / len(work))
                peers.gather(None)  # The others wait for the file.
            with local_copy(path) as file:
                parts.append(load_file(file))
        return Translations(parts)


def _translate(
    teacher: TrainedModel, corpus: PreparedCorpus, side: Side, target: str, rows: Sequence[int]
) -> list[Example]:
    """The teacher may have another vocabulary, so it is given text."""
    vocabulary, sources = corpus.vocabulary, [side.sentence(row) for row in rows]
    lines = translate_lines(teacher, [*map(vocabulary.decode, sources)], side.language, target)
    languages = vocabulary.language_index(side.language), vocabulary.language_index(target)
    pairs = zip(sources, vocabulary.of_language(target).encode(lines), strict=True)
    return [Example(0, languages, *pair) for pair in pairs]


def _save(path: Location, examples: Sequence[Example], max_length: int) -> None:
    """A translation that is too long is stored as empty, so that its pair keeps its own target."""
    batch = Batch.collate(examples, torch.device("cpu"))
    fits = (batch.target != PAD).sum(1, keepdim=True) <= max_length
    batch = batch.truncate(max_length)  # A model of fixed length looks up its cut sources.
    present = (batch.target != PAD) & fits
    offsets = torch.nn.functional.pad(present.sum(1).cumsum(0), (1, 0))
    with atomic(path) as draft:
        tokens = batch.target[present].int()
        save_file({"keys": _keys(batch), "tokens": tokens, "offsets": offsets}, draft)


def _keys(batch: Batch) -> Tensor:
    tokens = torch.cat([batch.languages + 1, batch.source], dim=1)
    positions = torch.arange(tokens.shape[1], device=tokens.device)
    return (Draws(tokens + (positions << 32)).fork("source").keys * (tokens != PAD)).sum(1)
