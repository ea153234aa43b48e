"""Comparing two runs on the same held-out text, using their stored translations."""

import logging
import math

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.document import Overrides
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation.metrics import chrf
from denoisemt.evaluation.scoring import current_results, read_output
from denoisemt.evaluation.significance import Output
from denoisemt.runs.evaluation import held_out_directions, known_split
from denoisemt.runs.job import stored_section
from denoisemt.translation.model_folder import ModelFolder

log = logging.getLogger(__name__)


def paired_outputs(
    first: Location, second: Location, split: str, overrides: Overrides
) -> dict[str, list[Output]]:
    """Return the two runs' translations in each direction that they share."""
    for each in (first, second):
        if each.is_file():
            advice = "to compare files of translations, give --reference"
            raise InputError(f"{each} is not a run; {advice}")
    ours, theirs = (
        read_outputs(ModelFolder.find(run).path.parent, split, overrides) for run in (first, second)
    )
    if not (pairs := {way: [ours[way], theirs[way]] for way in ours if way in theirs}):
        raise InputError(f"{first} and {second} were scored in no common direction")
    for direction, (baseline, other) in pairs.items():
        if baseline.references != other.references:
            raise InputError(f"{first} and {second} have different {direction} references")
    if baseline.raw != other.raw:
        log.warning("Only one of the two writes case and accents, so only `bleu` compares them")
    elif baseline.tokenize != other.tokenize:
        log.warning("Only one of the two was scored as tokenized, so only `bleu` compares them")
    return pairs


def read_outputs(run: Location, split: str, overrides: Overrides = ()) -> dict[str, Output]:
    """Return a run's translations by direction, with the sources and references from its data."""
    folder, advice = RunFolder(run), f"`denoisemt evaluate RUN --set {split}`"
    place = folder.evaluation(known_split(split))
    if not (results := current_results(place)):
        raise InputError(f"{run} holds no {split} scores of its model; {advice} makes them")
    data = stored_section(folder.config, "data", overrides)
    directions = {each.name: each for each in held_out_directions(folder, data, known_split(split))}
    outputs = {}
    for scores in results.scores:
        way = directions.get(scores.direction)
        if not (
            way
            and len((output := read_output(place, scores, way)).hypotheses) == len(way.sources)
            and math.isclose(chrf(output.hypotheses, output.standard_references), scores.chrf)
        ):
            raise InputError(
                f"{place / scores.direction}.txt or its references have changed since it was "
                f"scored; {advice} scores it again"
            )
        outputs[way.name] = output
    return outputs
