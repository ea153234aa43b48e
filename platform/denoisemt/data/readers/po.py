"""gettext's `.po` catalogues, read by Babel."""

import gettext
import re
from collections.abc import Iterator

from babel.messages.pofile import PoFileError, read_po

from denoisemt.base.errors import InputError
from denoisemt.data.readers import Row
from denoisemt.data.readers.selection import Selection

MAX_BYTES = 20_000_000  # a catalogue is read whole
_LINE = re.compile(r'#.*|((msgctxt|msgid(_plural)?|msgstr(\[\d+\])?) +)?"([^"\\]|\\.)*+"|')


def read_catalogue(selection: Selection) -> Iterator[Row]:
    source = selection.source
    with source.open() as file:
        if len(file.read(MAX_BYTES + 1)) > MAX_BYTES:
            cause = f"a .po file may hold at most {MAX_BYTES:,} bytes; split it, and use a glob"
            raise InputError(f"{source.name}: {cause}")
    lines = [re.sub(r"^(msg\S+)\s+", r"\1 ", line.strip()) for line in source.lines()]
    for number, line in enumerate(lines, 1):
        if not _LINE.fullmatch(line):  # Babel would cut a string that lacks a quote
            raise selection.error(number, "expected a comment, or a string in quotes")
    try:
        catalogue = read_po(lines, ignore_obsolete=True, abort_invalid=True)
        plural_form = gettext.c2py(catalogue.plural_expr)
        forms = plural_form(1), plural_form(5)
    except PoFileError as error:
        raise selection.error(error.lineno + 1, str(error).rpartition(" on ")[0]) from error
    except (ValueError, ArithmeticError) as error:
        raise selection.error(1, f"the header cannot be read: {error}") from error

    # gettext's convention is that the original is English.
    original = re.search(r"X-Source-Language: *([\w-]+)", "\n".join(lines[:100]), re.IGNORECASE)
    codes = original[1] if original else "en", (catalogue.locale_identifier or "").split("@")[0]
    labels = selection.labels(codes, ("msgid", "msgstr"))
    for message in (each for each in catalogue if each.id):
        if isinstance(message.id, str):
            pairs = [(message.id, str(message.string))]
        else:
            translations = dict(enumerate(message.string or ()))
            pairs = [(t, translations.get(n, "")) for t, n in zip(message.id, forms, strict=False)]
        for text, translation in pairs:
            checked = "" if message.fuzzy else translation
            yield selection.row(labels, (text, checked), message.lineno or 1)
