import bz2
import csv
import gzip
import io
import json
import lzma
import tempfile
import zipfile
from pathlib import Path
from unicodedata import normalize
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet
import pytest

from bare import pair_job, prepared
from denoisemt import InputError
from denoisemt.data.heldout import composed
from denoisemt.data.settings import ParallelSettings, SourceSettings
from denoisemt.data.texts import locate_text, read_rows

PAIRS = [
    ['"Nein", sagte er; dann ging er.', '"No," he said; then he left.'],
    ["NA", "null"],
    ["007", "1.50"],
    ["2024-01-02", "2024-01-02 10:00:00"],
    ["Das Café ist zu & dunkel.", 'It is 5" <tall>.'],
    ['"Ein offenes Zitat', "=1+1"],
    ["eins\x85zwei", "one\u2028two"],
]
RECORDS = [{"de": german, "en": english} for german, english in PAIRS]
PLAIN = [["Ein Hund läuft.", "A dog runs."], ["Es regnet.", "It rains."], ["Danke", "Thanks"]]


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows).encode()


def spreadsheet(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def json_lines(records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records).encode()


def parquet(records):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file)
    return file.getvalue()


def tmx(units, head=""):
    """A unit maps codes to XML."""
    body = "\n".join(
        "<tu>"
        + "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit.items())
        + "</tu>"
        for unit in units
    )
    return f'{head}<tmx version="1.4"><header/><body>\n{body}</body></tmx>'.encode()


def zipped(content, names=("pairs.tsv",)):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


def job_on(folder, source, languages=("de", "en")):
    entry = {"languages": list(languages), "train": source}
    return {
        "run": {"root": str(folder / "runs")},
        "data": {"root": str(folder), "parallel": [entry]},
    }


def rows_of(folder, source, languages=("de", "en")):
    if isinstance(source, dict):
        source = SourceSettings(**source)
    entry = ParallelSettings(languages, tuple(source) if isinstance(source, list) else source)
    with tempfile.TemporaryDirectory() as cache:
        return [*map(composed, read_rows(locate_text(entry, "train", str(folder), Path(cache))))]


def read(folder, name, content, languages=("de", "en"), **options):
    (folder / name).write_bytes(content)
    return rows_of(folder, {"file": name, **options} if options else name, languages)


HEADED = [["de", "en"], *PAIRS]
UNITS = [{"EN-us": escape(english), "de_DE": escape(german)} for german, english in PAIRS]
FORMATS = {
    "bare.tsv": tsv(PAIRS),
    "headed.txt": tsv(HEADED),
    "swapped.tsv": tsv([["id", "EN", "note", "De"], *(["1", b, "", a] for a, b in PAIRS)]),
    "bare.csv": spreadsheet(PAIRS),
    "headed.CSV": spreadsheet(HEADED),
    "flat.jsonl": json_lines(RECORDS),
    "hub.jsonl": json_lines({"id": 1, "translation": each} for each in RECORDS),
    "lines.json": json_lines(RECORDS),
    "list.json": json.dumps(RECORDS, indent=2).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}).encode(),
    "flat [1].parquet": parquet(RECORDS),
    "hub.parquet": parquet([{"id": 1, "translation": each} for each in RECORDS]),
    "memory.tmx": tmx(UNITS),
    "trados.tmx": tmx(UNITS, '<?xml version="1.0" encoding="UTF-16"?>').decode().encode("utf-16"),
    "memory.tmx.gz": gzip.compress(tmx(UNITS)),
    "pairs.csv.bz2": bz2.compress(spreadsheet(HEADED)),
    "pairs.jsonl.xz": lzma.compress(json_lines(RECORDS)),
    "pairs.tsv.zst": pyarrow.compress(tsv(PAIRS), "zstd", asbytes=True),
    "pairs.zip": zipped(tsv(PAIRS)),
}


def test_the_same_corpus_in_each_format_has_the_same_fingerprints_and_token_ids(tmp_path):
    sides = ["".join(f"{line}\n" for line in side).encode() for side in zip(*PAIRS, strict=True)]
    aligned = prepared(pair_job(tmp_path / "lines", *sides))
    assert len(aligned.training[0][0]) == len(PAIRS)
    for name, content in FORMATS.items():
        assert read(tmp_path, name, content) == PAIRS, name
        table = prepared(job_on(tmp_path, name))
        assert table.fingerprints == aligned.fingerprints, name
    for ours, theirs in zip(table.training[0], aligned.training[0], strict=True):
        assert ours.tokens.tolist() == theirs.tokens.tolist()
        assert ours.offsets.tolist() == theirs.offsets.tolist()


