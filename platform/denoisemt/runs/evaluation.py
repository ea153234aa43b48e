"""Scoring a stored model again, on another set or with other decoding settings."""

import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from random import Random

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.document import Document, Overrides
from denoisemt.base.settings.validation import validate
from denoisemt.base.storage.files import is_writable, write_json
from denoisemt.base.storage.locations import Location, local_cache, resolved
from denoisemt.data.heldout import Direction, load_directions, read_directions, scored
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DataSettings, Split
from denoisemt.data.sharing import MANIFEST
from denoisemt.evaluation.results import Results
from denoisemt.evaluation.scoring import Scorer
from denoisemt.runs.job import cache_folder, stored_section, with_absolute_root
from denoisemt.runs.record import RunRecord
from denoisemt.runs.relocation import relocated
from denoisemt.runs.stored import load_model
from denoisemt.translation.model_folder import ModelFolder
from denoisemt.translation.pieces import warn_of_long_lines


def evaluate_model(
    location: Location,
    split: Split,
    overrides: Overrides,
    shuffle_sources: bool,
    via: str | None,
    device: str,
) -> Results:
    stored = ModelFolder.find(resolved(location))
    trained = load_model(stored, overrides, device, ("decode", "data"))
    run = RunFolder.containing(stored.path) or RunFolder(stored.path)
    # A model folder holds no absolute paths, so the run's own settings are preferred.
    in_run = run.record.exists() and run.config.exists()
    document = (
        relocated(Document.read(run.config), run.config)
        if in_run
        else Document.of({"data": trained.config.data})
    )
    data = with_absolute_root(
        validate(document.override(overrides), "data", {"data": DataSettings})
    )
    try:
        directions = held_out_directions(run, data, split)
    except InputError as error:
        if in_run or overrides:
            raise
        raise InputError(f"{error}; set data.root to the folder of the model's text") from error
    if not directions:
        raise InputError(f"no entry of data.parallel has {split} files")
    if via is not None:
        via = trained.vocabulary.resolve_language(via)
        directions = [each for each in directions if via not in (each.source, each.target)]
        if not directions:
            raise InputError(f"every {split} set has {via} on one side, so none can go via it")
    for each in directions:
        trained.is_zero_shot(each.source, each.target)  # Refuse unknown languages before any work.
    for name, lines in {each.source_file: each.sources for each in directions}.items():
        warn_of_long_lines(
            trained.vocabulary.encode(lines), trained.model.settings.max_length, name
        )
    if shuffle_sources:
        directions = [_shuffled(direction, trained.seed) for direction in directions]

    output = run.evaluation(split) if in_run and is_writable(run.path) else None
    if output and (overrides or shuffle_sources or via or stored.checkpoint):
        # A variant gets a folder of its own, so that it never replaces the run's scores.
        variant = {
            "decode": asdict(trained.decode),
            "data": without_credentials(asdict(data)),
            "seed": trained.seed,
            "shuffle_sources": shuffle_sources,
            "via": via,
        } | ({"checkpoint": stored.checkpoint.name} if stored.checkpoint else {})
        output = run.evaluation(f"{split}-{derive_key(variant) % 16**8:08x}")
        write_json(output / "settings.json", variant)
    return Scorer(trained, via=via).test(directions, stored.weights_digest(), output)


def known_split(name: str) -> Split:
    if name not in ("valid", "test"):
        raise InputError(f"the set must be valid or test, not {name!r}")
    return "test" if name == "test" else "valid"


def held_out_directions(run: RunFolder, data: DataSettings, split: Split) -> list[Direction]:
    """Return a split's text, including any validation pairs taken from the training text."""
    with tempfile.TemporaryDirectory() as scratch:
        # The run may have been moved, or belong to someone else.
        own = run.record.exists() and is_writable(run.path)
        cache = local_cache(cache_folder(run.path.parent)) if own else Path(scratch)
        stored = run.record.exists() and run.config.exists()
        if (
            stored
            and re.search("https?://", repr(data))
            and data == stored_section(run.config, "data")
        ):
            found = _downloaded_directions(run, data, split, cache)
        else:
            found = read_directions(data, split, cache)
        directions = scored(found, data, split)
    if split == "valid" and run.held_out.exists():
        given = {frozenset((each.source, each.target)) for each in directions}
        held_out = load_directions(run.held_out)
        directions += [each for each in held_out if {each.source, each.target} not in given]
    return directions


def cached_corpora(run: RunFolder, cache: Path) -> Iterator[PreparedCorpus]:
    """Yield each prepared corpus that was made from the files of this run."""
    fingerprints = RunRecord.read(run.path).fingerprints
    for manifest in cache.glob(f"prepared/*/corpus/{MANIFEST}"):
        if json.loads(manifest.read_bytes())["fingerprints"].items() <= fingerprints.items():
            yield PreparedCorpus(manifest.parent)


def _downloaded_directions(
    run: RunFolder, data: DataSettings, split: Split, cache: Path
) -> list[Direction]:
    """Return the text that a run downloaded, as its stored URLs may lack part of their query."""
    for corpus in cached_corpora(run, cache):
        held_out = corpus.held_out() if split == "valid" else []
        return [each for each in corpus.directions(split) if each not in held_out]
    advice = "a URL's password and query are not stored, so give the whole URL again as an override"
    try:
        directions = read_directions(data, split, cache)
    except InputError as error:
        raise InputError(f"{error}; {advice}") from None
    texts = results.texts if (results := Results.read(run.evaluation(split))) else {}
    if any(
        texts.get(each.name) not in (None, each.without_halves().digest()) for each in directions
    ):
        raise InputError(f"the URLs of {run.path} now give other {split} text; {advice}")
    return directions


def _shuffled(direction: Direction, seed: int) -> Direction:
    """Give each reference another line's source, so that only fluency can earn a score."""
    order = Random(seed).sample(range(len(direction.sources)), len(direction.sources))
    donor = dict(zip(order, order[1:] + order[:1], strict=True))
    return replace(direction, sources=[direction.sources[donor[row]] for row in sorted(order)])
