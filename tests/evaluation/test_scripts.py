"""Scores in scripts other than Latin, with gaps in the references, and without case."""

import shutil
from pathlib import Path

import pytest
from sacrebleu import BLEU, CHRF, TER

import denoisemt
from denoisemt.data.normalisation import normalise
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.tokenizers.wordpiece import learn_wordpiece
from denoisemt.evaluation.metrics import normalised_bleu
from denoisemt.evaluation.round_trip import score_round_trip

# In each pair, every word differs in a mark that is part of a letter.
OTHER_LETTERS = {
    "hi": ("मेरी बिल्ली काली थी", "मेरा बल्ला कील था"),
    "ta": ("பால் கடை மாடு வீடு", "பல் கடி மடி விடு"),
    "th": ("ดีมีปีสี", "ดูมูปูสู"),
    "ja": ("がぎぐげござ", "かきくけこさ"),
    "ar": ("كَتَبَ عَلِمَ حَمَلَ سَأَلَ", "كُتُب عِلْم حِمْل سَالَ"),
    "uk": ("мій її твій свій", "міи іі твіи свіи"),
    "mk": ("ќе меѓу куќа луѓе", "ке мегу кука луге"),
}


@pytest.mark.parametrize("language", OTHER_LETTERS)
def test_a_mark_that_is_part_of_a_letter_counts(language):
    right, wrong = OTHER_LETTERS[language]
    assert normalised_bleu([right], [right], language=language) == pytest.approx(100)
    assert normalised_bleu([wrong], [right], language=language) < 20
    assert score_round_trip([right], ["x"], [wrong], language).bleu < 20


def test_wordpiece_removes_accents_and_keeps_letters():
    kept = [right for right, _ in OTHER_LETTERS.values()] + ["고양이가 잔다"]
    lines = [*kept, "Café Việt ΟΔΌΣ за́мок ёж"]
    vocabulary = learn_wordpiece(lambda: lines, ["a", "b"], TokenizerSettings(vocab_size=400))
    decoded = [*map(vocabulary.decode, vocabulary.encode(lines))]
    assert decoded == [*kept, "cafe viet οδος замок еж"]


@pytest.mark.parametrize("language", ["tr", "az", ""])
def test_turkish_has_two_letters_i(language):
    reference = ["ılık ışık iki ırmak için"]
    assert normalised_bleu(["ILIK Işık İKİ Irmak İçin"], reference, language=language) > 99.9
    assert normalised_bleu(["İLİK işik IKI İrmak Için"], reference, language=language) == 0


def bleus(tmp_path, hypotheses, *references, **options):
    files = [tmp_path / str(n) for n in range(1 + len(references))]
    for file, lines in zip(files, (hypotheses, *references), strict=True):
        file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    rows = denoisemt.compare(files[0], files[0], reference=files[1:], **options)
    return {row.metric: row.first for row in rows}


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("language", "tokenizer", "hypothesis", "reference"),
    [
        ("th", "char", "แมวนอนอยู่บนเก้าอี้", "แมวนอนอยู่บนโต๊ะ"),
        ("lao", "char", "ຂ້ອຍມັກກິນເຂົ້າໜຽວ", "ຂ້ອຍມັກກິນເຂົ້າຈີ່"),
        ("km-KH", "char", "ខ្ញុំចូលចិត្តអានសៀវភៅ", "ខ្ញុំចូលចិត្តអានកាសែត"),
        ("my", "char", "ကျွန်တော်စာအုပ်ဖတ်တယ်", "ကျွန်တော်စာအုပ်ဝယ်တယ်"),
        ("yue", "zh", "隻貓喺張凳上面瞓覺", "隻貓喺張枱上面瞓覺"),
    ],
)
def test_text_without_spaces_is_split(tmp_path, named, language, tokenizer, hypothesis, reference):
    language *= named
    expected = BLEU(tokenize=tokenizer).corpus_score([hypothesis], [[reference]]).score
    assert denoisemt.score([hypothesis], [reference], language=language).sacrebleu == expected > 50
    compared = bleus(tmp_path, [hypothesis], [reference], language=language)
    assert (compared["sacrebleu"], compared["bleu"] > 50) == (expected, True)
    assert denoisemt.score([hypothesis], [reference], tokenize="13a").sacrebleu == 0


@pytest.mark.parametrize("order", [1, -1])
def test_a_blank_line_in_one_of_several_references_is_no_translation(tmp_path, order):
    hypotheses = ["the boat left", "we saw two old towers", ""]
    full = ["the boat left the harbour at dawn", "we saw two old towers there", ""]
    references = [full, [" ", "we noticed two old towers", ""]][::order]
    given = [full, [None, "we noticed two old towers", ""]]
    metrics = {"sacrebleu": BLEU(), "ter": TER(), "chrf": CHRF(), "bleu": BLEU()}
    expected = {name: each.corpus_score(hypotheses, given).score for name, each in metrics.items()}
    assert bleus(tmp_path, hypotheses, *references) == expected
    assert denoisemt.score(hypotheses, *references).sacrebleu == expected["sacrebleu"] < 70


def test_uncased_scores_normalise_both_sides():
    scores = denoisemt.score(
        ["Le CAFÉ est-il très chaud?"], ["Le thé est-il tres chaud ?"], uncased=True
    )
    plain = denoisemt.score(["le cafe est - il tres chaud ?"], ["le the est - il tres chaud ?"])
    assert (scores.sacrebleu, scores.ter, scores.chrf) == (plain.sacrebleu, 12.5, plain.chrf)
    assert scores.signature == f"{plain.signature} text:uncased"


def test_an_escape_counts_as_its_character():
    reference = "she said : &quot; it &apos;s &#91; not &#93; my dog . &quot;"
    output = "he said : &quot; that &apos;s &#91; not &#93; my cat . &quot;"
    expected = normalised_bleu(
        ['he said : " that \'s [ not ] my cat . "'], ['she said : " it \'s [ not ] my dog . "']
    )
    assert normalised_bleu([output], [reference]) == expected
    assert normalised_bleu([normalise(output)], [reference]) == expected


def test_an_untranslated_row_changes_no_score(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "stored/1", tmp_path / "copy"))
    expected = denoisemt.evaluate("autoregressive")
    for language, extra in (("de", "Die Katze schläft.\n\n"), ("en", "\nThe dog runs.\n")):
        file = Path(f"text/test.{language}")
        file.write_text(extra * 5 + file.read_text(encoding="utf-8"), encoding="utf-8")
    assert denoisemt.evaluate("autoregressive") == expected
    lines = Path("autoregressive/eval/test/de-en.txt").read_text().splitlines()
    assert lines[:10] == [""] * 10
    assert len(lines) == len(file.read_text().splitlines())
