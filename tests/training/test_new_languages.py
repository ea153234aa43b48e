"""Fine-tuning a model on a language that it does not know."""

import pytest
import torch

import denoisemt
from bare import is_unsupervised, monolingual_job, pair_job, trainer_for
from denoisemt.data.tokenizers.growth import grow
from denoisemt.runs.job import load_job
from denoisemt.translation.decoding import translate_lines
from denoisemt.translation.model_folder import ModelFolder

# The new language is German with other vowels, one of which no old language has.
DIALECT = str.maketrans("aei", "eøa")


def dialect_job(folder, root, trained, recipe, overrides=None):
    name = "habits.train.{}" if is_unsupervised(recipe) else "train.de-en.{}"
    files = (root / ".cache/demo" / name.format(each) for each in ("de", "en"))
    german, english = ("".join(x.read_text().splitlines(True)[:400]) for x in files)
    make = monolingual_job if is_unsupervised(recipe) else pair_job
    job = make(folder, german.translate(DIALECT).encode(), english.encode())
    del job["method"]
    key = "monolingual.0.language" if is_unsupervised(recipe) else "parallel.0.languages.0"
    settings = {f"data.{key}": "da", "train.init_from": trained[recipe], "train.warmup_steps": 0}
    return load_job(job, settings | {"train.batch_size": 32} | (overrides or {}))


def test_at_step_0_the_old_directions_are_as_before(tmp_path, root, trained, recipe, german):
    trainer = trainer_for(dialect_job(tmp_path, root, trained, recipe))
    parent, vocabulary = ModelFolder.find(trained[recipe]).load("cpu"), trainer.corpus.vocabulary
    assert vocabulary.languages == (*parent.vocabulary.languages, "da")
    assert vocabulary.of_language("de").encode(german) == parent.vocabulary.encode(german)
    if recipe != "paper":  # Its noise and its output cover the whole vocabulary, which has grown.
        trainer.method.eval()
        ours, theirs = (
            translate_lines(x, german[:50], "de", "en") for x in (trainer.trained, parent)
        )
        assert sum(map(str.__eq__, ours, theirs)) >= 49
        trainer.method.train()
    if is_unsupervised(recipe):
        assert trainer.method.tasks["cd"].steps == 0
    trainer.step()
    assert all(each.isfinite().all() for each in trainer.method.parameters())


def test_it_learns_the_new_language_and_stands_alone(tmp_path, root, trained, german):
    job = dialect_job(tmp_path, root, trained, "autoregressive", {"train.steps": 80})
    trainer_for(job).run()
    english = (root / ".cache/demo/test.en").read_text().splitlines()
    lines = [each.translate(DIALECT) for each in german]
    translator = denoisemt.load(job.folder / "model")
    assert denoisemt.score(translator.translate(lines, "da", "en"), english).sacrebleu > 15
    assert "ø" in "".join(translator.translate(english, "en", "da"))


@pytest.mark.parametrize("recipe", ["autoregressive", "paper"])
def test_a_vocabulary_grows_twice_and_each_language_keeps_its_tokens(trained, recipe, german):
    first = ModelFolder.find(trained[recipe]).vocabulary()
    danish, greek = (
        [x.translate(str.maketrans("aei", v)) for x in german] for v in ("eøa", "αεια"[:3])
    )
    second = grow(first, lambda: danish, ["da", "sv"])
    third = grow(second, lambda: greek, ["el"])
    assert first.size < second.size <= 1.5 * first.size + 2
    assert first.tokenizer.get_vocab().items() <= third.tokenizer.get_vocab().items()
    for language, earlier in (("de", first), ("da", second), ("sv", second), ("el", third)):
        for lines in (german, danish, greek):
            assert third.of_language(language).encode(lines) == earlier.encode(lines)
    before, after = (each.encode(danish) for each in (first, second))
    assert not torch.isin(
        torch.tensor([t for x in after for t in x]), torch.tensor(second.unknown)
    ).any()
    if first.lossless:
        assert [*map(second.decode, after)] == danish
        assert sum(map(len, after)) < 0.5 * sum(map(len, before))
