import pytest

from denoisemt import InputError
from denoisemt.base.settings.document import Document
from denoisemt.base.settings.validation import validate
from denoisemt.runs.job import load_job
from denoisemt.sweeps.settings import SweepSettings


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("train.learnig_rate", r"the nearest is train\.learning_rate$"),
        ("train.warmup", r"the nearest is train\.warmup_steps$"),
        ("train.Batch-Size", r"the nearest is train\.batch_size$"),
        ("data.vocab_size", r"the nearest is tokenizer\.vocab_size$"),
        ("train.epochs", r"the keys of train are .*\bsteps, "),
        ("train.lr", r"the keys of train are .*\blearning_rate, "),
        ("cluster.memory", r"the keys of cluster are .*\bworkers"),
        ("data.parallel.0.dev", r"the keys of data\.parallel\.N are languages, train, valid, "),
        ("optimiser.beta", r"the sections are run, cluster, "),
    ],
)
def test_only_a_key_that_is_really_near_is_suggested(key, hint):
    with pytest.raises(InputError, match=f"unknown key [^;]*; {hint}"):
        load_job("demo", [f"{key}=1"])


def test_a_key_inside_an_entry_that_the_user_names_is_suggested_in_that_entry():
    document = Document.of({"sweep": {"axes": {"train.steps": {"unifrom": [1, 2]}}}})
    with pytest.raises(InputError, match=r"the nearest is sweep\.axes\.train\.steps\.uniform$"):
        validate(document, "sweep", {"sweep": SweepSettings})
