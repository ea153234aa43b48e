"""Catalogues that gettext accepts, and XLIFF units that are not translations."""

import pytest
from test_readers import read

from denoisemt import InputError

PAIR = [["Grüße", "Regards"]]
MESSAGE = 'msgid "Regards"\nmsgstr "Grüße"\n'


def catalogue(body=MESSAGE, header="", language="de", charset="UTF-8"):
    fields = f"Language: {language}\\nContent-Type: text/plain; charset={charset}\\n{header}"
    return f'msgid ""\nmsgstr "{fields}"\n\n{body}'


VALID = {
    "seconds": catalogue(header="PO-Revision-Date: 2024-03-05 08:15:30+0100\\n"),
    "template": catalogue(header="Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"),
    "previous": catalogue(f'#, fuzzy\n#~| msgid "a"\n#~ msgid "b"\n#~ msgstr "c"\n\n{MESSAGE}'),
    "octal": catalogue('msgid "Regards"\nmsgstr "Gr\\303"\n"\\274\\303\\237e"'),
    "hexadecimal": catalogue('msgid "Regards"\nmsgstr "Gr\\xc3\\xbcße"'),
    "octal Latin-1": catalogue('msgid "Regards"\nmsgstr "Gr\\374\\337e"', charset="ISO-8859-1"),
    "one line": catalogue('msgid"Regards" msgstr "Grü" "ße" # a note'),
    "continued": catalogue('msgid "Regards"\nmsgstr "Grü\\\nße"'),
    "domain": 'domain "letters"\n' + catalogue(),
    "CR": catalogue(f"# A note\n{MESSAGE}").replace("\n", "\r"),
    "locale": catalogue(language="de_AT.UTF-8@euro"),
}


@pytest.mark.parametrize("kind", VALID)
def test_a_catalogue_that_gettext_accepts_is_read(tmp_path, kind):
    assert read(tmp_path, "a.po", VALID[kind].encode()) == PAIR


def test_a_catalogue_is_read_in_the_charset_that_it_declares(tmp_path):
    for encoding in ("latin-1", "utf-8"):
        assert read(tmp_path, "a.po", catalogue(charset="ISO-8859-1").encode(encoding)) == PAIR
    with pytest.raises(InputError, match="line 5: byte 0xfc is not UTF-8"):
        read(tmp_path, "a.po", catalogue().encode("latin-1"))
    with pytest.raises(InputError, match="line 4: the escaped bytes are not UTF-8"):
        read(tmp_path, "a.po", catalogue('msgid "a"\nmsgstr "\\374"').encode())


@pytest.mark.parametrize(
    ("locale", "right", "wrong"),
    [
        ("sr@latin", "sr-latn", "sr-cyrl"),
        ("sr_RS@ijekavianlatin", "sr", "sr-cyrl"),
        ("uz@cyrillic", "uz@cyrillic", "uz-latn"),
    ],
)
def test_a_locale_s_modifier_names_its_script(tmp_path, locale, right, wrong):
    table = f"en,{locale}\nRegards,Grüße\n"
    named = f"text_en,text_{locale}\nRegards,Grüße\n"
    files = {"a.po": catalogue(language=locale), "a.csv": table, "b.csv": named}
    for name, content in files.items():
        assert read(tmp_path, name, content.encode(), (right, "en")) == PAIR
        with pytest.raises(InputError, match=f"expected {wrong} and en, but found .*{locale}'"):
            read(tmp_path, name, content.encode(), (wrong, "en"))


def test_xliff_pairs_only_what_is_translated(tmp_path):
    def marked(*texts):
        return " ".join(f'<mrk mtype="seg" mid="{n}">{x}</mrk>' for n, x in texts)

    source = f"<source>Hi. Bye.</source><seg-source>{marked((1, 'Hi.'), (2, 'Bye.'))}</seg-source>"
    content = f"""<xliff version="1.2"><file source-language="en" target-language="de"><body>
<trans-unit restype="x-gettext-domain-header"><source>Language: de</source>
<target>Language: de</target></trans-unit>
<trans-unit>{source}<target>{marked((1, "Hallo."), (2, ""))}</target></trans-unit>
<trans-unit>{source}<target><g id="1">{marked((2, "Ade."))}</g></target></trans-unit>
<trans-unit>{source}<target>{marked((1, "Hallo."), (2, "Ade."))}</target></trans-unit>
<trans-unit><source>Turn the</source><target equiv-trans="no">Das Licht</target></trans-unit>
<group merged-trans="yes"><trans-unit><source>light on</source><target>einschalten</target>
</trans-unit></group>
</body></file></xliff>"""
    assert read(tmp_path, "a.xlf", content.encode()) == [
        *(["Hallo.", "Hi."], ["", "Bye."], ["", "Hi."], ["Ade.", "Bye."]),
        *(["Hallo. Ade.", "Hi. Bye."], ["", "Turn the"], ["", "light on"]),
    ]