SAVED = {
    "byte-order mark": b"\xef\xbb\xbf" + spreadsheet(HEADED),
    "LF": spreadsheet(HEADED, lineterminator="\n"),
    "semicolons": spreadsheet(HEADED, delimiter=";"),
    "semicolons and no header": spreadsheet(PAIRS, delimiter=";"),
    "tabs": spreadsheet(HEADED, delimiter="\t"),
    "declared separator": b"sep=|\r\n" + spreadsheet(HEADED, delimiter="|"),
    "all quoted": spreadsheet(HEADED, quoting=csv.QUOTE_ALL),
    "blank rows": spreadsheet([[], HEADED[0], ["", ""], *PAIRS[:2], [], *PAIRS[2:], ["", ""]]),
    "title": spreadsheet([["Glossary, 2024"], [], *HEADED]),
    "padded title": spreadsheet([["Glossary", ""], ["", ""], *HEADED], delimiter=";"),
    "empty columns": spreadsheet([["", *row, "", ""] for row in HEADED]),
    "joined files": spreadsheet([*HEADED[:3], HEADED[0], *HEADED[3:]]),
    "decomposed accents": normalize("NFD", spreadsheet(HEADED).decode()).encode(),
} | {
    " and ".join(header): spreadsheet([header, *(pair[::-1] for pair in PAIRS)])
    for header in (
        [" EN ", "De"],
        ["en-GB", "de_AT"],
        ["English", "GERMAN"],
        ["Englisch", "Deutsch"],
        ["English (US)", "German (Germany)"],
        ["eng_Latn", "deu_Latn"],
        ["text_en", "German sentence"],
        ["Target", "Source"],
    )
}


@pytest.mark.parametrize("way", SAVED)
def test_a_sheet_saved_another_way_gives_the_clean_result(tmp_path, way):
    assert read(tmp_path, "sheet.csv", SAVED[way]) == PAIRS


def test_options_settle_what_a_table_leaves_open(tmp_path):
    numbered = [[str(n), *pair] for n, pair in enumerate(PLAIN)]
    assert read(tmp_path, "a.tsv", tsv(numbered), columns=[2, 3]) == PLAIN
    headed = tsv([["n", "Original", "Ours"], *numbered])
    assert read(tmp_path, "a.tsv", headed, columns=["original", "OURS"]) == PLAIN
    assert read(tmp_path, "a.tsv", headed, columns=[2, 3], header=True) == PLAIN
    assert read(tmp_path, "a.tsv", tsv([["de", "en"]]), header=False) == [["de", "en"]]
    with pytest.raises(InputError, match="line 1: has 2 of the 3 columns needed"):
        read(tmp_path, "a.tsv", tsv(HEADED), columns=[2, 3])
    assert read(tmp_path, "a.csv", b"a,b;c\n", separator=";") == [["a,b", "c"]]
    quoted = spreadsheet(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL)
    assert read(tmp_path, "a.tsv", quoted, format="csv") == PAIRS
    assert read(tmp_path, "a.json", b'[{"q": "x", "a": 1.50}]', columns=["q", "a"]) == [
        ["x", "1.50"]
    ]


def test_a_tsv_that_a_spreadsheet_saved_loses_its_quoting(tmp_path, caplog):
    content = spreadsheet(PAIRS, delimiter="\t")
    assert read(tmp_path, "a.tsv", content) == PAIRS
    all_quoted = spreadsheet(PLAIN, delimiter="\t", quoting=csv.QUOTE_ALL)
    assert read(tmp_path, "a.tsv", all_quoted) == PLAIN
    assert read(tmp_path, "a.tsv", content, format="tsv")[0][0].startswith('"""Nein""')
    speech = [*PLAIN, ['"Ja, gern."', '"Yes, gladly."']]
    assert read(tmp_path, "a.tsv", tsv(speech)) == speech
    assert not caplog.text
    read(tmp_path, "a.tsv", tsv(PLAIN * 70) + content)
    assert "a.tsv, line 211: a cell has doubled quotes" in caplog.text


def test_a_further_column_after_three_bars_is_not_taken_for_text(tmp_path):
    content = "".join(f"{a} ||| {b}|checked\n" for a, b in PLAIN).encode()
    with pytest.raises(InputError, match="line 1: every row has a single"):
        read(tmp_path, "a.txt", content)
    assert read(tmp_path, "a.txt", content, separator="|||")[2] == ["Danke", "Thanks|checked"]
    assert len(read(tmp_path, "a.txt", content + b"Ja ||| Yes\n")) == 4


