"""Finding the parts of a line that must not be translated: markup, links and placeholders."""

import re
from collections.abc import Iterator

# Each span is replaced by one of these noncharacters while the rest of the line is processed.
OPAQUE, OPENING, CLOSING, BREAK, UPPER, END_UPPER = MARKERS = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5"
MARKER = re.compile(f"[{MARKERS}]")

# Repeats are bounded or possessive, so that no line takes quadratic time.
ATTRIBUTE = r"""\s++[\w:@.-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))?"""
_TAG = (
    rf"</?(?P<name>[A-Za-z][\w:.-]*+|\d{{1,2}})(?:{ATTRIBUTE})*+\s*+/?>"
    r"|<!--(?:(?!<!--).)*?-->|\[\^[^\[\]\s]++\]"
)
RAW_ELEMENTS = "script|style|pre|code|kbd|samp|tt|var|math"  # Their content is not prose.
CODE_SPAN = r"(?<!`)(?P<ticks>`{1,3}+)(?!`).{1,1000}?(?<!`)(?P=ticks)(?!`)"
_ELEMENT = (
    rf"(?i:<(?P<raw>{RAW_ELEMENTS}|[a-z]++(?=[^<>]*\stranslate=.?no))(?![^\s>])"
    r"(?:(?!<(?P=raw)[\s>]).)*?</(?P=raw)\s*+>)"
)
# A declaration, a template's tag, a bar between cells, or the end of a link or a button in a row.
_DIVIDER = (
    r"<!\[CDATA\[|\]\]>|<![A-Za-z][^<>]*+>|<\?(?:(?!<\?).)*?\?>|(?<!\\)\|"
    r"|\{%[^{}]{1,200}%\}|</(?P<item>a|button|label)>(?=\s*+<(?P=item)[\s>])"
)
# Markdown's links and emphasis. A single star inside a word, as in `Lehrer*innen`, is neither.
_PAIR = (
    r"!?\[(?P<label>(?:[^\[\]]|\[[^\[\]]*+\]){0,500}+)\]"
    r"(?:\((?:[^()]|\([^()]*+\)){0,2000}+\)|\[[^\[\]]*+\])"
    r"|(?<![\\*_~])(?P<mark>\*\*\*?|~~|(?<!\w)(?:\*|_{1,3}))(?![\s*_~])"
    r"(?P<stressed>(?:`[^`]++`|\*\*[^*]++\*\*|.){1,500}?)(?<![\s\\])(?P=mark)(?!\*|(?<=_)\w|(?<=[^*]\*)\w)"
)
_INVISIBLE = r"\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069"
_PATH = rf"""[^\s<>"|`“”„«»\u3000-\u303f\uff00-\uff65{_INVISIBLE}{MARKERS}]"""
_HOST = r"(?<![\w.@-])[a-z\d][a-z\d-]{1,62}(?:\.[a-z\d-]{1,63}){0,4}"
_LINK = (
    rf"(?i:(?<![a-z])(?:[a-z]{{2,10}}://|mailto:|www\.){_PATH}++)"
    rf"|{_HOST}\.(?:[a-z]{{2,6}}/{_PATH}*+|(?:com|org|net|edu|gov|io)\b(?!@))"
)
_ADDRESS = r"(?<![\w.+%-])[\w.+%-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+|(?<!\w)[@#][^\W\d]\w++"
_PLACEHOLDER = (
    r"\{\{[^{}]{1,200}\}\}|[$%]?\{[^\s{}]{0,200}\}|\$[A-Z_]{2}\w*+|%[A-Z_]{2,50}%"
    r"|(?<!\d)%(?:\d\d?\$|\(\w{1,50}\))?[-+#0]?\d{0,2}(?:\.\d\d?)?l{0,2}[sdifuxeg@](?![^\W\d_]{2})"
    r"|(?<!\d)%\d(?!\d)"
)
_FORMULA = r"(?<!\w)\w{1,2}(?:<su[bp]>[^<>]{1,10}</su[bp]>\w{0,3})+(?!\w)"  # H<sub>2</sub>O
_IDENTIFIER = r"(?<!\w)[A-Za-z][A-Za-z\d]*+(?:_[A-Za-z\d]++)++(?!\w)"  # snake_case
_ENTITY = r"&(?:[A-Za-z]{2,10}|#\d{1,7}|#x[\da-fA-F]{1,6});"
_SPAN = re.compile(
    rf"{CODE_SPAN}|{_ELEMENT}|{_FORMULA}|(?P<divider>{_DIVIDER})|(?P<tag>{_TAG})|{_PAIR}"
    rf"|(?P<entity>{_ENTITY})|(?P<link>{_LINK})|{_ADDRESS}|{_PLACEHOLDER}|{_IDENTIFIER}|[{MARKERS}]"
)
_MAY_HOLD_A_SPAN = re.compile(rf"[<&@#{{$%/:`|*_~\]{MARKERS}]|\.\w")
_BRACKETS = ("()", "[]", "<>")
_BLOCK = re.compile(
    r"(?i)p|div|br|hr|li|[uod]l|d[td]|h[1-6]|t[rdh]|t(able|head|body)|title|option|blockquote"
    r"|html|head(er)?|body|footer|main|nav|section|article|aside|figure|(fig)?caption|form|legend"
    r"|select|textarea|details|summary|meta|link|script|style|pre"
)


def mark_spans(line: str, *, entities: bool) -> tuple[str, list[str]]:
    """Return the line with a marker in place of each span, and the spans in order."""
    if not _MAY_HOLD_A_SPAN.search(line):
        return line, []
    parts, spans, done = [], [], 0
    for marker, start, end in _find(line, 0, len(line), entities):
        if marker == OPAQUE and start > done and line[start - 1] + line[end : end + 1] in _BRACKETS:
            start, end = start - 1, end + 1
        parts += [line[done:start], marker]
        spans.append(line[start:end])
        done = end
    return "".join([*parts, line[done:]]), spans


def tag_name(tag: str) -> str:
    """Return what an opening tag shares with its closing one, in HTML or in Markdown."""
    if not tag.startswith("<"):
        return "link" if tag in ("[", "![") or tag.startswith("]") else tag
    found = re.match(r"</?([\w:.-]+)", tag)
    return found[1].lower() if found and not tag.endswith("/>") else ""


def _find(line: str, first: int, last: int, entities: bool) -> Iterator[tuple[str, int, int]]:
    for found in _SPAN.finditer(line, first, last):
        start, end = found.span()
        if found["divider"] or _BLOCK.fullmatch(found["name"] or found["raw"] or ""):
            yield BREAK, start, end
        elif (inside := max(found.span("label"), found.span("stressed")))[0] >= 0:
            yield OPENING, start, inside[0]
            yield from _find(line, *inside, entities)
            yield CLOSING, inside[1], end
        elif found["tag"]:
            yield CLOSING if found[0].startswith("</") else OPENING, start, end
        elif found["link"]:
            yield OPAQUE, start, start + len(_without_final_punctuation(found[0]))
        elif entities or not found["entity"]:
            yield OPAQUE, start, end


def _without_final_punctuation(link: str) -> str:
    """A final bracket belongs to a link only if the link has opened it."""
    bare = link.rstrip(".,;:!?'’…)]\u200c\u200d\u2060\ufeff")
    unclosed = bare.count("(") + bare.count("[") - bare.count(")") - bare.count("]")
    rest = link[len(bare) :]
    return bare + rest[: min(max(0, unclosed), len(rest) - len(rest.lstrip(")]")))]
