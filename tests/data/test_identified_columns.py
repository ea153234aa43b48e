"""A table is read when its columns are identified, and refused otherwise."""

import io
import json

import pyarrow
import pyarrow.ipc
import pytest
from test_readers import json_lines, parquet, read, rows_of, spreadsheet, tsv

from denoisemt import InputError

PAIRS = [
    ["Der Zug kommt heute später.", "The train is late today."],
    ["Wir kochen eine warme Suppe.", "We are cooking a hot soup."],
    ["Mein Bruder sucht den Schlüssel.", "My brother is looking for the key."],
    ["Im Garten blühen die Rosen.", "The roses bloom in the garden."],
]
BACKWARD = [pair[::-1] for pair in PAIRS]
GERMAN, ENGLISH = zip(*PAIRS, strict=True)


@pytest.mark.parametrize(
    "header",
    [
        "Original (English)|Translation (German)",
        "Source [en-US]|Target [de-DE]",
        "English sentences|German sentences",
        "English:|German:",
        "Source language: English|Target language: German",
        "EN (US)|DE (Österreich)",
        "English (en-GB)|German (reviewed)",
        "British English|Swiss High German",
        "Anglais|Allemand",
        "Text in English|Text auf Deutsch",
        "The English that we sent|German draft",
        "caption_en|caption_de",
        "Title EN|Title DE",
        "translation.eng_Latn|translation.deu_Latn",
        "englishText|germanText",
        "Ausgangstext (Englisch)|Zieltext (Deutsch)|Notiz",
        "English phrase|German phrase|id",
        "English|German|German notes|de_score",
        "target_text|source_text|source_url",
        "Target|Source|English notes|German notes",
    ],
)
def test_a_header_names_the_languages_among_other_words(tmp_path, header):
    names = header.split("|")
    rows = [row + ["x"] * (len(names) - 2) for row in BACKWARD]
    assert read(tmp_path, "a.csv", spreadsheet([names, *rows])) == PAIRS


@pytest.mark.parametrize(
    ("first", "languages"),
    [
        (["Es regnet", "Llueve de nuevo"], ("de", "es")),
        (["Ich lerne Englisch", "I am learning English"], ("de", "en")),
        (["Englisch und Deutsch", "German and English"], ("de", "en")),
        (["Ja", "Yes"], ("de", "en")),
        (["Quelle", "source"], ("de", "en")),
        (["No me", "Do it"], ("es", "en")),
        (["12", "12"], ("de", "en")),
        (["今天下雨了。", "It rains today."], ("zh", "en")),
    ],
)
def test_a_first_pair_is_not_taken_for_a_header(tmp_path, first, languages):
    assert read(tmp_path, "a.tsv", tsv([first, *PAIRS]), languages) == [first, *PAIRS]


@pytest.mark.parametrize(
    ("language", "right", "wrong"),
    [
        ("pt-br", "Portuguese (Brazil)", "Portuguese (Portugal)"),
        ("pt-pt", "European Portuguese", "Brazilian Portuguese"),
        ("zh-cn", "Chinese (Simplified)", "Chinese (Traditional)"),
        ("zh-hant", "zh_TW", "zh_CN"),
        ("he", "iw", "Arabic"),
    ],
)
def test_a_region_or_script_in_a_heading_counts(tmp_path, language, right, wrong):
    both = [[wrong, "English", right], ["not this", "text", "this one"]]
    assert read(tmp_path, "a.tsv", tsv(both), (language, "en")) == [["this one", "text"]]
    with pytest.raises(InputError, match="line 1: looks like a header"):
        read(tmp_path, "a.tsv", tsv(row[:2] for row in both), (language, "en"))


