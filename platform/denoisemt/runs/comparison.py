"""Two runs on the same held-out text, from the translations that each has stored."""

import logging
import math

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.document import Overrides
from denoisemt.base.storage.locations import Location
from denoisemt.data.settings import Split
from denoisemt.evaluation.results import DirectionScores
from denoisemt.evaluation.significance import Difference, Output, paired_bootstrap
from denoisemt.runs.held_out import known_split, scoring_directions
from denoisemt.runs.job import load_job
from denoisemt.training.scoring import current_results
from denoisemt.training.validation import direction_bleu
from denoisemt.translation.model_folder import find_model

log = logging.getLogger(__name__)


def compare_runs(
    first: Location, second: Location, split: str, overrides: Overrides
) -> list[Difference]:
    ours, theirs = (
        read_outputs(find_model(run).parent, known_split(split), overrides)
        for run in (first, second)
    )
    if not (shared := [direction for direction in ours if direction in theirs]):
        raise InputError(f"{first} and {second} were scored in no common direction")
    rows = []
    for direction in shared:
        (before, baseline), (after, other) = ours[direction], theirs[direction]
        (chances,) = paired_bootstrap(baseline, [other])
        if not chances:
            raise InputError(f"{first} and {second} have different {direction} references")
        for metric, p in chances.items():
            a, b = getattr(before, metric), getattr(after, metric)
            rows.append(Difference.of(direction, metric, a, b, p))
    if baseline.raw != other.raw:
        log.warning("Only one of the two writes case and accents, so only `bleu` compares them")
    return rows


def read_outputs(
    run: Location, split: Split, overrides: Overrides = ()
) -> dict[str, tuple[DirectionScores, Output]]:
    """By direction. The references are read from the run's data."""
    folder = RunFolder(run).evaluation(split)
    if not (results := current_results(folder)):
        raise InputError(
            f"{run} holds no {split} scores of its model; "
            f"in a run folder, `denoisemt evaluate RUN --set {split}` makes them"
        )
    job = load_job(RunFolder(run).config, overrides)
    directions = {each.name: each for each in scoring_directions(run, job.data, split, job.cache)}
    outputs = {}
    for scores in results.scores:
        path, way = folder / f"{scores.direction}.txt", directions.get(scores.direction)
        lines = path.read_bytes().decode(errors="replace").split("\n")[:-1]
        if not (
            way
            and len(lines) == len(way.references)
            and math.isclose(direction_bleu(lines, way), scores.bleu)
        ):
            raise InputError(f"{path} or its references have changed since it was scored")
        raw = "refs:raw" in scores.signature
        outputs[scores.direction] = scores, Output(lines, way.all_references, raw, way.target)
    return outputs
