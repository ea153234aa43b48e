"""Mapping spaces, apostrophes and quotes to those of a language's training text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import count

from denoisemt.data.vocabulary import Vocabulary
from denoisemt.translation.pieces import sentence_terminals

APOSTROPHES = "'’‘ʼ´`′"
HYPHENS = "-‐‑"
QUOTES = '"“”„‟«»'
# Unicode's format characters, but for joiners, emoji tags and the visible signs of some scripts.
INVISIBLE = "\u00ad\u061c\ufeff\ufff9\ufffa\ufffb" + "".join(
    each
    for each in map(chr, range(0x200B, 0x2070))
    if unicodedata.category(each) == "Cf" and each not in "\u200c\u200d"
)
# Joiners spell words and emoji, but not after a space, punctuation or a European letter.
IDLE_JOINERS = re.compile(
    r"(?<![^\0-\u058f\u1e00-\u200b\u200e-\u206f\ufdd0-\ufdd5])[\u200c\u200d]+"
)
NO_BREAK = "\u00a0\u202f"
RARE = 0.25  # A character is replaced if the commonest of its kind is this much more frequent.
COMMON = 0.001  # the share of all characters above which an odd one belongs to the language
STOP_SHARE = 0.01  # of the tokens; a language with fewer full stops ends its sentences without


class Typography:
    def __init__(self, vocabulary: Vocabulary, counts: Sequence[int]) -> None:
        """`counts` has each token's frequency in the language."""
        self.characters: Counter[str] = Counter()
        opening: Counter[str] = Counter()
        stops = Counter({"": int(STOP_SHARE * sum(counts))})
        for token in set(range(vocabulary.size)) - {*vocabulary.controls, *vocabulary.unknown}:
            piece = vocabulary.piece(token)
            for character in piece if counts[token] else "":
                self.characters[character] += counts[token]
            opening[piece[1:2] if piece[:1] == " " else ""] += counts[token]
            if piece.strip() and piece.strip() in sentence_terminals():
                stops[piece] += counts[token]
        # In tokenized text it has a space before it.
        self.full_stop = max(sorted(stops), key=stops.__getitem__)
        seen, common = self.characters, COMMON * self.characters.total()

        self._table = {ord(each): "" for each in INVISIBLE if seen[each] <= common}
        for kind in (APOSTROPHES, HYPHENS):
            usual = max(kind, key=seen.__getitem__)
            self._table |= {ord(each): usual for each in kind if seen[each] < RARE * seen[usual]}
        most = max(seen[each] for each in QUOTES)
        self._rare_quotes = {each for each in QUOTES if seen[each] < RARE * most}
        self._opening = max(QUOTES, key=lambda each: (opening[each], seen[each]))
        self._closing = max(QUOTES, key=lambda each: seen[each] - opening[each])
        # French sets a no-break space beside some punctuation, and a corpus may have kept it.
        self._no_break = {each for each in NO_BREAK if seen[each] > common}
        # Text that Moses has escaped has entities in place of apostrophes, to be translated.
        self.has_entities = min(seen["&"], seen[";"]) > common / 2

    def normalise(self, text: str) -> str:
        text = text.translate(self._table)
        if not text.isascii():
            text = IDLE_JOINERS.sub("", text)
        if not unicodedata.is_normalized("NFKC", text):
            text = "".join(map(self._compatible, unicodedata.normalize("NFC", text)))
        if not self._rare_quotes.isdisjoint(text):
            order = count()
            text = re.sub(f"[{QUOTES}]", lambda found: self._quote(found, next(order)), text)
        return re.sub(r"\s{2,}|[^\S ]", self._space, text).strip()

    def _compatible(self, character: str) -> str:
        """Spell out a ligature, a full-width letter or an ellipsis that the text does not have."""
        if character in self.characters or unicodedata.category(character)[0] not in "LP":
            return character
        plain = unicodedata.normalize("NFKC", character)
        return plain if all(each in self.characters for each in plain) else character

    def _quote(self, found: re.Match[str], number: int) -> str:
        text, at = found.string, found.start()
        before, after = text[max(0, at - 1) : at], text[at + 1 : at + 2]
        starts, ends = not before.strip(" (["), not after.strip(" .,;:!?)]")
        opens = number % 2 == 0 if starts == ends else starts
        return self._opening if opens else self._closing

    def _space(self, found: re.Match[str]) -> str:
        around = found.string[max(0, found.start() - 1) : found.end() + 1]
        kept = found[0] in self._no_break and not (around[0] + around[-1]).isalnum()
        return found[0] if kept else " "