def test_id_is_indonesian_only_where_it_holds_text(tmp_path):
    pair, languages = ["Kereta itu terlambat.", "The train is late."], ("id", "en")
    assert read(tmp_path, "a.tsv", tsv([["id", "en"], pair]), languages) == [pair]
    for header in (["id", "Indonesian", "en"], ["id", "source", "target"]):
        assert read(tmp_path, "a.tsv", tsv([header, ["1", *pair]]), languages) == [pair]
    with pytest.raises(InputError, match="taken for id holds numbers, codes or URLs such as '7'"):
        read(tmp_path, "a.jsonl", json_lines([{"id": 7, "en": "a", "ours": "b"}]), languages)


def coded(source_code, target_code, source, target):
    """Records of PAIRS in both directions, and one in other languages."""
    rows = [("en", "de", *BACKWARD[0]), ("deu", "eng", *PAIRS[1]), ("fr", "en", "Oui", "Yes")]
    rows += [("English", "German", *BACKWARD[2]), ("de-AT", "en", *PAIRS[3])]
    return [dict(zip((source_code, target_code, source, target), r, strict=True)) for r in rows]


def as_table(records, *order):
    return tsv([order, *([record[key] for key in order] for record in records)])


USUAL = coded("source_language", "target_language", "source", "target")
CODED = {
    "usual.jsonl": json_lines(USUAL),
    "sorted.json": json.dumps(USUAL, sort_keys=True).encode(),
    "usual.parquet": parquet(coded("sourceLang", "targetlang", "sourceString", "targetString")),
    "prompts.jsonl": json_lines(coded("src_lang", "tgt_lang", "input", "output")),
    "one code.jsonl": json_lines({"target": a, "source": b, "target_lang": "de"} for a, b in PAIRS),
    "pair.jsonl": json_lines({"lp": "en-de_DE", "source": b, "target": a} for a, b in PAIRS),
    "tatoeba.txt": tsv(record.values() for record in USUAL),
    "interleaved.tsv": tsv(["eng", b, "deu", a] for a, b in PAIRS),
    "headed.tsv": as_table(USUAL, "target_language", "source", "source_language", "target"),
    "numbered.tsv": as_table(coded("l1", "l2", "t1", "t2"), "l1", "l2", "t1", "t2"),
    "ignored.tsv": tsv([["a", "b", "de", "en"], *(["en", "de", *pair] for pair in PAIRS)]),
}


@pytest.mark.parametrize("name", CODED)
def test_rows_that_name_their_languages_are_read_by_them(tmp_path, name):
    assert read(tmp_path, name, CODED[name]) == PAIRS


def test_rows_in_other_languages_are_counted_and_columns_overrule_codes(tmp_path, caplog):
    read(tmp_path, "a.tsv", CODED["tatoeba.txt"])
    assert "a.tsv: 1 rows name other languages" in caplog.text
    assert read(tmp_path, "a.tsv", CODED["tatoeba.txt"], columns=[3, 4])[0] == BACKWARD[0]
    lacking = [{key: value for key, value in USUAL[0].items() if key != "target"}, *USUAL]
    assert read(tmp_path, "a.jsonl", json_lines(lacking)) == [["", ENGLISH[0]], *PAIRS]


def beside_english(cells):
    return tsv(zip(cells, ENGLISH, strict=True))


