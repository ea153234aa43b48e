"""The formats of IWSLT, WMT and translation tools."""

import gzip

import pytest
from test_readers import job_on, read, rows_of, tmx, zipped

from bare import monolingual_job, pair_job, pairs_of, prepared
from denoisemt import InputError
from denoisemt.data.readers.markup import MAX_UNIT_BYTES
from denoisemt.data.readers.po import MAX_BYTES

PAIRS = [["Salz & Pfeffer.", "Salt & pepper."], ["Drei ist < vier.", "Three is < four."]]
GERMAN, ENGLISH = zip(*PAIRS, strict=True)


def segments(lines, first=1):
    escaped = (line.replace("&", "&amp;").replace("<", "&lt;") for line in lines)
    return "".join(f'<seg id="{n}"> {line} </seg>\n' for n, line in enumerate(escaped, first))


def iwslt(lines, kind="srcset", language=""):
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<mteval>\n<{kind} setid="t" {language}>\n'
        f'<doc docid="7">\n<title>Q & A</title>\n{segments(lines)}</doc>\n</{kind}>\n</mteval>\n'
    )


def sgml(*references, kind="refset"):
    documents = (
        f'<DOC docid="news" sysid=ref{n}>\n<p>\n'
        + "".join(f"<seg id={n}>{line}</seg>\n" for n, line in enumerate(lines, 1))
        + "</p>\n</DOC>\n"
        for n, lines in enumerate(references)
    )
    return f'<{kind} setid="t" srclang="any">\n{"".join(documents)}</{kind}>\n'


def tags(lines, extra=""):
    head = "<url>https://example.org/7</url>\n<talkid>7</talkid>\n<title>Spices</title>\n"
    return head + extra + "".join(f"{line}\n" for line in lines)


def sides(folder, german, english):
    (folder / "a.de").write_text(german, encoding="utf-8")
    (folder / "a.en.gz").write_bytes(gzip.compress(english.encode()))
    return ["a.de", "a.en.gz"]


SIDES = {
    "IWSLT XML": (iwslt(GERMAN, language='srclang="german"'), iwslt(ENGLISH, "refset")),
    "SGML": (sgml(GERMAN, kind="srcset"), sgml(ENGLISH, ["Other.", "Words."])),
    "SGML laid out otherwise": (
        sgml(GERMAN).replace("\n", "").replace(" & ", " &amp;\n  "),
        "\ufeff" + sgml(ENGLISH).replace("\n", "\r\n").replace("& ", "&#38; "),
    ),
    "train.tags": (tags(GERMAN), tags(ENGLISH, '<reviewer href="x">A name</reviewer>\n')),
    "train.tags of 2017": (f'<doc docid="7">\n{tags(GERMAN)}</doc>\n', tags(ENGLISH)),
    "markup beside lines": (iwslt(GERMAN), "\n".join(ENGLISH)),
}


@pytest.mark.parametrize("kind", SIDES)
def test_marked_up_sides_give_only_their_segments(tmp_path, kind):
    assert rows_of(tmp_path, sides(tmp_path, *SIDES[kind])) == PAIRS


def test_markup_has_the_fingerprint_of_its_text_and_may_be_monolingual(tmp_path):
    plain = ["".join(f"{line}\n" for line in side).encode() for side in (GERMAN, ENGLISH)]
    marked = [side.encode() for side in SIDES["SGML"]]
    corpora = [prepared(pair_job(tmp_path, *each)) for each in (plain, marked)]
    assert corpora[0].fingerprints == corpora[1].fingerprints
    corpus = prepared(monolingual_job(tmp_path, *marked, valid=(b"a", b"b")))
    assert [len(side) for side in corpus.monolingual] == [2, 2]


def test_lines_that_start_with_a_tag_stay_lines(tmp_path):
    pair = ["<title>Hallo</title> <seg>", "<url> is a placeholder"]
    assert rows_of(tmp_path, sides(tmp_path, *pair)) == [pair]


@pytest.mark.parametrize(
    ("german", "english", "message"),
    [
        (iwslt(GERMAN), iwslt(ENGLISH[:1]), r"a\.de has 2 segments, but .* has 1"),
        (
            iwslt(GERMAN),
            iwslt(ENGLISH).replace('"2"', '"3"'),
            r"line 7: .* segment 2, .* segment 3",
        ),
        (iwslt(ENGLISH, language='srclang="english"'), iwslt(GERMAN), "says that it is english"),
        (sgml(GERMAN).replace("</seg>", "", 1), sgml(ENGLISH), "line 4: a <seg> is not closed"),
        (sgml(["a&nbsp;b"]), sgml(["a"]), "line 4: the entity nbsp is not expanded"),
        (iwslt(["a"]).replace(" a ", "&x;"), "a", "line 6: not valid XML: Entity 'x'"),
        (
            '<!DOCTYPE mteval [<!ENTITY x "y">]><mteval><seg>a</seg></mteval>',
            "a",
            "the entity x is not expanded",
        ),
        ('<!DOCTYPE refset [<!ENTITY x "y">]>' + sgml(["&x;"]), "a", "the entity x is not"),
        (sgml(["a long line\n" * 90_000]), "a", "line 4: longer than the limit"),
    ],
    ids=range(9),
)
def test_marked_up_sides_that_would_be_misread_are_refused(tmp_path, german, english, message):
    with pytest.raises(InputError, match=message):
        rows_of(tmp_path, sides(tmp_path, german, english))


