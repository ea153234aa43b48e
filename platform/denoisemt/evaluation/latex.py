"""Escape any text so that it compiles in pdfLaTeX, XeLaTeX and LuaLaTeX, with no extra package."""

import re
import unicodedata
from functools import cache

# This prints a character that has no command. pdfLaTeX can set it only if the document loads its
# script (Cyrillic needs T2A, for example), and otherwise shows its code point.
FALLBACK = r"\dmtchar"
FALLBACK_DEFINITION = r"""% pdfLaTeX prints [U+...] for a character of a script that is not loaded.
\protected\def\dmtchar#1#2{\ifdefined\Umathchar#1\else\ifcsname u8:\detokenize{#1}\endcsname
  {\ifnum\pdfstrcmp{\encodingdefault}{OT1}=0 \fontencoding{T1}\selectfont\fi#1}\else[U+#2]\fi\fi}"""

_COMMANDS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # else a row's \\ would read them
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο−", "ABEZHIKMNOPTXo-", strict=True))
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "†": r"$^\dagger$"}
)
_MATH = """alpha beta gamma delta varepsilon epsilon zeta eta theta vartheta iota kappa lambda mu nu
xi pi varpi rho varrho sigma varsigma tau upsilon varphi phi chi psi omega Gamma Delta Theta Lambda
Xi Pi Sigma Upsilon Phi Psi Omega pm mp times div cdot circ ast star leq geq neq ll gg approx sim
simeq cong equiv propto in ni notin subset supset subseteq supseteq cap cup emptyset forall exists
neg wedge vee oplus otimes odot perp parallel infty partial nabla ell sum prod int langle rangle
leftarrow rightarrow uparrow downarrow leftrightarrow Leftarrow Rightarrow Leftrightarrow mapsto"""
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)


def escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub("-(?=-)", "-{}", escaped)  # else -- becomes a dash


@cache
def _math_commands() -> dict[str, str]:
    """matplotlib knows each command's character. `_MATH` has only commands of LaTeX's kernel."""
    from matplotlib.mathtext import get_unicode_index

    found = {chr(get_unicode_index(f"\\{name}")): f"\\{name}" for name in _MATH.split()}
    return found | {"√": r"\surd"}


def _character(character: str) -> str:
    if character.isascii() or character in _COMMANDS:
        return _COMMANDS.get(character, character)
    if command := _math_commands().get(character):
        return f"${command}$"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base in _math_commands() and marks == ["\u0301"]:
        return f"$\\acute{{{_math_commands()[base]}}}$"
    if base.isascii() and marks and set(marks) <= _ACCENTS.keys():
        base = r"\i" if base == "i" and "\u0323" not in marks else base
        for mark in marks:
            base = f"\\{_ACCENTS[mark]}{{{base}}}"
        return base
    # Superscripts, subscripts, and other variants of simpler characters, such as µ and ….
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if kind.startswith("<") and (plain := unicodedata.normalize("NFKC", character)) != character:
        command = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}.get(kind)
        return f"{command}{{{escape(plain)}}}" if command else escape(plain)
    return f"{FALLBACK}{{{character}}}{{{ord(character):04X}}}"
