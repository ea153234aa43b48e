"""What is particular to the unsupervised method. The contract tests cover the rest."""

import math
from dataclasses import replace

import pytest
import torch
from torch import nn

import denoisemt
from bare import monolingual_job, plan_for, records, small_job, trainer_for
from denoisemt import TrainingError
from denoisemt.base.randomness import Draws
from denoisemt.data.batch import Batch
from denoisemt.data.epoch import ExampleId
from denoisemt.data.vocabulary import PAD
from denoisemt.evaluation.round_trip import score_round_trip
from denoisemt.evaluation.scoring import Scorer
from denoisemt.models.layers.search import SearchSettings
from denoisemt.models.layers.softmax import linear_cross_entropy
from denoisemt.models.recurrent.lstm import RecurrentEncoder, RecurrentSettings
from denoisemt.models.recurrent.model import Recurrent
from denoisemt.models.statistical.translator import StatisticalTranslator
from denoisemt.runs.job import load_job
from denoisemt.training.iterations import iterations_frame
from denoisemt.training.lexicon.stored import Lexicon
from denoisemt.training.peers import Peers
from denoisemt.training.worker import state_digest, train_and_test
from denoisemt.translation.model_folder import ModelFolder

CPU, GREEDY = torch.device("cpu"), SearchSettings()