OTHERS = ["Salt and pepper.", "Three is less."]
WMT = f"""<?xml version="1.0"?>\n<dataset id="t"><collection id="general"><doc id="a">
<src lang="de"><p>{segments(GERMAN)}</p></src>
<hyp lang="en" system="x"><p>{segments(["Not", "these"])}</p></hyp>
<ref lang="en" translator="A"><p>{segments(ENGLISH)}</p></ref>
<ref lang="en" translator="B"><p>{segments(OTHERS[1:], 2)}</p></ref></doc>
<doc id="b" testsuite="x"><src lang="de">{segments(["Nein"])}</src></doc></collection></dataset>"""


def test_all_references_score_and_the_first_trains(tmp_path):
    (tmp_path / "wmt.xml").write_text(WMT, encoding="utf-8")
    job = job_on(tmp_path, "wmt.xml", ("en", "de"))
    files = sides(tmp_path, sgml(GERMAN, kind="srcset"), sgml(ENGLISH, OTHERS))
    job["data"]["parallel"][0] |= {"valid": files[::-1], "test": "wmt.xml"}
    corpus = prepared(job, {"data.drop_overlap": False})
    assert pairs_of(corpus) == list(zip(ENGLISH, GERMAN, strict=True))
    for split, second in {"valid": OTHERS, "test": [ENGLISH[0], OTHERS[1]]}.items():
        into_german, into_english = corpus.directions(split)
        assert (into_german.sources, into_german.all_references) == ([*ENGLISH], [[*GERMAN]])
        assert (into_english.sources, into_english.all_references) == (
            [*GERMAN],
            [[*ENGLISH], second],
        )


XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de"><body><group>
<trans-unit id="1"><source>A <g id="1">red</g><x ctype="lb"/>door<x id="2"/></source>
<target>Eine <bpt>&lt;b></bpt><mrk mtype="term">rote</mrk><ph>&lt;br/></ph>Tür</target>
<note>A note</note><alt-trans><source>No</source><target>Nein</target></alt-trans></trans-unit>
<trans-unit id="2" translate="no"><source>Acme</source></trans-unit>
<trans-unit id="3"><source>Open</source><target state="new">Open</target></trans-unit>
</group></body></file><file source-language="de" target-language="en"><body>
<trans-unit id="1"><source>Zu</source><target>Shut</target></trans-unit></body></file></xliff>"""
XLIFF_2 = """<x:xliff version="2.0" xmlns:x="urn:oasis:names:tc:xliff:document:2.0"
srcLang="en" trgLang="de"><x:file><x:unit id="1"><x:notes><x:note>A note</x:note></x:notes>
<x:originalData><x:data id="d">&lt;br/></x:data></x:originalData>
<x:segment><x:source>A <x:pc id="1">red</x:pc><x:ph dataRef="d"/>door</x:source>
<x:target>Eine <x:sc/>rote<x:ec/><x:ph subType="xlf:lb"/>Tür</x:target></x:segment>
<x:ignorable><x:source> </x:source></x:ignorable><x:segment><x:source>Open</x:source></x:segment>
<x:segment><x:source>Shut</x:source><x:target>Zu</x:target></x:segment></x:unit></x:file></x:xliff>"""
CATALOGUE = r"""# A comment
msgid ""
msgstr "Language: de_DE\nPlural-Forms: nplurals=2; plural=(n != 1);\n"

msgctxt "house"
msgid ""
"A red\n"
"door"
msgstr "Eine rote Tür"

#, fuzzy
msgid "Open"
msgstr "Ofen"

msgid "Shut"
msgstr "Zu"

