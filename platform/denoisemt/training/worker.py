"""All that one worker does in a run, whoever started it."""

import hashlib

import torch
from torch import nn

from denoisemt.errors import TrainingError
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers
from denoisemt.training.scoring import score_model
from denoisemt.training.settings import Plan
from denoisemt.translation.model import Model, weights_digest


def train_and_test(plan: Plan, peers: Peers) -> list[str]:
    """Train, then score the best model on the test sets. Returns each rank's final digest."""
    trainer = Trainer(plan, peers)
    trainer.run()
    # Gathering also waits until the first worker has written the model.
    digests = peers.gather(state_digest(trainer.method))
    if len(set(digests)) > 1:
        raise TrainingError("the workers ended with different weights")
    if trainer.progress.best_step is None:
        raise TrainingError(
            "no model was kept: at every validation it copied its input (see valid/copy_rate, "
            "and train.max_copy_rate); check that the two texts differ in language"
        )
    directions = trainer.corpus.directions("test")
    del trainer
    folder = plan.folder / "model"
    best = Model.load(folder, peers.device)
    score_model(best, weights_digest(folder), directions, peers, plan.folder / "eval" / "test")
    return digests


def state_digest(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
