import json
import re
import shutil
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
import torch

import denoisemt
from denoisemt import InputError
from denoisemt.data.heldout import read_directions
from denoisemt.evaluation.language import LanguageIdentifier
from denoisemt.runs.job import load_job
from denoisemt.translation.model_folder import ModelFolder
from denoisemt.translation.precision import at_precision

STOCHASTIC = {"decode.temperature": 1.0}


def test_line_i_answers_line_i_at_any_batch_size(trained, recipe, german):
    random = Random(0)
    lines = [random.choice(german) if i % 4 else random.choice(["", " \t"]) for i in range(160)]
    translator = denoisemt.load(trained[recipe], device="cpu")
    alone = {line: translator.translate([line], "de", "en")[0] for line in set(lines)}
    assert len(set(alone.values())) > 50
    for batch_size in (1, 3, 64):  # With 3, the lines are read in two windows.
        answers = translator.translate(lines, "de", "en", batch_size=batch_size)
        assert answers == [alone[line] for line in lines]
        assert [not answer for answer in answers] == [not line.strip() for line in lines]


def test_a_sampled_answer_depends_on_the_seed_and_not_on_its_neighbours(trained, recipe, german):
    translator = denoisemt.load(trained[recipe], STOCHASTIC, device="cpu")
    long = max(german, key=len)
    alone = [translator.translate([line], "de", "en")[0] for line in german[:20]]
    assert alone == [translator.translate([long, line], "de", "en")[1] for line in german[:20]]
    reseeded = denoisemt.load(trained[recipe], STOCHASTIC | {"run.seed": 2})
    assert alone != reseeded.translate(german[:20], "de", "en")


def test_several_lengths_are_as_independent_of_the_batch(trained, german):
    one, several = (
        denoisemt.load(trained["reparameterised"], {"decode.lengths": n}, device="cpu")
        for n in (1, 3)
    )
    answers = several.translate(german[:40], "de", "en")
    assert answers == several.translate(german[:40], "de", "en", batch_size=1)
    assert answers != one.translate(german[:40], "de", "en")


def test_a_line_of_5000_tokens_is_named_and_answered_whole(trained, recipe, german, caplog):
    long = " ".join((german * 3)[:560])
    first, second = denoisemt.load(trained[recipe]).translate([german[0], long], "de", "en")
    assert re.search(r"input: translated in pieces.*: line 2 \([56]\d\d\d tokens\)$", caplog.text)
    assert first
    assert len(second.split()) > 2500


def test_many_long_lines_are_counted_in_one_warning(caplog):
    translator = denoisemt.load(Path(__file__).parents[1] / "stored/1/autoregressive")
    translator.translate(["", "12 34 " * 99] * 40, "de", "en", batch_size=2)
    (warning,) = caplog.messages
    assert re.findall(r"line (\d+) \(\d+ tokens\)", warning) == ["2", "4", "6"]
    assert warning.endswith(" and 37 more")


def test_every_sentence_of_a_line_is_translated(trained, recipe, german):
    translator = denoisemt.load(trained[recipe])
    apart = translator.translate(german[:3], "de", "en")
    assert translator.translate([" ".join(german[:3])], "de", "en") == [" ".join(apart)]


def test_output_has_case_accents_and_ordinary_spacing(trained, root):
    english = (root / ".cache/demo/test.en").read_text().splitlines()
    answers = denoisemt.load(trained["reparameterised"]).translate(english, "en", "fr")
    assert sum(bool(re.fullmatch(r"[A-Z].*\w\.", each)) for each in answers) > 0.9 * len(answers)
    assert "é" in "".join(answers)


def test_what_training_never_saw_is_carried_over(trained, german):
    translator, line = denoisemt.load(trained["reparameterised"]), german[0]
    (plain,) = translator.translate([line], "de", "en")
    lines = [f"Dvořák {line}", f"{line[:-1]} 🙂.", f"{line[:-1]}猫.", "猫 🙂!"]
    expected = [f"Dvořák {plain}", f"{plain[:-1]} 🙂.", f"{plain[:-1]} 猫.", "猫 🙂!"]
    assert translator.translate(lines, "de", "en") == expected


def test_via_is_two_translations(trained, german):
    translator = denoisemt.load(trained["reparameterised"])
    english = translator.translate(german[:20], "de", "en")
    french = translator.translate(english, "en", "fr")
    assert translator.translate(german[:20], "de", "fr", via="EN") == french
    assert translator.steps(german[0], "de", "fr", via="en")[4::5] == [english[0], french[0]]
    with pytest.raises(InputError, match="via must be a third language, not fr"):
        translator.translate([], "de", "fr", via="fr")