#~ msgid "Old"
#~ msgstr "Alt"
"""
DOORS = [["Eine rote Tür", "A red door"], ["", "Open"], ["Zu", "Shut"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.xlf", XLIFF_1), ("a.sdlxliff", XLIFF_1), ("a.xml", XLIFF_2), ("de.po", CATALOGUE)],
    ids=["1.2", "a tool's own suffix", "2.0", "po"],
)
def test_a_translation_tool_s_file_gives_its_translations(tmp_path, name, content):
    assert read(tmp_path, name, content.encode()) == DOORS
    with pytest.raises(InputError, match=r"line \d+: expected fr and en, but found"):
        read(tmp_path, name, content.encode(), ("fr", "en"))


def test_columns_settle_a_file_that_does_not_name_a_language(tmp_path):
    for name, content, columns in (
        ("a.po", CATALOGUE.replace("Language: de_DE\\n", ""), ["msgstr", "msgid"]),
        ("a.xlf", XLIFF_2.replace('trgLang="de"', ""), ["target", "source"]),
    ):
        with pytest.raises(InputError, match=f"found 'en', '{columns[0]}'.* give columns"):
            read(tmp_path, name, content.encode())
        assert read(tmp_path, name, content.encode(), columns=columns) == DOORS


def test_a_catalogue_s_plurals_follow_its_rule(tmp_path):
    content = (
        'msgid ""\nmsgstr "Language: de\\nX-Source-Language: fr\\n'
        'Plural-Forms: nplurals=3; plural=(n == 0 ? 0 : n == 1 ? 1 : 2);\\n"\n'
        'msgid "une porte"\nmsgid_plural "des portes"\n'
        'msgstr[0] "keine Tür"\nmsgstr[1] "eine Tür"\nmsgstr[2] "Türen"\n'
    )
    expected = [["eine Tür", "une porte"], ["Türen", "des portes"]]
    assert read(tmp_path, "a.po", content.encode(), ("de", "fr")) == expected


@pytest.mark.parametrize("code", ["<ph>&lt;br/&gt;</ph>", '<ph type="lb"/>', "<ph>\n</ph>"])
def test_a_line_break_in_a_memory_s_code_keeps_words_apart(tmp_path, code):
    content = tmx([{"de": f"Tür{code}zu {code}bitte", "en": "door<ph>{1}</ph>s"}])
    assert read(tmp_path, "a.tmx", content) == [["Tür zu bitte", "doors"]]


@pytest.mark.parametrize("encoding", ["Shift_JIS", "EUC-JP", "GB18030"])
def test_a_memory_is_read_in_the_encoding_that_it_declares(tmp_path, encoding):
    units = [{"ja": "雨が降っている。" * 9, "en": "It rains."}] * 500  # several blocks
    content = tmx(units, f'<?xml version="1.0" encoding="{encoding}"?>').decode().encode(encoding)
    assert read(tmp_path, "a.tmx", content, ("ja", "en")) == [[*units[0].values()]] * 500
    with pytest.raises(InputError, match=r"line \d+: not valid XML: .*encoding"):
        read(tmp_path, "a.tmx", content.replace(b"</body>", b"\x81 </body>"), ("ja", "en"))


REFUSED = {
    "a.ods": (zipped(b""), "workbooks are not read; save the sheet as CSV"),
    "a.csv": (zipped(b""), "its name does not say so"),
    "a.docx": (zipped(b""), "documents are not read"),
    "a.srt": (b"1\n00:00:01,000 --> 00:00:02,000\nHallo\n", "subtitles are not read"),
    "a.mo": (b"\xde\x12\x04\x95\0", "msgunfmt"),
    "a.xml": (b'<?xml version="1.0"?><resources/>', "this kind of XML is not read"),
    "a.sgm": (sgml(GERMAN).encode(), "SGML holds one language; give a list"),
    "cut.po": (CATALOGUE.replace('"Zu"', '"Zu').encode(), "line 16: expected a comment, or a"),
    "half.po": (CATALOGUE.replace('msgstr "Zu"', "").encode(), "line 15: missing msgstr"),
    "keys.po": (b'msgid ""\nmsgstr "Language: de"\nmsgid "door.shut"\nmsgstr "Zu"', "not text"),
    "laughs.xlf": (
        b'<!DOCTYPE xliff [<!ENTITY a "ha">]><xliff><unit/></xliff>',
        "the entity a is not expanded",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_is_not_read_is_refused_with_a_way_out(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=f"{name}[:,] .*{cause}"):
        read(tmp_path, name, content)


def test_what_would_have_to_be_held_in_memory_has_a_limit(tmp_path):
    with pytest.raises(InputError, match=f"at most {MAX_BYTES:,} bytes"):
        read(tmp_path, "a.po", CATALOGUE.encode() + b"\n" * MAX_BYTES)
    with pytest.raises(InputError, match=f"limit of {MAX_UNIT_BYTES:,} bytes"):
        read(tmp_path, "a.xlf", b"<xliff><unit>" + (b"<a>" + b"a" * 10**6 + b"</a>") * 21)
