import inspect
import json
import math
from random import Random

import pytest
import sacrebleu
from sacrebleu import BLEU, CHRF, TER
from sacrebleu.metrics import lib_ter

import commands
import denoisemt
from denoisemt import InputError
from denoisemt.data.heldout import both_directions
from denoisemt.data.lines import read_lines
from denoisemt.evaluation.language import LanguageIdentifier
from denoisemt.evaluation.metrics import normalised_bleu, sentence_bleu
from denoisemt.evaluation.significance import Output, paired_bootstrap


@pytest.mark.parametrize(
    ("system", "expected"),
    [("LT22", (28.3484, 54.4163, 60.9960)), ("Online-B", (58.3778, 74.6234, 34.5554))],
)
def test_score_gives_wmt22s_published_values(real_data, system, expected):
    (hypotheses,) = (real_data / "scoring").glob(f"*.hyp.{system}.fr.gz")
    (references,) = (real_data / "scoring").glob("*.ref.*")
    scores = json.loads(commands.denoisemt("score", hypotheses, references, "--json").stdout)
    assert set(scores) == {"sacrebleu", "ter", "chrf", "chrfpp", "signature"}
    assert (scores["sacrebleu"], scores["chrf"], scores["ter"]) == pytest.approx(expected, abs=5e-5)
    assert "tok:13a" in scores["signature"]


def test_bleu_is_the_plain_formula_on_normalised_text():
    hypothesis, reference = "The CAFÉ is four-years old", "the cafe is four - years young today"
    precisions = (6 / 7) * (5 / 6) * (4 / 5) * (3 / 4)
    expected = 100 * math.exp(1 - 8 / 7) * precisions**0.25
    assert normalised_bleu([hypothesis], [reference]) == pytest.approx(expected)
    assert sentence_bleu(hypothesis, reference) == pytest.approx(expected)


def test_score_takes_the_text_as_given():
    assert denoisemt.score(["the cat sat down"], ["the cat sat down"]).sacrebleu == pytest.approx(
        100
    )
    assert denoisemt.score(["THE CAT SAT DOWN"], ["the cat sat down"]).sacrebleu == 0


def test_empty_hypotheses_are_scored_as_empty(tmp_path):
    (tmp_path / "reference").write_text("a b c d\ne f g h\n")
    (tmp_path / "half").write_text("\ne f g h\n")
    (tmp_path / "none").write_text("\n\n")
    half = denoisemt.score(tmp_path / "half", tmp_path / "reference")
    assert (half.sacrebleu, half.ter) == pytest.approx((100 * math.exp(1 - 8 / 4), 50))
    none = denoisemt.score(tmp_path / "none", tmp_path / "reference")
    assert (none.sacrebleu, none.ter, none.chrf) == (0, 100, 0)
    assert normalised_bleu(["", ""], ["a b c d", "e f g h"]) == sentence_bleu("", "a b") == 0


@pytest.mark.parametrize(("kinds", "moves"), [(6, 60), (1000, 2)], ids=["gives up", "shifts"])
def test_ter_of_a_long_line_is_sacrebleus(kinds, moves):
    random = Random(0)
    reference = [str(random.randrange(kinds)) for _ in range(210)]
    hypothesis = reference.copy()
    for place in random.sample(range(200), moves):
        hypothesis.insert(place + 5, hypothesis.pop(place))
    sides = [" ".join(hypothesis)], [" ".join(reference)]
    assert denoisemt.score(*sides).ter == sacrebleu.corpus_ter(sides[0], [sides[1]]).score > 0


def edited(random, words, vocabulary, edits):
    """Return the words with some phrases moved, dropped or replaced."""
    words = words.copy()
    for _ in range(edits):
        start = random.randrange(len(words))
        phrase = words[start : start + random.randint(1, 4)]
        del words[start : start + len(phrase)]
        place = max(0, start + random.randint(-30, 30))
        words[place:place] = random.choice([phrase, phrase, [], random.choices(vocabulary, k=3)])
    return words


@pytest.mark.parametrize("seed", range(7))
def test_ter_is_sacrebleus_on_lines_of_any_shape(seed):
    random = Random(seed)
    vocabulary = [f"w{n}" for n in range(random.choice([15, 60, 500]))]
    words = random.choices(vocabulary, k=random.randint(45, 70))
    hypothesis, noise = edited(random, words, vocabulary, 5), random.choices(vocabulary, k=40)
    # With 40 more words on one side, the best alignment leaves the band around the diagonal.
    padding = [([], []), (noise, []), ([], noise), ([], ["x"] * 4000)][seed % 4]
    hypotheses = [" ".join(padding[0] + hypothesis), " ".join(hypothesis), ""]
    references = [" ".join(words + padding[1]), "", "a"]
    expected = sacrebleu.corpus_ter(hypotheses, [references]).score
    assert denoisemt.score(hypotheses, references).ter == expected


