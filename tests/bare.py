"""Small jobs, and the loop without Ray."""

import json

import torch
from tokenizers import Tokenizer, models

from denoisemt.data.batch import Batch
from denoisemt.data.preparation import prepare_corpus
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.runs.job import load_job
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers

SMALL = {
    "method.width": 32,
    "method.layers": 1,
    "train.batch_size": 32,
    "train.learning_rate": 0.01,
    "train.warmup_steps": 20,
    "train.validation_lines": 16,
    "train.validate_every": 1000,
    "decode.steps": 4,
}

GERMAN_AND_ENGLISH = {
    "method.name": "unsupervised",
    "data.monolingual.1": {"language": "de", "train": "habits.train.de", "shard": "2/2"},
    "data.parallel": [
        {
            "languages": ["de", "en"],
            "valid": ["habits.valid.de", "habits.valid.en"],
            "test": ["habits.test.de", "habits.test.en"],
        }
    ],
}

PAPER = {
    "tokenizer.kind": "wordpiece",
    "method.noise": "uniform",
    "method.schedule": "cosine",
    "method.timesteps": 8,
    "method.time_sampling": "importance",
    "method.objective": "bound",
    "method.length": "fixed",
    "method.max_length": 24,
    "method.positions": "axial",
    "method.time_embedding": "both",
    "method.tie_embeddings": False,
    "train.batch_by_length": False,
    "train.optimizer": "adamw",
    "decode.sampler": "posterior",
    "method.own_vocabulary": False,
    "method.decoder_tag": False,
    "method.convolution": False,
}

# Every test that takes `recipe` is a contract: a new method or recipe is one more entry here.
RECIPES = {
    "spans": {"method.noise": "deletion", "method.encoder_tags": False, "method.denoising": 0.2},
    "aligned": {"method.noise": "mask", "method.softmax_sample": 128},
    "reparameterised": {"method.noise": "mask", "method.length": "predicted", "data.balance": True},
    "paper": PAPER,
    "autoregressive": {"method.name": "autoregressive"},
    "unsupervised": GERMAN_AND_ENGLISH
    | {"method.first_translator": "search", "method.criterion": "fluent_round_trip"},
    "adversarial": GERMAN_AND_ENGLISH
    | {
        "method.model": "recurrent",
        "tokenizer.kind": "wordpiece",
        "method.layers": 2,
        "method.residual": False,
        "method.decoders": "per_language",
        "method.sample_lexicon": False,
        "method.noisy_back_translation": True,
        "method.lambda_auto": 1.0,
        "method.lambda_adv": 1.0,
        "method.discriminator_width": 16,
        "method.back_translator": "frozen",
    },
}

# These take part in the contracts of a step, which need no trained model.
VARIANTS = RECIPES | {
    "learned": PAPER | {"method.noise": "learned"},
    "plain": {
        "method.name": "autoregressive",
        "method.copy_source": True,
        "train.batch_tokens": 60,
        "train.averaging": 0.5,
        "train.share_spelling": True,
    },
    "semi-supervised": {"method.noise": "mask", "method.monolingual_start": 0.2},
    "zero-resource": {
        "method.noise": "mask",
        "method.zero_resource": 0.7,
        "method.zero_resource_denoising": 0.3,
        "method.zero_resource_start": 0.2,
    },
}


def small_job(root, name, recipe="aligned", overrides=None):
    place = {"run.root": root, "run.name": name}
    settings = SMALL | VARIANTS[recipe] | place | (overrides or {})
    if "method.name" in settings:
        del settings["decode.steps"]
    return load_job("demo-unsupervised" if is_unsupervised(recipe) else "demo", settings)


def is_unsupervised(recipe):
    return VARIANTS[recipe].get("method.name") == "unsupervised"


def prepared(job, overrides=()):
    job = load_job(job, overrides)
    return prepare_corpus(job.data, job.tokenizer, job.cache)


def pairs_of(corpus, index=0):
    sides = corpus.training[index]
    return [
        tuple(corpus.vocabulary.decode(side.sentence(row)) for side in sides)
        for row in range(len(sides[0]))
    ]


def plan_for(job):
    job.folder.mkdir(parents=True, exist_ok=True)
    return job.plan(job.prepare().folder)


def trainer_for(job, device="cpu"):
    return Trainer(plan_for(job), Peers(torch.device(device)))


def first_batch(trainer):
    return Batch.collate([trainer.epoch.example(each) for each in trainer.epoch.batch(0)], "cpu")


def small_vocabulary(pieces):
    """Return a vocabulary of these pieces, in order. Its languages are those that have a tag."""
    ids = {piece: index for index, piece in enumerate(pieces.split())}
    languages = [piece[1:-1] for piece in ids if piece.startswith("<")]
    return Vocabulary(Tokenizer(models.WordPiece(ids)), languages)


def records(folder, key):
    lines = (folder / "metrics.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if key in record]


def pair_job(folder, source, target, **more):
    """A job on two files that hold these bytes. `more` gives other splits in the same way."""
    folder.mkdir(parents=True, exist_ok=True)
    entry = {"languages": ["de", "en"]}
    for split, sides in {"train": (source, target), **more}.items():
        entry[split] = [f"{split}.de", f"{split}.en"]
        for name, content in zip(entry[split], sides, strict=True):
            (folder / name).write_bytes(content)
    return {
        "run": {"root": str(folder / "runs")},
        "data": {"root": str(folder), "parallel": [entry]},
        "method": {"name": "diffusion"},
    }


def monolingual_job(folder, german, english, **more):
    """A job on two texts. `more` gives other files of each, as bytes or None."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = [{"language": "de"}, {"language": "en"}]
    for role, sides in {"train": (german, english), **more}.items():
        for entry, content in zip(entries, sides, strict=True):
            if content is not None:
                entry[role] = f"{role}.{entry['language']}"
                (folder / entry[role]).write_bytes(content)
    return {
        "run": {"root": str(folder / "runs")},
        "data": {"root": str(folder), "monolingual": entries},
        "tokenizer": {"kind": "wordpiece"},
        "method": {"name": "unsupervised", "model": "recurrent", "width": 16},
    }