@pytest.fixture
def begin(root, request):
    """A new trainer with every loss, and its first batch."""

    def begin(**settings):
        overrides = {key.replace("__", "."): value for key, value in settings.items()}
        name = f"{request.node.name}-{len(list(root.iterdir()))}"
        trainer = trainer_for(small_job(root, name, "adversarial", overrides))
        members = [ExampleId(n, n // 7, 500 * n) for n in range(14)]
        examples = [trainer.epoch.example(each) for each in members]
        return trainer, Batch.collate(examples, CPU)

    return begin


def moved(method, loss):
    """The parts that a loss has a gradient for."""
    method.zero_grad()
    loss.backward()
    names = (n for n, p in method.named_parameters() if p.grad is not None and p.grad.any())
    return {name.removeprefix("model.network.").split(".")[0] for name in names}


def unpadded(tokens):
    return [[token for token in row if token != PAD] for row in tokens.tolist()]


def test_each_loss_moves_only_its_own_networks(begin):
    trainer, batch = begin()
    method = trainer.method
    assert moved(method, method(batch).terms["adv"]) == {"embeddings", "encoder"}
    assert moved(method, method.discriminator_loss(batch).total) == {"adversary"}
    everything = moved(method, method(batch).total)
    assert everything == {"embeddings", "encoder", "decoders", "output_bias"}
    owned = [{id(p) for p in updater.parameters} for updater in trainer.updaters]
    parts = method.model, method.adversary
    assert owned == [{id(p) for p in part.parameters()} for part in parts]
    assert isinstance(trainer.learners[1].optimizer, torch.optim.RMSprop)


def test_the_losses_equal_their_plain_forms(begin):
    trainer, batch = begin(
        method__label_smoothing=0, method__lambda_auto=2, method__lambda_cd=3, method__lambda_adv=5
    )
    method, model, vocabulary = trainer.method, trainer.method.model, trainer.corpus.vocabulary
    network, noise = model.network, method.tasks["auto"].noise
    lexicon = Lexicon.read(trainer.corpus.lexicon, vocabulary.languages)
    plain = dict.fromkeys(("auto", "cd", "adv", "own", "right"), 0.0)

    def encode(tokens, language, draws):
        noisy = noise(torch.tensor([tokens]), draws)
        return model.encode(Batch(draws, torch.tensor([[language, language]]), noisy, noisy))

    def negative_log_likelihood(source, tokens, language):
        """Decode one token at a time, as in translating."""
        span, decoder = network.embeddings.spans[language], network.decoder(language)
        own, table = network.embeddings.tokens[span].tolist(), network.embeddings.weight[span]
        fed, state, total = vocabulary.tags[language], decoder.initial_state(source.states), 0.0
        for position, token in enumerate([*tokens, PAD]):
            embedded = table[own.index(fed)][None, None] * table.shape[1] ** 0.5
            output, state = decoder(embedded, *source, state, position)
            logits = table @ output[0, 0] + network.output_bias[span]
            total, fed = total - logits.log_softmax(0)[own.index(token)].item(), token
        return total

    with torch.no_grad():
        for row, (index, _) in enumerate(batch.languages.tolist()):
            tokens = [token for token in batch.source[row].tolist() if token != PAD]
            draws, language = Draws(batch.draws.keys[row : row + 1]), vocabulary.languages[index]
            source = encode(tokens, index, draws.fork("auto"))
            plain["auto"] += negative_log_likelihood(source, tokens, index)
            for english in method.adversary.layers(source.states[0]).sigmoid()[:, 0].tolist():
                right = english if language == "en" else 1 - english
                plain["own"] -= 0.9 * math.log(right) + 0.1 * math.log(1 - right)
                plain["adv"] -= 0.1 * math.log(right) + 0.9 * math.log(1 - right)
                plain["right"] += right > 0.5
            words = vocabulary.decode(tokens).split()
            (there,) = vocabulary.encode([" ".join(map(lexicon.entries[language].get, words))])
            source = encode(there, 1 - index, draws.fork("cd"))
            plain["cd"] += negative_log_likelihood(source, tokens, index)
        loss, own = method(batch), method.discriminator_loss(batch)
    found = {**loss.terms, "own": own.total, "right": own.terms["accuracy"]}
    assert {name: value.item() for name, value in found.items()} == pytest.approx(plain, rel=1e-5)
    assert loss.total.item() == pytest.approx(
        2 * plain["auto"] + 3 * plain["cd"] + 5 * plain["adv"]
    )


def test_the_encoder_equals_torchs_bidirectional_lstm():
    torch.manual_seed(0)
    encoder = RecurrentEncoder(RecurrentSettings(width=8, layers=3, dropout=0, residual=False))
    plain = nn.LSTM(8, 4, 3, bidirectional=True)
    plain.load_state_dict(
        {
            name.replace("l0", f"l{layer}{suffix}"): weight
            for suffix, stack in (("", encoder.forwards), ("_reverse", encoder.backwards))
            for layer, each in enumerate(stack)
            for name, weight in each.lstm.state_dict().items()
        }
    )
    embedded, lengths = torch.randn(3, 6, 8), [6, 1, 4]
    states = encoder(embedded, torch.arange(6) < torch.tensor(lengths)[:, None])
    for row, length in enumerate(lengths):
        torch.testing.assert_close(states[row, :length], plain(embedded[row, :length])[0])


@pytest.mark.parametrize("zero", ["auto", "cd", "adv"])
def test_a_weight_of_zero_skips_that_terms_work_and_leaves_the_others(begin, zero):
    whole, batch = begin()
    trainer, _ = begin(**{f"method__lambda_{zero}": 0})
    method, rows = trainer.method, []
    for decoder in method.model.network.decoders:
        decoder.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    if zero == "cd":
        replace_lexicon(method, None)
    loss, expected = method(batch), whole.method(batch)
    assert loss.tokens == expected.tokens
    others = {name: term for name, term in expected.terms.items() if name != zero}
    torch.testing.assert_close(dict(loss.terms), others)
    assert sum(rows) == len(batch) * (2 if zero == "adv" else 1)
    assert (method.tasks["cd"].frozen is None) == (zero == "cd")
    assert len(trainer.learners) == 2 - (zero == "adv")


def replace_lexicon(method, translate):
    task = method.tasks["cd"]
    task.iterations = replace(task.iterations, first_translator=translate)


def back_translations(method, batch):
    return unpadded(method.tasks["cd"](batch, method.model).source)


def greedy_translations(method, batch):
    languages = torch.stack([batch.languages[:, 0], 1 - batch.languages[:, 0]], dim=1)
    tokens = method.model.eval().translate(replace(batch, languages=languages), GREEDY)
    method.train()
    return unpadded(tokens)


def test_the_frozen_model_is_the_last_iterations_and_stays_so(begin):
    trainer, batch = begin(method__iteration_steps=3, method__dropout=0.3)
    method, task = trainer.method, trainer.method.tasks["cd"]
    frozen, live, used, own = {}, {}, {}, {}
    task.noise.drop = task.noise.distance = 0
    for step in range(1, 8):
        trainer.advance()
        frozen[step], live[step] = state_digest(task.frozen), state_digest(method.model)
        used[step], own[step] = back_translations(method, batch), greedy_translations(method, batch)
    assert [frozen[step] for step in range(3, 8)] == [live[3]] * 3 + [live[6]] * 2
    assert [used[step] for step in range(3, 8)] == [own[3]] * 3 + [own[6]] * 2
    assert used[1] == used[2] != own[2]
    assert own[3] != own[5]
    assert all(parameter.grad is None for parameter in task.frozen.parameters())


def test_the_current_model_back_translates_without_dropout(begin):
    trainer, batch = begin(
        method__iteration_steps=2,
        method__back_translator="current",
        method__noisy_back_translation=False,
        method__dropout=0.3,
    )
    for _ in range(3):
        trainer.advance()
    used = back_translations(trainer.method, batch)
    assert trainer.method.model.training
    assert used == greedy_translations(trainer.method, batch)


@pytest.mark.parametrize(("share", "fluency", "kept"), [(0.5, 1, 4), (None, 0.25, 6), (None, 1, 0)])
def test_the_first_translator_keeps_its_share_of_later_steps(
    begin, monkeypatch, share, fluency, kept
):
    trainer, batch = begin(method__first_share=share, method__noisy_back_translation=False)
    method, task, firsts = trainer.method, trainer.method.tasks["cd"], 0
    monkeypatch.setattr(Recurrent, "translate", lambda _, batch, decode: batch.source)
    task.steps += method.iteration_steps
    task.after_validation({"valid/fluency": fluency})
    for _ in range(8):
        firsts += back_translations(method, batch) != unpadded(batch.source)
        task.after_step(method.model)
        task.after_validation({"valid/fluency": 0.5})  # Only an iteration's end counts.
    assert firsts == kept


def test_looking_ahead_searches_in_bulk_and_changes_no_weight(root, monkeypatch):
    calls, digests, translate = [], [], StatisticalTranslator.translate

    def counted(self, lines, *languages):
        calls[-1] += bool(lines)
        return translate(self, lines, *languages)

    monkeypatch.setattr(StatisticalTranslator, "translate", counted)
    for ahead in (True, False):
        trainer = trainer_for(small_job(root, f"ahead-{ahead}", "unsupervised", {"train.steps": 4}))
        trainer.method.look_ahead = ahead and trainer.method.look_ahead
        calls.append(0)
        for _ in range(4):
            trainer.step()
        digests.append(state_digest(trainer.method))
    assert (calls, digests[0]) == ([2, 8], digests[1])


@pytest.mark.parametrize("noisy", [False, True])
def test_a_networks_back_translations_get_noise_only_if_asked(begin, noisy, monkeypatch):
    trainer, batch = begin(method__noisy_back_translation=noisy)
    method = trainer.method
    replace_lexicon(method, lambda batch: batch.source)
    monkeypatch.setattr(Recurrent, "translate", copy_input)
    assert back_translations(method, batch) != unpadded(batch.source)
    method.tasks["cd"].steps += method.iteration_steps
    assert (back_translations(method, batch) == unpadded(batch.source)) != noisy


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_fused_cross_entropy_equals_torchs_in_value_and_gradient(smoothing):
    torch.manual_seed(0)
    inputs = [torch.randn(*shape, requires_grad=True) for shape in ((9, 4), (7, 4), (7,))]
    wanted, weights = torch.randint(7, (9,)), torch.rand(9)
    fused = linear_cross_entropy(*inputs, wanted, smoothing)
    plain = nn.functional.cross_entropy(
        nn.functional.linear(*inputs), wanted, reduction="none", label_smoothing=smoothing
    )
    found = [(each, *torch.autograd.grad(each @ weights, inputs)) for each in (fused, plain)]
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("length", [0, 3])
def test_empty_back_translations_give_a_finite_loss(begin, length):
    trainer, batch = begin(method__word_drop=0.99)
    method = trainer.method
    replace_lexicon(method, lambda batch: torch.full((len(batch), length), PAD))
    loss = method(batch)
    assert moved(method, loss.total)
    assert loss.total.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in method.model.parameters())


def test_a_beam_is_independent_of_the_batch_and_differs_from_greedy(trained, german):
    greedy, beam = (denoisemt.load(trained["adversarial"], {"decode.beam": n}) for n in (1, 4))
    answers = beam.translate(german[:40], "de", "en")
    assert answers == beam.translate(german[:40], "de", "en", batch_size=1)
    assert answers != greedy.translate(german[:40], "de", "en")


def test_the_round_trip_gives_nothing_for_copies():
    lines = ["Der Hund sieht die Katze.", "Ein Pferd steht im Garten.", "", "1, 2, 3!"]
    english = ["the dog sees the cat .", "a horse is in the garten .", "", "1 , 2 , 3 !"]
    assert score_round_trip(lines, english, lines) == pytest.approx((100, 0))
    shuffled = [" ".join(line.split()[::-1]) for line in lines[:2]]
    assert score_round_trip(lines[:2], shuffled, lines[:2]) == (0, 1)
    bleu, rate = score_round_trip(lines, [lines[0], *english[1:]], lines)
    assert (rate, 0 < bleu < 70) == (0.5, True)
    assert score_round_trip(lines, [""] * 4, [""] * 4) == (0, 0)


def copy_input(self, batch, decode):
    return batch.source


def test_a_model_that_copies_is_never_chosen(begin, monkeypatch):
    trainer, _ = begin(train__validate_every=1)
    trainer.advance()
    trainer.progress.best_bleu = 0.0  # so that even a round trip of 0 would win a tie
    monkeypatch.setattr(Recurrent, "translate", copy_input)
    trainer.advance()
    last = records(trainer.plan.folder, "valid/copy_rate")[-1]
    assert (last["step"], last["valid/copy_rate"], last["valid/best_step"]) == (2, 1, 1)


def test_a_run_that_only_copies_fails_with_no_model(root, monkeypatch):
    monkeypatch.setattr(Recurrent, "translate", copy_input)
    job = small_job(root, "copier", "adversarial", {"train.steps": 2})
    with pytest.raises(TrainingError, match="copied its input"):
        train_and_test(plan_for(job), Peers(CPU))
    assert not (job.folder / "model").exists()


def test_parallel_validation_text_is_logged_but_not_chosen_on(begin):
    trainer, _ = begin(train__validate_every=1)
    scripted = iter([(5, 5), (9, 1), (8, 30)])
    trainer.method.baseline = None
    trainer.measure = lambda: dict(
        zip(("valid/round_trip", "valid/bleu"), next(scripted), strict=True)
    )
    for _ in range(3):
        trainer.advance()
    assert (trainer.progress.best_step, trainer.progress.best_bleu) == (2, 9)


def test_monolingual_text_alone_trains_and_is_chosen_on_the_round_trip(root, trained, tmp_path):
    lines = [(root / f".cache/demo/habits.train.{each}").read_bytes() for each in ("de", "en")]
    texts = (b"".join(text.splitlines(True)[i:1000:2]) for i, text in enumerate(lines))
    overrides = {"train.steps": 70, "train.batch_size": 16, "train.warmup_steps": 0}
    overrides |= {"method.iteration_steps": 30, "train.learning_rate": 0.02}
    job = load_job(monolingual_job(tmp_path, *texts), overrides)
    train_and_test(plan_for(job), Peers(CPU))
    validations = records(job.folder, "valid/round_trip")
    best = max(validations[1:], key=lambda record: record["valid/round_trip"])
    table = iterations_frame(validations)
    assert list(table.columns) == ["iteration", "step", "round trip", "copy rate", "chosen"]
    assert list(table.iteration) == [0, 1, 2, 70 / 30]
    assert list(table.step[table.chosen]) == [best["step"]]
    # The model's round trip rises from about 3.4 to 6.3. The lexicon's, at step 0, is far higher.
    assert best["valid/round_trip"] > max(4, 1.3 * validations[1]["valid/round_trip"])
    kept = Scorer(ModelFolder.find(job.folder).load(CPU))
    again = kept.validate([], job.prepare().round_trip_lines())
    assert again["valid/round_trip"] == best["valid/round_trip"]


def test_iteration_0_is_logged_once_though_the_first_launch_saved_nothing(root):
    job = small_job(root, "relaunched", "unsupervised")
    for _ in range(2):
        trainer_for(job).advance()
    (record,) = records(job.folder, "valid/iteration")
    assert (record["step"], record["valid/iteration"]) == (0, 0)
    assert record["valid/de-en/bleu"] > 10
