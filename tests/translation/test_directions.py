"""A model is not asked to write a language that it has only read."""

from dataclasses import replace

import pytest
from mlflow.exceptions import MlflowException

import denoisemt
from bare import pair_job, trainer_for
from denoisemt import InputError
from denoisemt.runs.job import load_job
from denoisemt.tracking.pyfunc import _load_pyfunc
from denoisemt.translation.model_folder import ModelFolder
from tiny import STORED, TINY


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """It has learned de-en in one direction, and fr-en in both."""
    tree = pair_job(tmp_path_factory.mktemp("one-way"), b"ein Satz\nzwei\n", b"a line\ntwo\n")
    (entry,) = tree["data"]["parallel"]
    tree["data"]["parallel"] = [entry | {"one_way": True}, entry | {"languages": ["fr", "en"]}]
    job = load_job(tree, TINY | {"train.steps": 1})
    trainer_for(job).run()
    return job.folder


@pytest.mark.parametrize("route", [("en", "de", None), ("fr", "German", "en"), ("fr", "en", "de")])
def test_such_a_target_or_pivot_is_refused(run, route):
    translator, (source, target, via) = denoisemt.load(run), route
    for method, text in [("translate", ["a"]), ("nbest", ["a"]), ("steps", "a")]:
        with pytest.raises(InputError, match=r"never trained to write de.*it writes en, fr"):
            getattr(translator, method)(text, source, target, via=via)


def test_an_unseen_direction_into_a_learned_language_is_not(run):
    assert denoisemt.load(run).translate(["ein Satz"], "de", "fr")[0]


def test_a_pivot_leaves_a_block_of_code_alone(run):
    lines = ["```", "ein Satz", "```"]
    assert denoisemt.load(run).translate(lines, "de", "fr", via="en") == lines


def test_a_server_answers_that_the_request_is_bad(run):
    with pytest.raises(MlflowException, match="never trained to write de") as refused:
        _load_pyfunc(str(run)).predict(["a line"], {"source": "en", "target": "de"})
    assert refused.value.get_http_status_code() == 400


def test_pairs_are_scored_in_the_learned_direction_whichever_is_named(run):
    score = denoisemt.load(run).score_pairs
    assert score(["a line"], ["zwei"], "en", "de") == score(["zwei"], ["a line"], "de", "en")


def test_a_fine_tuned_model_still_writes_what_its_unsupervised_parent_wrote():
    parent = ModelFolder.find(STORED / "unsupervised").config()
    entry = {"languages": ["de", "en"], "train": "text.tsv", "one_way": True}
    earlier = parent.trained_pairs(one_way=False)
    child = replace(parent, data={"parallel": [entry]}, earlier_pairs=earlier)
    assert child.directions == {("de", "en"), ("en", "de")}