def test_a_long_line_is_named_before_its_ter_and_its_shifts_are_not_measured_one_by_one(
    caplog, monkeypatch
):
    random, vocabulary = Random(0), [f"w{n}" for n in range(300)]
    words = random.choices(vocabulary, k=425)
    hypotheses = ["a b", " ".join(edited(random, words, vocabulary, 25))]
    references = ["a b", " ".join(words)]
    warned, measure = [], lib_ter.BeamEditDistance.__call__

    def counted(self, words):
        if len(words) > 2:
            warned.append("TER may be slow on line 2 (425 words)" in caplog.text)
        return measure(self, words)

    monkeypatch.setattr(lib_ter.BeamEditDistance, "__call__", counted)
    # sacreBLEU takes seconds to find the same 55 edits, from hundreds of edit distances.
    assert denoisemt.score(hypotheses, references).ter == 100 * (55 / 427)
    assert all(warned)
    assert 0 < len(warned) < 30

    caplog.clear()
    output = Output(references, [references], True)
    paired_bootstrap(output, [output])
    assert "TER may be slow on line 2 (425 words)" in caplog.text


def test_the_private_names_of_sacrebleu_that_ter_uses_are_unchanged():
    def parameters(function):
        return " ".join(inspect.signature(function).parameters)

    assert parameters(lib_ter._shift) == "words_h words_r cached_ed checked_candidates"
    assert parameters(TER._compute_segment_statistics) == "self hypothesis ref_kwargs"
    assert (lib_ter._MAX_SHIFT_CANDIDATES, lib_ter._BEAM_WIDTH) == (1000, 25)
    asked = []
    lib_ter._shift([*"bca"], [*"abc"], lambda words: asked.append(words) or (2, "i  d"), 0)
    assert asked[0] == [*"bca"]
    assert [*"abc"] in asked[1:]


def test_accents_in_two_forms_are_pointed_out(caplog):
    denoisemt.score(["a", "caf\u00e9"], ["a", "caf\u00e9"])
    assert not caplog.text
    assert denoisemt.score(["a", "cafe\u0301"], ["a", "caf\u00e9"]).ter == 50
    assert "Only the hypotheses hold decomposed accents (line 2)" in caplog.text


def test_unequal_counts_are_refused_with_both(tmp_path):
    (tmp_path / "two").write_text("a\nb\n")
    (tmp_path / "one").write_text("a\n")
    refused = commands.denoisemt("score", "two", "one", cwd=tmp_path, status=2)
    assert refused.stderr == "error: two against one: 2 hypotheses, but 1 references\n"
    with pytest.raises(InputError, match="blank lines count, and the longer has 2, from line 2"):
        denoisemt.score(["a", "", " "], ["a"])
    with pytest.raises(InputError, match="nothing to score"):
        denoisemt.score([], [])


@pytest.mark.parametrize(
    ("language", "tokenizer", "texts"),
    [
        ("zh-CN", "zh", ("一只狗在草地上跑。", "一只小狗在草地上跑步。", "一只狗在草地上奔跑。")),
        ("jpn", "ja-mecab", ("犬が芝生の上を走る。", "子犬が芝生の上を走る。", "犬が庭を走る。")),
        ("ko", "ko-mecab", ("개가 풀밭을 달린다.", "강아지가 풀밭을 달린다.", "개가 달린다.")),
        ("EN", "13a", ("A dog runs on the grass.", "A pup runs on the grass.", "A dog runs.")),
    ],
)
def test_several_references_and_the_language_s_tokenizer(tmp_path, language, tokenizer, texts):
    files = [tmp_path / name for name in ("hypotheses", "first", "second")]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text + "\n", encoding="utf-8")
    scores = json.loads(
        commands.denoisemt("score", *files, "--language", language, "--json").stdout
    )
    hypotheses, *references = ([text] for text in texts)
    metrics = {"sacrebleu": BLEU(tokenize=tokenizer), "ter": TER(), "chrf": CHRF()}
    for name, metric in metrics.items():
        assert scores[name] == metric.corpus_score(hypotheses, references).score
    assert scores["sacrebleu"] > 30
    assert "nrefs:2" in scores["signature"]


def test_bleu_counts_characters_where_a_script_marks_no_words():
    texts = ["一只狗在草地上跑"], ["一只狗在草地上跳"]
    expected = 100 * (7 / 8 * 6 / 7 * 5 / 6 * 4 / 5) ** 0.25
    assert normalised_bleu(*texts, language="zh") == pytest.approx(expected)


def test_on_target_fails_for_a_copy_of_the_source_and_for_no_letters(real_data):
    english, german = (
        [*read_lines(real_data / f"multi30k/val.{each}.gz")] for each in ("en", "de")
    )
    identifier = LanguageIdentifier(
        both_directions(("en", "de"), ["", ""], [*zip(english, german, strict=True)][:100])
    )
    assert identifier.on_target(german[100:], "de") > 0.99
    assert identifier.on_target(english[100:], "de") < 0.01
    assert identifier.on_target([german[100], english[100], "", "1, 2"], "de") == 0.25
