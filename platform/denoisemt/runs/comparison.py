"""Two runs on the same held-out text, from the translations that each has stored."""

import logging
import math
from pathlib import Path

from denoisemt.corpus.heldout import read_directions
from denoisemt.corpus.settings import Split
from denoisemt.errors import InputError
from denoisemt.evaluation.metrics import normalised_bleu
from denoisemt.evaluation.results import DirectionScores
from denoisemt.evaluation.significance import Difference, Output, paired_bootstrap
from denoisemt.job import load_job
from denoisemt.settings.document import Overrides
from denoisemt.training.scoring import current_results
from denoisemt.translation.model import find_model

log = logging.getLogger(__name__)


def compare_runs(first: Path, second: Path, split: str, overrides: Overrides) -> list[Difference]:
    if split not in ("valid", "test"):
        raise InputError(f"the set must be valid or test, not {split!r}")
    ours, theirs = (
        read_outputs(find_model(run).parent, "test" if split == "test" else "valid", overrides)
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
    run: Path, split: Split, overrides: Overrides = ()
) -> dict[str, tuple[DirectionScores, Output]]:
    """By direction. The references are read from the run's data."""
    folder = run / "eval" / split
    if not (results := current_results(folder)):
        raise InputError(
            f"{run} holds no {split} scores of its model; "
            f"in a run folder, `denoisemt evaluate RUN --set {split}` makes them"
        )
    job = load_job(run / "config.yaml", overrides)
    references = {
        each.name: each.references for each in read_directions(job.data, split, job.cache)
    }
    outputs = {}
    for scores in results.scores:
        path, wanted = folder / f"{scores.direction}.txt", references.get(scores.direction, [])
        lines = path.read_bytes().decode(errors="replace").split("\n")[:-1]
        if len(lines) != len(wanted) or not math.isclose(
            normalised_bleu(lines, wanted), scores.bleu
        ):
            raise InputError(f"{path} or its references have changed since it was scored")
        outputs[scores.direction] = scores, Output(lines, wanted, "refs:raw" in scores.signature)
    return outputs
