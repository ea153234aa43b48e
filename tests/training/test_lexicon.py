import json
import os
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from random import Random

import pytest
import torch

import denoisemt
from bare import monolingual_job, small_job
from denoisemt import InputError
from denoisemt.data.demo import lexicon as demo
from denoisemt.data.demo.files import demo_folder
from denoisemt.data.normalisation import normalise
from denoisemt.data.sources import Source
from denoisemt.evaluation.metrics import normalised_bleu
from denoisemt.runs.job import load_job
from denoisemt.training.lexicon import decipherment, preparation
from denoisemt.training.lexicon.spelling import match_letters, with_keys
from denoisemt.training.lexicon.stems import roots
from denoisemt.training.lexicon.stored import Lexicon, keep_lexicon
from denoisemt.training.lexicon.word_lists import read_word_list
from denoisemt.training.lexicon.words import Words

# Two scripts and no structure: only the user's vectors or word list can match these words.
GERMAN = ["".join(each) for each in product("абвгдежз", repeat=2)]
ENGLISH = ["".join(each) for each in product("abcdefgh", repeat=2)]
TRUE = dict(zip(GERMAN, Random(0).sample(ENGLISH, len(ENGLISH)), strict=True))


def lexicon_of(job):
    corpus = job.prepare()
    return Lexicon.read(corpus.lexicon, corpus.vocabulary.languages), corpus


def random_job(folder, shared=(), **files):
    random = Random(1)
    texts = (
        "".join(" ".join(random.choices([*words, *shared], k=8)) + "\n" for _ in range(300))
        for words in (GERMAN, ENGLISH)
    )
    return monolingual_job(folder, *(text.encode() for text in texts), **files)


def induced(folder, shared=(), **files):
    return lexicon_of(load_job(random_job(folder, shared, **files)))[0]


def vec(words, vectors):
    rows = (f"{w} {' '.join(map(str, v))} \n" for w, v in zip(words, vectors.tolist(), strict=True))
    return f"{len(words)} {vectors.shape[1]}\n{''.join(rows)}".encode()


def test_the_text_alone_gives_the_nouns_and_aligned_vectors(root):
    lexicon, corpus = lexicon_of(small_job(root, "lexicon", "adversarial"))
    nouns = [(noun.en, normalise(noun.de)) for noun in demo.AGENTS + demo.THINGS + demo.PLACES]
    assert sum(lexicon.entries["en"].get(en) == de for en, de in nouns) > 0.8 * len(nouns)
    english, german = (
        [tokens[0] for tokens in corpus.vocabulary.encode(side)]
        for side in zip(*nouns, strict=True)
    )
    nearest = (lexicon.vectors[1, english] @ lexicon.vectors[0, german].T).argmax(1)
    assert (nearest == torch.arange(len(nouns))).float().mean() > 0.8


def test_forms_share_a_root_only_by_endings_that_many_words_take():
    stems = ["".join(each) for each in product("bcdfg", "aeiou", "lm")]
    words = [*stems, *(f"{stem}s" for stem in stems), "balk", "12", "12s"]
    assert roots(words) == [*range(50), *range(50), 100, 101, 102]


@pytest.mark.slow
def test_word_by_word_on_multi30k(real_data, tmp_path):
    overrides = {"data.root": real_data / "multi30k", "run.root": tmp_path}
    lexicon, corpus = lexicon_of(load_job("multi30k-unsupervised", overrides))
    read = [each["kept"] + each["dropped"] for each in corpus.counts if each["split"] == "train"]
    assert read == [14_500, 14_500]
    assert [len(side) for side in corpus.monolingual] == [14_491, 14_493]
    for way, least in zip(corpus.directions("valid"), (12, 17), strict=True):
        translations = lexicon.translate(way.sources, way.source, way.target)
        assert normalised_bleu(translations, way.references) > least


@pytest.mark.filterwarnings("ignore:Sparse")
def test_an_em_step_equals_the_sum_over_every_explanation(monkeypatch):
    monkeypatch.setattr(decipherment, "STEP_POWER", 1)
    torch.manual_seed(0)
    joint = torch.rand(4, 5)
    hidden, seen = (
        [(each + each.T) for each in torch.randint(3, (2, n, n)).float()] for n in (4, 5)
    )
    table, expected = joint / joint.sum(1, keepdim=True), torch.zeros(4, 5)
    for (_, weight), source, target in zip(decipherment.VIEWS, hidden, seen, strict=True):
        source = source / source.sum()
        source = source.lerp(source.sum(1).outer(source.sum(1)), decipherment.SMOOTHING)
        for first, second in product(range(5), repeat=2):
            terms = source * table[:, first].outer(table[:, second])
            expected[:, first] += weight * target[first, second] * terms.sum(1) / terms.sum()
    sparse = ([each.to_sparse_csr() for each in side] for side in (hidden, seen))
    torch.testing.assert_close(decipherment._expect(joint, *sparse), expected / expected.sum(0))


