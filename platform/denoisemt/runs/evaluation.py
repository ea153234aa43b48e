"""Scoring a stored model again: on another set, or decoded in another way."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from random import Random

from denoisemt.base.errors import InputError
from denoisemt.base.randomness import derive_key
from denoisemt.base.settings.document import Overrides
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.base.storage.files import is_writable, write_json
from denoisemt.base.storage.locations import Location, local_cache, resolved
from denoisemt.data.heldout import Direction
from denoisemt.evaluation.results import Results
from denoisemt.runs.held_out import known_split, scoring_directions
from denoisemt.runs.job import cache_folder
from denoisemt.runs.stored import load_for_scoring
from denoisemt.training.peers import Peers
from denoisemt.training.scoring import score_model
from denoisemt.translation.model_folder import find_model, weights_digest
from denoisemt.translation.pieces import warn_of_long_lines


def evaluate_model(
    run: Location,
    split: str,
    overrides: Overrides,
    shuffle_sources: bool,
    via: str | None,
    device: str,
) -> Results:
    known = known_split(split)
    folder = resolved(find_model(run))
    in_run = folder.name == "model" and (folder.parent / "run.json").exists()
    in_run = in_run and is_writable(folder.parent)  # it may be someone else's
    model, data = load_for_scoring(folder, overrides, device)
    with tempfile.TemporaryDirectory() as scratch:
        cache = local_cache(cache_folder(folder.parent.parent)) if in_run else Path(scratch)
        directions = scoring_directions(
            folder.parent if folder.name == "model" else folder, data, known, cache
        )
    if not directions:
        raise InputError(f"no entry of data.parallel has {split} files")
    if via is not None:
        via = model.vocabulary.known_as(via)
        directions = [each for each in directions if via not in (each.source, each.target)]
        if not directions:
            raise InputError(f"every {split} set has {via} on one side, so none can go via it")
    for language in {direction.source for direction in directions}:
        model.vocabulary.tag(language)
    for name, lines in {each.source_file: each.sources for each in directions}.items():
        warn_of_long_lines(model.vocabulary.encode(lines), model.method.max_length, name)
    if shuffle_sources:
        directions = [_shuffled(direction, model.seed) for direction in directions]

    output = folder.parent / "eval" / split if in_run else None
    if output and (overrides or shuffle_sources or via):
        # A variant has a folder of its own, so it never replaces the run's scores.
        variant = {
            "decode": asdict(model.decode),
            "data": without_credentials(asdict(data)),
            "seed": model.seed,
            "shuffle_sources": shuffle_sources,
            "via": via,
        }
        output = output.parent / f"{split}-{derive_key(variant) % 16**8:08x}"
        write_json(output / "settings.json", variant)
    return score_model(model, weights_digest(folder), directions, Peers(model.device), output, via)


def _shuffled(direction: Direction, seed: int) -> Direction:
    """Each reference gets another line's source: what is left is the score of fluency alone."""
    order = Random(seed).sample(range(len(direction.sources)), len(direction.sources))
    donor = dict(zip(order, order[1:] + order[:1], strict=True))
    return replace(direction, sources=[direction.sources[donor[row]] for row in sorted(order)])
