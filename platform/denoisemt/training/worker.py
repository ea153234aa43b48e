"""All that one worker does in a run, whoever started it."""

import hashlib
from dataclasses import replace

import torch
from torch import nn

from denoisemt.base.errors import TrainingError
from denoisemt.base.run_folder import RunFolder
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers
from denoisemt.training.scoring import current_results, score_model
from denoisemt.training.settings import CheckpointListener, EarlyStopping, Plan
from denoisemt.translation.model_folder import TrainedModel, weights_digest


def train_and_test(
    plan: Plan,
    peers: Peers,
    early_stopping: EarlyStopping | None = None,
    listener: CheckpointListener | None = None,
) -> list[str]:
    """Train, then score the best model on the test sets. Returns each rank's final digest."""
    trainer = Trainer(plan, peers, listener)
    trainer.run(early_stopping)
    # Gathering also waits until the first worker has written the model.
    digests = peers.gather(state_digest(trainer.method))
    if len(set(digests)) > 1:
        raise TrainingError("the workers ended with different weights")
    if not trainer.finished:
        return digests
    if trainer.progress.best_step is None:
        raise TrainingError(
            "no model was kept: at every validation it copied its input (see valid/copy_rate, "
            "and train.max_copy_rate); check that the two texts differ in language"
        )
    directions = trainer.corpus.directions("test")
    del trainer
    folder = RunFolder(plan.folder).model
    best, weights = TrainedModel.load(folder, peers.device), weights_digest(folder)
    scorings = [(best, directions, RunFolder(plan.folder).evaluation())]
    for subset in plan.subsets:
        first = [direction.first(subset.lines) for direction in directions]
        scorings.append((replace(best, decode=subset.decode), first, subset.folder(plan.folder)))
    for model, lines, output in scorings:
        if not peers.gather(bool(current_results(output)))[0]:
            score_model(model, weights, lines, peers, output)
    return digests


def state_digest(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
