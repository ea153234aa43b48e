"""Learning from a teacher's translations."""

import shutil

import pytest
import torch
from torch import distributed, multiprocessing

import denoisemt
from bare import first_batch, pair_job, pairs_of, plan_for, records, small_job, trainer_for
from denoisemt import InputError
from denoisemt.runs.job import load_job
from denoisemt.runs.record import open_record, save_config
from denoisemt.training import teacher
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers


@pytest.fixture
def student(root, trained, tmp_path):
    """The student has its own vocabulary, and a copy of the teacher."""
    files = (root / f".cache/demo/train.de-en.{each}" for each in ("de", "en"))
    job = pair_job(tmp_path, *(b"".join(x.read_bytes().splitlines(True)[:300]) for x in files))
    model = shutil.copytree(trained["autoregressive"] / "model", tmp_path / "teacher")
    settings = {"train.teacher": model, "method.width": 16, "train.steps": 1, "data.hold_out": 0}
    return lambda more=None: load_job(job, settings | (more or {}))


def test_targets_are_the_teachers_translations_unless_the_student_cannot_write_them(student):
    job = student({"train.batch_size": 600})
    trainer = trainer_for(job)
    batch, model = first_batch(trainer), trainer.method.model
    pairs = trainer.method.tasks["distillation"](batch, model)
    assert torch.equal(pairs.source, batch.source)
    vocabulary, translator, changed = model.vocabulary, denoisemt.load(job.train.teacher), 0
    for index, languages in enumerate((("de", "en"), ("en", "de"))):
        rows = batch.languages[:, 0] == index
        sources, own, taught = (
            [*map(vocabulary.decode, each[rows].tolist())]
            for each in (batch.source, batch.target, pairs.target)
        )
        answers = translator.translate(sources, *languages)
        known = [model.token_counts[1 - index, x].all() for x in vocabulary.encode(answers)]
        assert taught == [a if ok else b for a, b, ok in zip(answers, own, known, strict=True)]
        changed += sum(map(str.__ne__, taught, own))
    assert changed > 100


def test_only_missing_parts_are_translated_and_another_teacher_is_another_cache(
    student, trained, monkeypatch
):
    monkeypatch.setattr(teacher, "PART", 100)
    job = student({"data.parallel.0.one_way": True})
    trainer = trainer_for(job)
    cache = trainer.plan.teacher.cache
    parts = sorted(cache.iterdir())
    assert len(parts) == -(-len(pairs_of(trainer.corpus)) // 100) == 3
    content = parts[1].read_bytes()
    parts[1].unlink()
    other = student({"data.parallel.0.one_way": True, "run.name": "other", "run.seed": 2})
    trainer_for(other)
    assert [each["progress/teacher"] for each in records(other.folder, "progress/teacher")] == [
        2 / 3
    ]
    assert parts[1].read_bytes() == content
    assert plan_for(student({"train.teacher": trained["spans"]})).teacher.cache != cache


def _rank(rank, plan, store):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    Trainer(plan, Peers.join(torch.device("cpu"))).step()
    distributed.destroy_process_group()


@pytest.mark.slow
def test_two_workers_share_the_work_and_store_the_same(student, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    plan = plan_for(student())
    multiprocessing.spawn(_rank, (plan, tmp_path / "store"), nprocs=2)
    shared = {each.name: each.read_bytes() for each in plan.teacher.cache.iterdir()}
    shutil.rmtree(plan.teacher.cache)
    Trainer(plan, Peers(torch.device("cpu")))
    assert len(shared) == 2
    assert shared == {each.name: each.read_bytes() for each in plan.teacher.cache.iterdir()}


def test_a_run_resumes_with_its_teacher_moved_but_not_with_another(student, trained):
    job = student()
    fingerprints = job.prepare().fingerprints
    open_record(job, fingerprints).save(job.folder)
    save_config(job)
    trainer_for(job).run()
    assert open_record(student({"train.teacher": trained["autoregressive"]}), fingerprints)
    with pytest.raises(InputError, match=r"the model of train\.teacher has changed"):
        open_record(student({"train.teacher": trained["spans"]}), fingerprints)


def test_a_teacher_that_does_not_fit_is_refused(student, trained, root):
    for overrides, message in (
        ({"train.teacher": "nowhere"}, "nowhere is neither a run folder"),
        ({"train.teacher": trained["paper"]}, "writes without case or accents"),
        ({"data.parallel.0.languages": ["de", "fr"]}, "was not trained on de-fr"),
        ({"data.parallel.0.languages": ["it", "en"]}, "knows no language 'it'"),
    ):
        with pytest.raises(InputError, match=rf"train\.teacher: .*{message}"):
            student(overrides).prepare()
    with pytest.raises(InputError, match="is for diffusion and autoregressive"):
        small_job(root, "taught", "unsupervised", {"train.teacher": trained["spans"]})
