"""What `prepare` and `train` say about a job's text before training starts."""

import hashlib
import json

import pytest

import denoisemt
from bare import monolingual_job, pair_job, prepared
from denoisemt import InputError
from denoisemt.data.checks import has_subwords, is_tokenized
from denoisemt.data.counts import first_text
from denoisemt.data.lines import read_lines
from denoisemt.data.swaps import swap_warnings
from denoisemt.runs.job import load_job

HOME = {
    "de": "Die Kinder spielen in dem Garten, und der Hund schläft. Wir haben noch nicht gegessen. "
    "Meine Schwester kocht eine Suppe mit den Nachbarn. Ich sehe, dass sie sich darüber freuen.",
    "en": "The children are playing in the garden, and the dog is sleeping. We have not eaten yet. "
    "My sister is cooking a soup with the neighbours. I see that they are happy about it.",
    "es": "Los niños juegan en el jardín, y el perro duerme. Todavía no hemos comido. "
    "Mi hermana prepara una sopa con los vecinos. Veo que están contentos por eso.",
    "gl": "Os nenos xogan no xardín, e o can dorme. Aínda non comemos nada. "
    "A miña irmá prepara unha sopa cos veciños. Vexo que están contentos por iso.",
}
LAW = {
    "de": "Der Ausschuss hat den Bericht nicht angenommen. Die Mitglieder sind der Meinung, dass "
    "sich eine Änderung lohnt. Wir werden mit dem Rat und den Staaten darüber sprechen.",
    "en": "The committee has not adopted the report. The members are of the opinion that an "
    "amendment is worth having. We are going to talk with the Council and the states about it.",
    "es": "La comisión no ha aprobado el informe. Los miembros opinan que una enmienda vale la "
    "pena. Vamos a hablar con el Consejo y con los Estados sobre eso.",
    "gl": "A comisión non aprobou o informe. Os membros opinan que unha emenda paga a pena. "
    "Imos falar co Consello e cos Estados sobre iso.",
}


def source(texts, *languages, swapped=False):
    given = languages[::-1] if swapped else languages
    return {name: [texts[real]] for name, real in zip(languages, given, strict=True)}


def as_files(texts, *languages):
    return [texts[each].replace(". ", ".\n").encode() + b"\n" for each in languages]


def test_swapped_files_are_named_before_training_cached_or_not(tmp_path, caplog):
    train = as_files(HOME, "de", "en")
    prepared(pair_job(tmp_path, *train, valid=as_files(LAW, "de", "en")))
    assert "swapped" not in caplog.text
    for count in (1, 2):
        prepared(pair_job(tmp_path, *train, valid=as_files(LAW, "en", "de")))
        blamed = (
            "data.parallel.0.valid are probably swapped, or else those of data.parallel.0.train"
        )
        assert caplog.text.count(blamed) == count
    prepared(monolingual_job(tmp_path, *train, valid=as_files(LAW, "en", "de")))
    assert "data.monolingual.valid are probably swapped" in caplog.text


def test_the_source_that_disagrees_with_the_others_is_blamed():
    right, wrong = source(LAW, "de", "en"), source(HOME, "de", "en", swapped=True)
    for others in ({"valid": right, "test": right}, {"other": source(LAW, "en", "es")}):
        (warning,) = swap_warnings({"train": wrong} | others)
        assert warning.startswith("The languages of train are probably swapped: ")


def test_close_languages_and_other_domains_draw_no_warning():
    pairs = [("es", "gl"), ("en", "gl"), ("es", "en"), ("de", "en")]
    sources = {f"{n}{pair}": source(t, *pair) for n, t in enumerate((HOME, LAW)) for pair in pairs}
    sources["variants"] = {"en": [HOME["en"]], "en-gb": [HOME["en"]]}
    assert swap_warnings(sources) == []
    # Two close languages are more alike than these two kinds of English.
    home, software = (
        source(HOME, "es", "en"),
        {"gl": [HOME["gl"]], "en": ["File not found. Press OK to retry. " * 4]},
    )
    assert swap_warnings({"home": home, "software": software}) == []


