"""Comparing two runs on the same held-out text, using their stored translations."""

import logging
import math
from dataclasses import replace

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.document import Overrides
from denoisemt.base.storage.locations import Location
from denoisemt.data.settings import Split
from denoisemt.evaluation.results import DirectionScores
from denoisemt.evaluation.scoring import current_results, direction_bleu, translations_file
from denoisemt.evaluation.significance import Difference, Output, paired_bootstrap
from denoisemt.runs.evaluation import held_out_directions, known_split
from denoisemt.runs.job import load_job
from denoisemt.translation.model_folder import ModelFolder

log = logging.getLogger(__name__)


def compare_runs(
    first: Location, second: Location, split: str, overrides: Overrides
) -> list[Difference]:
    for each in (first, second):
        if each.is_file():
            advice = "to compare files of translations, give --reference"
            raise InputError(f"{each} is not a run; {advice}")
    ours, theirs = (
        read_outputs(ModelFolder.find(run).path.parent, known_split(split), overrides)
        for run in (first, second)
    )
    if not (shared := [direction for direction in ours if direction in theirs]):
        raise InputError(f"{first} and {second} were scored in no common direction")
    rows = []
    for direction in shared:
        (before, baseline), (after, other) = ours[direction], theirs[direction]
        (p_values,) = paired_bootstrap(baseline, [other])
        if not p_values:
            raise InputError(f"{first} and {second} have different {direction} references")
        for metric, p in p_values.items():
            a, b = getattr(before, metric), getattr(after, metric)
            rows.append(Difference.of(direction, metric, a, b, p))
    if baseline.raw != other.raw:
        log.warning("Only one of the two writes case and accents, so only `bleu` compares them")
    elif baseline.tokenize != other.tokenize:
        log.warning("Only one of the two was scored as tokenized, so only `bleu` compares them")
    return rows


def read_outputs(
    run: Location, split: Split, overrides: Overrides = ()
) -> dict[str, tuple[DirectionScores, Output]]:
    """Return a run's scores and translations by direction, with references from its data."""
    folder = RunFolder(run).evaluation(split)
    if not (results := current_results(folder)):
        raise InputError(
            f"{run} holds no {split} scores of its model; "
            f"in a run folder, `denoisemt evaluate RUN --set {split}` makes them"
        )
    data = load_job(RunFolder(run).config, overrides).data
    directions = {each.name: each for each in held_out_directions(RunFolder(run), data, split)}
    outputs = {}
    for scores in results.scores:
        path, way = translations_file(folder, scores.direction), directions.get(scores.direction)
        lines = path.read_bytes().decode(errors="replace").split("\n")[:-1]
        changed = InputError(
            f"{path} or its references have changed since it was scored; "
            f"`denoisemt evaluate RUN --set {split}` scores it again"
        )
        if not way or len(lines) != len(way.references):
            raise changed
        raw = "refs:raw" in scores.signature
        tokenize = "none" if "|tok:none|" in scores.signature else None
        output = Output(lines, way.all_references, raw, way.target, tokenize)
        if not math.isclose(direction_bleu(lines, way), scores.bleu):
            # Earlier releases had another `bleu` for some scripts, but the same chrF.
            stored, scores = scores, replace(scores, **output.scores())
            if not math.isclose(scores.chrf, stored.chrf):
                raise changed
        outputs[scores.direction] = scores, output
    return outputs