@pytest.mark.parametrize("name", ["aligned", "reparameterised", "paper"])
def test_steps_lead_from_noise_to_the_answer(trained, name, german):
    translator, line = denoisemt.load(trained[name]), " ".join(german[:2])
    drafts = translator.steps(line, "de", "en")
    assert len(set(drafts)) > 3
    assert drafts[4:] == translator.translate([line], "de", "en")
    masks = [draft.count("_") for draft in drafts]
    assert masks == sorted(masks, reverse=True)
    assert (set(drafts[0].split()) == {"_"}) == (name != "paper")
    assert translator.steps(" ", "de", "en") == [""]
    with pytest.raises(InputError, match="only a diffusion model"):
        denoisemt.load(trained["autoregressive"]).steps(line, "de", "en")


def test_control_tokens_are_neither_obeyed_nor_written(trained, recipe, german):
    translator = denoisemt.load(trained[recipe], {"decode.temperature": 50})
    answers = translator.translate(["[PAD]", "<fr> [MASK]", *german[:20]], "de", "en")
    assert all(answers)
    assert not re.search(r"[\[<]", "".join(answers[2:]))


def test_the_tag_chooses_the_language(trained, recipe, root):
    english = (root / ".cache/demo/test.en").read_text().splitlines()[:50]
    translator, data = denoisemt.load(trained[recipe]), load_job("demo").data
    identifier = LanguageIdentifier(read_directions(data, "valid", root / ".cache"))
    for wanted in set(translator.languages) - {"en"}:
        answers = translator.translate(english, "EN", wanted)
        assert identifier.on_target(answers, wanted) > 0.9
        assert identifier.on_target(answers, "en") < 0.1


def test_a_copied_model_folder_stands_alone(trained, recipe, german, tmp_path):
    copy = shutil.copytree(trained[recipe] / "model", tmp_path / "mon modèle")
    assert {path.name for path in copy.iterdir()} == {
        "config.json",
        "tokenizer.json",
        "model.safetensors",
    }
    answers = [
        denoisemt.load(each).translate(german[:20], "de", "en") for each in (copy, trained[recipe])
    ]
    assert answers[0] == answers[1]


def test_a_later_format_or_a_damaged_file_is_named(trained, tmp_path):
    copy = shutil.copytree(trained["paper"] / "model", tmp_path / "model")
    (copy / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"model\.safetensors: missing or damaged"):
        denoisemt.load(copy)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        denoisemt.load(copy)


def test_mistakes_are_refused(trained, tmp_path):
    run = trained["reparameterised"]
    with pytest.raises(InputError, match="no language 'it'; it knows de, en, fr"):
        denoisemt.load(run).translate([], "de", "it")
    with pytest.raises(InputError, match="not one string"):
        denoisemt.load(run).translate("Ein Hund.", "de", "en")
    with pytest.raises(InputError, match=r"method\.width cannot be set for a trained model"):
        denoisemt.load(run, ["method.width=8"])
    with pytest.raises(InputError, match=r"the nearest is decode\.steps"):
        denoisemt.load(run, ["decode.step=8"])
    with pytest.raises(InputError, match="neither a run folder nor a model folder"):
        denoisemt.load(tmp_path)


@pytest.mark.cuda
def test_a_gpu_gives_the_cpus_answers(trained, recipe, german):
    cpu, gpu = (
        denoisemt.load(trained[recipe], device=device).translate(german, "de", "en")
        for device in ("cpu", "cuda")
    )
    assert sum(a == b for a, b in zip(cpu, gpu, strict=True)) > 0.95 * len(german)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_lower_precision_changes_a_few_words(trained, recipe, german, precision):
    exact, rounded = (
        denoisemt.load(trained[recipe], precision=each).nbest(german[:40], "de", "en")
        for each in ("float32", precision)
    )
    assert denoisemt.score(*([x.text for x in each] for each in (rounded, exact))).chrf > 50
    assert max(abs(a.score - b.score) for a, b in zip(exact, rounded, strict=True)) > 1e-4


def test_int8_replaces_every_linear_layer_through_torchs_deprecated_module():
    """`translation/precision.py` needs another way to quantise once this fails."""
    stored = ModelFolder.find(Path(__file__).parents[1] / "stored/1/autoregressive")
    model = at_precision(stored.load("cpu"), "int8").model
    assert not any(isinstance(each, torch.nn.Linear) for each in model.modules())
    assert model.network.encoder.layers[0].self_attention.query.weight().dtype == torch.qint8


def test_int8_chooses_an_engine_where_torch_has_none(monkeypatch):
    engines = SimpleNamespace(engine="none")
    monkeypatch.setattr("torch.backends.quantized", engines)
    denoisemt.load(Path(__file__).parents[1] / "stored/1/autoregressive", precision="int8")
    assert engines.engine == "qnnpack"