def test_real_corpora_agree_until_one_is_swapped(real_data):
    stems = {
        "multi30k/val": ("de", "fr"),
        "wmt/newstest2009": ("fr", "en"),
        "iwslt14-de-en-small/test": ("de", "en"),
        "iwslt15-en-vi/test": ("en", "vi"),
        "wmt20-hsb-de/valid": ("hsb", "de"),
    }
    sources = {
        stem: {key: [*read_lines(real_data / f"{stem}.{key}.gz")][:300] for key in languages}
        for stem, languages in stems.items()
    }
    assert swap_warnings(sources) == []
    for stem, sides in sources.items():
        swapped = dict(zip(sides, reversed(sides.values()), strict=True))
        (warning,) = swap_warnings(sources | {stem: swapped})
        assert warning.startswith(f"The languages of {stem} are")


def test_tokenized_text_and_subwords_draw_a_warning(tmp_path, caplog):
    raw = [text.encode() for text in (HOME["de"], HOME["en"])]
    prepared(pair_job(tmp_path, *raw))
    assert "already" not in caplog.text
    job = pair_job(tmp_path, *(text.replace(b".", b" .").replace(b",", b" ,") for text in raw))
    prepared(job, {"data.parallel.0.tokenized": True})
    assert "already" not in caplog.text
    prepared(job)
    assert "already tokenized. Set data.parallel.0.tokenized: true" in caplog.text
    prepared(pair_job(tmp_path, *raw, test=(b"Gar@@ ten\n", b"gar@@ den\n")))
    assert "data.parallel.0.test is already split into subwords" in caplog.text


def test_french_spacing_and_a_stray_mark_are_not_tokenization():
    assert not is_tokenized(["Quoi ? Oui ! Voici : un chat ; rien ... de plus."] * 9)
    assert not has_subwords(["@@", "Write to a@@ b."] + ["Plain text."] * 20)
    assert has_subwords(["▁The ▁gar den"])


def test_a_language_under_two_codes_draws_a_warning(tmp_path, caplog):
    job = pair_job(tmp_path, b"Ja\n", b"Yes\n")
    job["data"]["parallel"].append(job["data"]["parallel"][0] | {"languages": ["deu", "en"]})
    prepared(job)
    assert "de and deu are one language" in caplog.text


def test_each_split_has_its_first_kept_pair_and_a_corpus_cached_without_one_opens(tmp_path):
    german, english = b"\nProbe\n" + b"lang " * 200 + b"\nHund\n", b"a\ntest\nlong\ndog\n"
    job = pair_job(tmp_path, german, english, valid=(b"Ja\n", b"Yes\n"), test=(b"Probe", b"test"))
    expected = [["Hund", "dog"], ["Ja", "Yes"], ["Probe", "test"]]
    corpus = prepared(job)
    assert [count["first"] for count in corpus.counts] == expected

    manifest = json.loads((corpus.folder / "manifest.json").read_bytes())
    for part in (manifest, *manifest["counts"]):
        part.pop("findings" if part is manifest else "first")
    (corpus.folder / "manifest.json").write_text(json.dumps(manifest))
    assert first_text(corpus.counts[0]) == "first: de 'Hund', en 'dog'"
    assert "not recorded" in first_text(prepared(job).counts[0])


def test_a_stored_run_is_told_that_its_file_is_now_read_differently(tmp_path, caplog):
    files = [b"<url>a</url>\nJa\n", b"<url>a</url>\nYes\n"]
    job = pair_job(tmp_path, *files)
    stored = {"data.parallel.0.train.de": hashlib.sha256(files[0]).hexdigest()}
    (folder := load_job(job).folder).mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps({"fingerprints": stored}))
    load_job(job).prepare()
    assert "other text as data.parallel.0.train.de. Another version of denoisemt" in caplog.text
    (tmp_path / "a.tsv").write_text("1\tYes\n2\tNo\n")
    with pytest.raises(InputError, match=r"column 1 of 2 .* Another version of denoisemt"):
        load_job(job, {"data.parallel.0.train": "a.tsv"}).prepare()


@pytest.mark.parametrize(
    ("line", "name"),
    [("我们今天下午去公园散步。", "Chinese"), ("今日は公園を散歩します。", "jpn")],
)
def test_unspaced_text_is_scored_by_its_script_without_its_language(line, name):
    named, unnamed = (denoisemt.score([line[1:]], [line], language=each) for each in (name, ""))
    assert 50 < named.sacrebleu == unnamed.sacrebleu < 100