OTHER = {"source_language": "fr", "target_language": "es", "source": "Oui", "target": "Sí"}
UNIDENTIFIED = [
    ("a.tsv", tsv([["French phrases", "Spanish phrases"], *PAIRS]), "looks like a header"),
    ("a.tsv", tsv([["Français", "Español"], *PAIRS]), "looks like a header"),
    ("a.tsv", tsv([["English", "Bedeutung"], *BACKWARD]), "looks like a header"),
    ("a.tsv", tsv([["English", "Ours", "German notes"], ["a", "b", "c"]]), "looks like a header"),
    ("a.tsv", beside_english(["1", "2", "3", "4"]), "column 1 of 2 may be something else"),
    ("a.tsv", beside_english(f"Row {n}" for n in range(4)), "column 1 of 2"),
    ("a.tsv", beside_english(["menu.open", "btn_ok", "homeTitle", "title"]), "column 1 of 2"),
    ("a.tsv", beside_english(["late", "soup", "nav-key", "roses"]), "column 1 of 2"),
    ("a.tsv", beside_english(f"https://example.org/{x}" for x in "äbcd"), "column 1 of 2"),
    ("a.tsv", tsv([a, "0.93"] for a in GERMAN), "column 2 of 2"),
    ("a.tsv", tsv([str(n), a, str(n), b] for n, (a, b) in enumerate(PAIRS)), "such as [2, 4]"),
    ("a.tsv", tsv(["deu", "eng", a] for a in GERMAN), "codes or URLs such as 'deu'"),
    ("a.tsv", tsv(["fra", "spa", *pair] for pair in PAIRS), "expected de and en"),
    ("a.tsv", tsv([["source", "target"], *([f"a/{n}", "b"] for n in range(3))]), "not text"),
    ("a.jsonl", json_lines([USUAL[0] | {"target_language": "xal"}]), "but found 'en', 'xal'"),
    ("a.jsonl", json_lines([OTHER]), "line 1: expected de and en, but found 'fr', 'es'"),
]


@pytest.mark.parametrize(("name", "content", "cause"), UNIDENTIFIED, ids=range(len(UNIDENTIFIED)))
def test_columns_that_are_not_identified_are_refused_with_the_option(
    tmp_path, name, content, cause
):
    with pytest.raises(InputError, match="give columns") as refusal:
        read(tmp_path, name, content)
    assert cause in str(refusal.value)


def test_a_third_column_draws_a_warning_if_it_holds_text(tmp_path, caplog):
    assert read(tmp_path, "a.tsv", tsv([*pair, "0.93"] for pair in PAIRS)) == PAIRS
    assert not caplog.text
    assert read(tmp_path, "a.tsv", tsv([*pair, pair[0]] for pair in PAIRS)) == PAIRS
    assert "the first two of 3 columns of text are read" in caplog.text


def test_three_bars_separate_a_pair(tmp_path):
    pairs = [['"Ja, a|b', "Yes;\tno"], *PAIRS]
    lines = "".join(f"{a} ||| {b}\n" for a, b in pairs).encode()
    assert read(tmp_path, "corpus.de-en", lines) == pairs
    assert read(tmp_path, "a.csv", lines, separator="|||") == pairs
    with pytest.raises(InputError, match=r"line 6: has 3 cells, not 2: is there a '\|\|\|'"):
        read(tmp_path, "a.txt", lines + b"a ||| b ||| c\n")


@pytest.mark.parametrize("writer", [pyarrow.ipc.new_stream, pyarrow.ipc.new_file])
def test_a_data_set_in_arrow_files_is_read(tmp_path, writer):
    table = pyarrow.Table.from_pylist([{"translation": {"en": b, "de": a}} for a, b in PAIRS])
    with writer(file := io.BytesIO(), table.schema) as arrow:
        arrow.write_table(table)
    assert read(tmp_path, "a file with no suffix", file.getvalue()) == PAIRS
    (tmp_path / "set").mkdir()
    (tmp_path / "set/train.arrow").write_bytes(file.getvalue())
    assert rows_of(tmp_path, {"hub": "set"}) == PAIRS


def test_a_data_set_saved_to_disk_is_read_and_one_with_a_script_is_refused(tmp_path):
    from datasets import Dataset, DatasetDict

    train = Dataset.from_dict({"en": ENGLISH, "de": GERMAN})
    DatasetDict(train=train).save_to_disk(tmp_path / "saved", num_shards={"train": 2})
    assert rows_of(tmp_path, {"hub": "saved"}) == PAIRS
    (tmp_path / "talks").mkdir()
    (tmp_path / "talks/talks.py").write_text("raise SystemExit")
    with pytest.raises(InputError, match=r"talks: this data set needs a script.*refs/convert"):
        rows_of(tmp_path, {"hub": "talks"})
