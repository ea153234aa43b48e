"""Training a pair that no corpus joins."""

from collections import Counter

import pytest

import denoisemt
from bare import first_batch, pair_job, small_job, trainer_for
from denoisemt import InputError
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD
from denoisemt.evaluation.tables import scores_markdown
from denoisemt.runs.job import load_job
from denoisemt.training.recipes.supervised import unseen_routes
from denoisemt.training.worker import state_digest


def test_a_route_joins_only_languages_that_have_no_corpus():
    both_ways = [("de", "en"), ("en", "de"), ("en", "fr"), ("fr", "en")]
    assert unseen_routes(both_ways) == [("de", "en", "fr"), ("fr", "en", "de")]
    assert unseen_routes([*both_ways, ("de", "fr"), ("fr", "de")]) == []
    assert unseen_routes([*both_ways, ("de", "fr")]) == [("fr", "en", "de")]
    assert unseen_routes([("de", "en"), ("en", "fr")]) == []  # Nothing could write the German.


def test_a_job_with_no_unseen_pair_is_refused(tmp_path):
    with pytest.raises(InputError, match="each paired with a third"):
        load_job(pair_job(tmp_path, b"a\n", b"b\n"), {"method.zero_resource": 0.5})


def test_made_examples_have_a_real_target_and_the_models_own_source(root):
    overrides = {"method.zero_resource": 0.5, "method.zero_resource_denoising": 0.2}
    job = small_job(root, "made", "zero-resource", overrides | {"train.batch_size": 4000})
    trainer = trainer_for(job)
    batch, method, asked = first_batch(trainer), trainer.method, []
    name = trainer.corpus.vocabulary.languages.__getitem__

    def translate(part, _):
        asked.extend((name(a), name(b)) for a, b in part.languages.tolist())
        return part.source.flip(1)

    method.model.translate = translate
    parts = [method.tasks[each](batch, method.model) for each in ("denoising", "back_translation")]
    assert set(parts[0].draws.keys.tolist()).isdisjoint(parts[1].draws.keys.tolist())
    made = Batch.concatenate(parts)
    assert set(asked) == {("en", "de"), ("en", "fr")}
    ways = [(name(a), name(b)) for a, b in made.languages.tolist()]
    assert set(ways) == {("de", "fr"), ("fr", "de"), ("de", "de"), ("fr", "fr")}
    english = sum(name(index) == "en" for index in batch.languages[:, 0].tolist())
    assert len(asked) / english == pytest.approx(0.4, abs=0.05)
    assert (len(ways) - len(asked)) / english == pytest.approx(0.1, abs=0.03)

    pairs = set(zip(*(map(tuple, x.tolist()) for x in (batch.source, batch.target)), strict=True))
    for (a, b), source, target in zip(
        ways, made.source.tolist(), made.target.tolist(), strict=True
    ):
        if a == b:
            assert set(Counter(source) - Counter(target)) <= {PAD}
        else:
            assert (tuple(source[: batch.source.shape[1]][::-1]), tuple(target)) in pairs


def test_the_unseen_pairs_own_text_changes_no_weight(root):
    digests = []
    for name, files in (("with", ["valid.de", "valid.fr"]), ("without", None)):
        overrides = {"train.steps": 10, "data.parallel.2.valid": files}
        trainer = trainer_for(small_job(root, f"unseen-{name}", "zero-resource", overrides))
        trainer.run()
        digests.append(state_digest(trainer.method))
    assert digests[0] == digests[1]


@pytest.mark.slow
def test_it_beats_pure_zero_shot_and_is_labelled(root, trained):
    overrides = {"train.steps": 400, "method.zero_resource_start": 0.5, "method.noise": "mask"}
    job = small_job(root, "zero-resource", "zero-resource", overrides)
    trainer_for(job).run()
    rows, pure = (denoisemt.evaluate(run) for run in (job.folder, trained["aligned"]))
    assert [row.zero_resource for row in rows] == [False] * 4 + [True] * 2
    assert "fr-de (zero-resource)" in scores_markdown(rows)
    for ours, theirs in zip(rows[4:], pure[4:], strict=True):
        assert ours.bleu > 1.3 * theirs.bleu
        assert ours.on_target > 0.95