@pytest.mark.parametrize("aligned", [True, False])
def test_vectors_give_the_lexicon_whether_aligned_or_not(tmp_path, aligned):
    torch.manual_seed(0)
    numbers = [] if aligned else [str(n) for n in range(20)]
    vectors = torch.randn(len(TRUE) + len(numbers), 16)
    rotation = torch.eye(16) if aligned else torch.linalg.qr(torch.randn(16, 16)).Q
    files = (
        vec([word.upper() for word in TRUE] + numbers, vectors),
        vec([*TRUE.values(), *numbers], vectors @ rotation),
    )
    entries = induced(tmp_path, numbers, vectors=files).entries
    assert {word: entries["de"][word] for word in TRUE} == TRUE
    assert [entries["en"][word] for word in TRUE.values()] == GERMAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2 3\naa 1 2 3\nab 1 2\n", r"vectors\.en, line 3: has 2 numbers, not 3"),
        (b"aa 1,5 2,5\n", r"vectors\.en, line 1: expected a word and its numbers"),
        (b"1 2\naa 1 nan\n", r"vectors\.en, line 2: holds a number that is not finite"),
        (b"1 2\nzzz 1 2\n", r"vectors\.en: holds no vector for a word of the training text"),
        (b"1 99999\n", r"vectors\.en, line 1: vectors need 2 to 4096 numbers"),
        (b"aa 1 2 3\n", r"vectors\.de has vectors of 2 numbers, but .*vectors\.en of 3"),
    ],
)
def test_bad_vectors_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        induced(tmp_path, vectors=("аа 1 2\n".encode(), content))


def listing(form, heading=""):
    return (heading + "".join(form.format(de=de, en=en) for de, en in TRUE.items())).encode()


@pytest.mark.parametrize(
    "content",
    [
        listing("{de} {en}\n"),
        listing("{de}\t{en}\n\n").upper(),
        listing('"{de}";"{en}";\r\n;;\r\n', "\ufeffDE;EN;\r\n"),
        listing("{en}, {de}\n", "en, de\n"),
        listing('"{de}" , "{en}" \t\n'),
        listing('"{de}"\t"{en}"\n'),
        listing("{de}\tunused\n{de}\t{en}\n{de}\taa\n"),
    ],
    ids=["spaces", "tabs", "spreadsheet", "heading", "typed", "quoted", "several"],
)
def test_a_word_list_is_the_lexicon_however_it_was_saved(tmp_path, content):
    assert induced(tmp_path, word_list=(content, None)).entries["de"] == TRUE


@pytest.mark.parametrize("separator", ["\t", " ", "   ", ";", ",", ", "])
def test_words_that_look_like_a_header_or_a_separator_are_entries(tmp_path, separator):
    pairs = [("deutsch", "german"), ("es", "it"), ("de", "en"), ("source", "target")]
    pairs += [(mark, mark) for mark in ',;"|' if separator.isspace()]
    (tmp_path / "list").write_text("".join(f"{a}{separator}{b}\n" for a, b in pairs))
    assert read_word_list(Source("list", tmp_path / "list"), ("de", "en")) == pairs


@pytest.mark.parametrize("header", ["English;German", "sep=;\nen-GB;de_AT", "Target;Source"])
def test_a_word_list_takes_the_headers_that_any_table_does(tmp_path, header):
    (tmp_path / "list").write_text(f"{header}\nice cream;Eis\n")
    assert read_word_list(Source("list", tmp_path / "list"), ("de", "en")) == [("eis", "ice cream")]


def test_sampling_draws_among_a_words_translations_and_keeps_the_unknown(tmp_path):
    lexicon = induced(tmp_path, word_list=(listing("{de} {en}\n{de} aa\n"), None))
    drawn = {lexicon.substitute("аб otto", "de", Random(seed)) for seed in range(20)}
    assert drawn == {f"{TRUE['аб']} otto", "aa otto"}


def test_a_word_list_serves_both_directions_and_may_hold_phrases(tmp_path):
    lexicon = induced(tmp_path, word_list=(listing("{de}\t{en}\n", "юг\taa bb\n"), None))
    assert lexicon.entries["en"] == {en: de for de, en in TRUE.items()}
    assert lexicon.translate(["Юг, Otto"], "de", "en") == ["aa bb , otto"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (listing("{de};{en}\n", "My words\n"), "line 1: expected a word, a semicolon and a trans"),
        (listing("{en} {de}\n"), "its first column looks like en, not de"),
        (listing("{de}\t{en}\t0.5\n"), "line 1: expected a word, a tab and a translation"),
        (b'a;b\nc;"d\ne;f"\n', "line 2: expected a word, a semicolon and a translation"),
        (b"x y\n", "holds no word of the training text"),
        (b"\n", "is empty"),
    ],
)
def test_a_bad_word_list_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"word_list\.de.*{message}"):
        induced(tmp_path, word_list=(content, None))