def test_a_line_break_in_a_cell_is_a_space_and_a_missing_side_is_empty(tmp_path):
    expected = [["a b", "c\rd"], ["e", ""]]
    assert read(tmp_path, "a.csv", b'de,en\n"a\r\nb",c\rd\ne\n') == expected
    assert (
        read(tmp_path, "a.jsonl", json_lines([{"de": "a\nb", "en": "c\rd"}, {"de": "e"}]))
        == expected
    )
    records = [{"de": "a\nb", "en": "c\rd"}, {"de": "e", "en": None}]
    assert read(tmp_path, "a.parquet", parquet(records)) == expected
    units = [{"de": "a\n  b", "en": "c&#13;d", "fr": "x"}, {"de": "e"}]
    assert read(tmp_path, "a.tmx", tmx(units)) == expected


def test_parquet_may_hold_text_as_bytes_beside_columns_that_are_not_text(tmp_path):
    records = [{"de": a.encode(), "en": b, "image": b"\xff", "scores": [1.5]} for a, b in PLAIN]
    assert read(tmp_path, "a.parquet", parquet(records)) == PLAIN


def test_a_memory_s_formatting_codes_are_not_text(tmp_path):
    german = '<bpt i="1">&lt;b&gt;</bpt>Ein<ept i="1">&lt;/b&gt;</ept> <hi>Hund</hi><ph>{1}</ph>'
    content = tmx([{"de": german, "en": "A dog"}], '<!DOCTYPE tmx SYSTEM "tmx14.dtd">')
    assert read(tmp_path, "a.tmx", content) == [["Ein Hund", "A dog"]]


def test_a_region_picks_among_variants(tmp_path):
    content = tmx([{"pt-BR": "trem", "pt-PT": "comboio", "en": "train"}])
    assert read(tmp_path, "a.tmx", content, ("pt_br", "en-US")) == [["trem", "train"]]
    with pytest.raises(InputError, match="line 2: 'pt-BR' and 'pt-PT' could each be pt"):
        read(tmp_path, "a.tmx", content, ("pt", "en"))
    with pytest.raises(InputError, match="expected pt-ao and en, but found 'pt-BR', 'pt-PT'"):
        read(tmp_path, "a.tmx", content, ("pt-ao", "en"))


LAUGHS = '<!DOCTYPE tmx [<!ENTITY a "ha"><!ENTITY b "&a;&a;&a;">]>'
REFUSED = [
    ("a.tsv", tsv([["fr", "en"], *PLAIN]), "line 1: looks like a header: expected de and en"),
    ("a.tsv", tsv([["Text", "Translation"], *PLAIN]), "line 1: looks like a header"),
    ("a.tsv", tsv([["My glossary"], *PLAIN]), "line 1: has one cell, so it may be a title"),
    ("a.tsv", tsv([str(n), *row] for n, row in enumerate(PLAIN)), "column 1 of 3 may be something"),
    ("a.tsv", tsv(["web", *row] for row in PAIRS), "column 1 of 3 may be something else"),
    ("a.tsv", tsv([*PLAIN, ["a", "b", "c"]]), "line 4: has 3 cells, not 2"),
    ("a.tsv", tsv([*PLAIN, ['"a'], ['b"', "c"]]), "line 4: a quoted cell seems to go on"),
    ("a.tsv", b"one column\nonly\n", "line 1: has 1 of the 2 columns needed"),
    ("a.tsv", b"de\ten\tDE\n", "line 1: 'de' and 'DE' could each be de"),
    ("a.tsv", b"de\ten\n", "has no lines"),
    ("a.csv", b"de,en\nJa, gern,Yes\n", "line 2: has 3 cells, not 2: is there a ','"),
    ("a.csv", b'de,en\na,b\n"c,d\ne,f\n', "line 3: a quoted cell does not end"),
    ("a.csv", b"a,b;c\nd,e;f\n", "',' and ';' could each separate"),
    ("a.csv", "de,en\nCafé,cafe\n".encode("cp1252"), "line 2: byte 0xe9 is not UTF-8"),
    ("a.jsonl", b'{"de": "a", "en": "b"}\n{"de": \n', "line 2: not valid JSON"),
    ("a.jsonl", b'{"de": ["a"], "en": "b"}\n', "line 1: de is not text"),
    ("a.jsonl", b'{"de": "\\ud800", "en": "b"}\n', "line 1: holds half"),
    ("a.jsonl", b'{"fr": "a", "en": "b"}\n', "line 1: expected de and en, but found 'fr', 'en'"),
    ("a.json", b'[{"de": "a", "en": "b"},\n 3]', "record 2: expected an object"),
    ("a.json", b"[" * 100_000, "nested too deeply"),
    ("a.json", json.dumps([{"de": "a" * 10**6, "en": "b"}]).encode(), "record 1: longer than"),
    ("a.parquet", parquet([{"de": 7, "en": "b"}]), "row 1: de is not text, but int64"),
    ("a.parquet", parquet([{"fr": "a", "en": "b"}]), "expected de and en"),
    ("a.parquet", b"de\ten\n", "Parquet"),
    ("a.tmx", tmx([{"de": "&b;", "en": "b"}], LAUGHS), "line 2: the entity a is not expanded"),
    ("a.tmx", tmx([{"de": "&x;"}], '<!DOCTYPE tmx SYSTEM "x.dtd">'), "the entity x is not"),
    (
        "a.tmx",
        tmx([{"de": "&x;"}], '<!DOCTYPE tmx [<!ENTITY x SYSTEM "a.tsv">]>'),
        "the entity x is not",
    ),
    ("a.tmx", tmx([{"de": "a & b"}]), "line 2: not valid XML"),
    ("a.tmx", tmx([{"de": "a" * (10**6 + 1)}]), "line 2: longer than the limit"),
    ("a.zip", zipped(b"a\tb\n", ("a", "b")), "holds 2 files, not one"),
    ("a.xlsx", zipped(b""), "save the sheet as CSV"),
]


