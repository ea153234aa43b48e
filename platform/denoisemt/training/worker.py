"""Everything that one worker does in a run, whether or not Ray started it."""

import hashlib
from dataclasses import replace

import torch
from torch import nn

from denoisemt.base.errors import TrainingError
from denoisemt.base.run_folder import RunFolder
from denoisemt.data.heldout import scored
from denoisemt.evaluation.scoring import Scorer, current_results
from denoisemt.training.hooks import Hooks
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers
from denoisemt.training.settings import EarlyStopping, Plan
from denoisemt.translation.model_folder import ModelFolder
from denoisemt.translation.precision import at_precision


def train_and_test(
    plan: Plan,
    peers: Peers,
    early_stopping: EarlyStopping | None = None,
    hooks: Hooks | None = None,
) -> list[str]:
    """Train, then score the best model on the test sets. Return each rank's weights' digest."""
    trainer = Trainer(plan, peers, hooks)
    trainer.run(early_stopping)
    # Gathering also waits until rank zero has written the model.
    digests = peers.gather(state_digest(trainer.method))
    if len(set(digests)) > 1:
        raise TrainingError("the workers ended with different weights")
    if trainer.stopped or not trainer.finished:
        return digests
    if trainer.progress.best_step is None:
        raise TrainingError(
            "no model was kept: at every validation it copied its input (see valid/copy_rate, "
            "and train.max_copy_rate); check that the two texts differ in language"
        )
    directions = scored(trainer.corpus.directions("test"), plan.data, "test")
    del trainer  # Free the optimisers' memory before loading the best model.
    run = RunFolder(plan.folder)
    stored = ModelFolder(run.model)
    best, weights = at_precision(stored.load(peers.device), "float32"), stored.weights_digest()
    tests = [(best, directions, run.evaluation())]
    for subset in plan.subsets:
        first = [direction.first(subset.lines) for direction in directions]
        tests.append((replace(best, decode=subset.decode), first, subset.folder(plan.folder)))
    for trained, lines, output in tests:
        if not peers.gather(bool(current_results(output)))[0]:
            scorer = Scorer(trained, peers.distribute)
            scorer.test(lines, weights, output if peers.is_rank_zero else None)
    return digests


def state_digest(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