def test_a_lexicon_that_is_too_poor_stops_the_run_and_names_the_remedies(tmp_path):
    with pytest.raises(InputError, match=r"too poor to start from .* vectors, .* word_list"):
        induced(tmp_path)


def habits(root, language):
    return (demo_folder(root / ".cache") / f"habits.train.{language}").read_text().lower()


def test_letters_are_matched_by_the_words_that_both_languages_have():
    random, latin = Random(0), "abcdefghijklmnopqrst"
    cipher = dict(zip(latin, random.sample([*map(chr, range(0x10D0, 0x10F0))], 20), strict=True))
    words = [
        "".join(random.choices(latin, range(1, 21), k=random.randint(5, 9))) for _ in range(1400)
    ]
    first, second = words[:800], [each.translate(str.maketrans(cipher)) for each in words[600:]]
    sides = Words.of([first], 800), Words.of([second], 800)
    found = match_letters(*sides)
    assert sum(found.get(cipher[each]) == each for each in latin) >= 18
    own, other = with_keys(*sides)
    assert len({*own.keys} & {*other.keys}) > 150


def test_a_transliteration_is_used_where_the_structure_shows_nothing():
    sides = (Words.of([each.split()], 9) for each in ("berlin planet café", "берлин планет кафе"))
    assert [each.keys for each in with_keys(*sides)] == [
        ["berlin", "cafe", "planet"],
        ["berlin", "kafe", "planet"],
    ]


def test_words_beyond_the_induced_ones_are_translated_too(root, tmp_path, monkeypatch):
    monkeypatch.setattr(preparation, "INDUCED_WORDS", 70)
    texts = (habits(root, each).splitlines(True)[n:6000:2] for n, each in enumerate(("de", "en")))
    job = load_job(monolingual_job(tmp_path, *("".join(each).encode() for each in texts)))
    entries = lexicon_of(job)[0].entries["en"]
    nouns = {noun.en: normalise(noun.de) for noun in demo.AGENTS + demo.THINGS + demo.PLACES}
    rare = [word for word in [*entries][70:] if word in nouns]
    assert len(rare) >= 5
    assert sum(entries[word] == nouns[word] for word in rare) > len(rare) / 3


PREPARE_NEW_AND_STORED = """
import json, sys
from denoisemt.runs.job import load_job

for name in ("new", "run"):
    print(load_job(json.loads(sys.argv[1]), {"run.name": name}).prepare().lexicon)
"""


def test_a_changed_constant_gives_new_runs_a_new_lexicon_and_leaves_stored_runs_theirs(tmp_path):
    settings = random_job(tmp_path, word_list=(listing("{de} {en}\n"), None))
    job = load_job(settings)
    before, corpus = lexicon_of(job)
    job.folder.mkdir()
    (job.folder / "run.json").write_text(json.dumps({"fingerprints": corpus.fingerprints}))

    package = shutil.copytree(Path(denoisemt.__file__).parent, tmp_path / "edited/denoisemt")
    code = package / "training/lexicon/induction.py"
    code.write_bytes(code.read_bytes().replace(b"VECTOR_SIZE = 300", b"VECTOR_SIZE = 7"))
    command = [sys.executable, "-c", PREPARE_NEW_AND_STORED, json.dumps(settings)]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(package.parent)})
    new, stored = (Lexicon.read(Path(x), ["de", "en"]) for x in output.decode().splitlines())
    assert new.vectors.shape[2] == 7
    assert stored.vectors.equal(before.vectors)


def test_a_run_resumes_with_the_lexicon_in_its_folder_if_the_cache_has_another(tmp_path):
    for word in ("dog", "hound"):
        entries = {"de": {"hund": word}, "en": {word: "hund"}}
        Lexicon(entries, {"de": {"hund": {word: 1.0}}}, torch.zeros(2, 1, 1), {}).save(
            tmp_path / word
        )

    def launch(cached, resuming):
        keep_lexicon(tmp_path / cached, tmp_path / "run", resuming)
        lexicon = Lexicon.read(tmp_path / cached, ["de", "en"], tmp_path / "run")
        return lexicon.substitute("hund", "de"), lexicon.substitute("hund", "de", Random(0))

    assert launch("dog", resuming=False) == launch("hound", resuming=True) == ("dog", "dog")
    assert launch("hound", resuming=False) == ("hound", "hound")