@pytest.mark.parametrize(("name", "content", "cause"), REFUSED, ids=[each[2] for each in REFUSED])
def test_what_would_be_misread_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, name, content)
    assert str(refusal.value).startswith(str(tmp_path / name))
    assert cause in str(refusal.value)


def test_globs_are_read_in_order_and_aligned_files_pair_up_by_name(tmp_path):
    for name, (german, english) in zip(("x/1", "x/2", "y/1"), PLAIN, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        for suffix, text in {"de": german, "en": english, "tsv": f"{german}\t{english}"}.items():
            (tmp_path / f"{name}.{suffix}").write_text(text, encoding="utf-8")
    assert rows_of(tmp_path, "**/*.tsv") == PLAIN
    assert rows_of(tmp_path, ["*/?.de", "*/?.en"]) == PLAIN
    (tmp_path / "x/2.en").rename(tmp_path / "x/3.en")
    with pytest.raises(InputError, match=r"x/2\.de has no partner in \*/\?\.en"):
        rows_of(tmp_path, ["*/?.de", "*/?.en"])
    with pytest.raises(InputError, match=r"\*\.csv: no file matches"):
        rows_of(tmp_path, "*.csv")


def plain_lines(path):
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return content.decode().removesuffix("\n").split("\n")


def test_real_tables_give_their_pairs(real_data):
    folder = real_data / "formats"
    anki = [composed(line.split("\t")[:2]) for line in plain_lines(folder / "anki.en-fr.tsv")]
    assert rows_of(folder, "anki.en-fr.tsv", ("en", "fr")) == anki
    records = [json.loads(x)["translation"] for x in plain_lines(folder / "hf-wmt16.en-ro.jsonl")]
    hub = [composed([each["ro"], each["en"]]) for each in records]
    assert rows_of(folder, "hf-wmt16.en-ro.jsonl", ("ro", "en")) == hub
    tree = ElementTree.fromstring(gzip.decompress((folder / "tico19.en-fr.tmx.gz").read_bytes()))
    units = [composed([each.text for each in unit.iter("seg")]) for unit in tree.iter("tu")]
    assert rows_of(folder, "tico19.en-fr.tmx.gz", ("en", "fr")) == units
    assert (len(anki), len(hub), len(units)) == (2000, 16, 3071)


@pytest.mark.parametrize(
    ("stem", "languages", "count"),
    [
        ("formats/europarl-v7.fr-en", ("fr", "en"), 3000),
        ("europarl/europarl-20k.de-en", ("de", "en"), 20_000),
        ("europarl/europarl-20k.fr-en", ("fr", "en"), 20_000),
        ("wmt/newstest2009", ("de", "en"), 2525),
        ("wmt/newstest2009", ("de", "fr"), 2525),
        ("wmt/newstest2013", ("de", "en"), 3000),
        ("wmt/newstest2013", ("fr", "en"), 3000),
        ("wmt/newstest2014.de-en", ("de", "en"), 3003),
        ("wmt/newstest2014.fr-en", ("fr", "en"), 3003),
        ("wmt/newstest2019.de-fr", ("de", "fr"), 1701),
    ],
)
def test_real_aligned_files_give_their_pairs(real_data, stem, languages, count):
    names = [f"{stem}.{language}.gz" for language in languages]
    expected = [*map(composed, zip(*(plain_lines(real_data / n) for n in names), strict=True))]
    assert rows_of(real_data, names, languages) == expected
    assert len(expected) == count
