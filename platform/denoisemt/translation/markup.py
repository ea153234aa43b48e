"""Writing the final translation: spans in place of their stand-ins, and tags around their words."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from denoisemt.translation.alignment import Link
from denoisemt.translation.positions import gap_for, run_for
from denoisemt.translation.sentences import Markup, Sentence
from denoisemt.translation.slots import Filled, final_text
from denoisemt.translation.words import Range, covered, word_ranges

CERTAIN = 20.0  # the strength of a slot's link


class Insertion(NamedTuple):
    gap: int
    text: str
    clings: Literal["left", "right", "neither"]


def needs_links(sentence: Sentence) -> bool:
    """Tags at the edges of a sentence stay there, so only the others need an alignment."""
    edges = {0, len(word_ranges(sentence.text)), None}

    def inside(tags: Sequence[Markup]) -> bool:
        return any({each.start, each.end} - edges or inside(each.children) for each in tags)

    return inside(sentence.markup)


def render(
    filled: Filled, links: Sequence[Link] | None, upper: Callable[[str], str] = str.upper
) -> str:
    sentence, text, words = filled.sentence, filled.text, word_ranges(filled.text)
    links = [*(links or [Link(0, 0.0)] * len(words))]
    # A slot becomes one word, so that no tag gets inside it.
    finals: dict[int, list[tuple[Range, str]]] = defaultdict(list)
    for slot, place in sorted(zip(sentence.slots, filled.places, strict=True), key=lambda s: s[1]):
        first, last = covered(words, place)
        words[first:last] = [(words[first][0], words[last - 1][1])]
        links[first:last] = [Link(slot.words[0], CERTAIN)]
        finals[first].append((place, final_text(slot, text[slice(*place)])))

    layout = _Layout(text, words, links, len(word_ranges(sentence.text)))
    insertions = defaultdict(list)
    for each in layout.place(sentence.markup, (0, len(words))):
        insertions[each.gap].append(each)

    parts, done = [], 0
    for gap, (start, end) in enumerate([*words, (len(text), len(text))]):
        following = text[start : start + 1]
        parts.append(_spaced(insertions[gap], text[done:start] if gap else "", gap > 0, following))
        cased = upper if gap in layout.capitals else sentence.restore_case
        for (first, last), final in finals[gap]:
            parts += [cased(text[start:first]), final]
            start = last
        parts.append(cased(text[start:end]))
        done = end
    return "".join(parts).strip()


class _Layout:
    def __init__(self, text: str, words: list[Range], links: list[Link], source_words: int) -> None:
        self.text, self.words, self.links, self.source_words = text, words, links, source_words
        self.capitals: set[int] = set()

    def place(self, siblings: Sequence[Markup], within: Range) -> Iterator[Insertion]:
        """Yield insertions in the order of the text. Pairs nest as they did, and never overlap."""
        free = [within[0] <= index < within[1] for index in range(len(self.words))]
        runs: dict[int, Range] = {}
        for index, each in enumerate(siblings):
            if run := self._run(each, free, within):
                runs[index], free[slice(*run)] = run, [False] * (run[1] - run[0])
        pairs, gap = [*runs.values()], within[0]
        for index, each in enumerate(siblings):
            if index not in runs:  # These keep their order, as some may pair across sentences.
                gap = max(gap, self._gap(each.start, within))
                gap = next((end for start, end in pairs if start < gap < end), gap)
                runs[index] = gap, gap
        for index in sorted(runs, key=lambda each: (runs[each], each)):
            each, (start, end) = siblings[index], runs[index]
            if each.kind == "capitals":
                self.capitals.update(range(start, end))
            is_emphasis = each.opening[:1] in (*"*_~",) and each.closing
            if is_emphasis and start == end and not each.children:
                continue  # Markdown would show the marks of an empty emphasis.
            if each.opening:
                yield Insertion(start, each.opening, "neither" if each.kind == "text" else "right")
            yield from self.place(each.children, (start, end))
            if each.closing:
                yield Insertion(end, each.closing, "left")

    def _run(self, pair: Markup, free: Sequence[bool], within: Range) -> Range | None:
        if pair.end is None or pair.end <= pair.start:
            return None
        if (pair.start, pair.end) == (0, self.source_words) and all(free[slice(*within)]):
            return within
        run = run_for((pair.start, pair.end), self.links, free)
        if run and any(map(self._is_word, range(*run))):
            return run
        # The model has left these words out. A tag around a word is of more use than an empty one.
        gap = self._gap(pair.start, within)
        near = [i for i in (gap, gap - 1) if 0 <= i < len(free) and free[i] and self._is_word(i)]
        return (near[0], near[0] + 1) if near and pair.kind == "tag" else run

    def _is_word(self, index: int) -> bool:
        return self.text[self.words[index][0]].isalnum()

    def _gap(self, source_gap: int, within: Range) -> int:
        if source_gap in (0, self.source_words):
            return within[bool(source_gap)]
        return gap_for(source_gap, self.links, self.text, self.words, within)


def _spaced(insertions: Sequence[Insertion], space: str, after_word: bool, following: str) -> str:
    """Return what stands between two words. Text gets spaces around it, and a tag gets none."""
    result, after_text = "", False
    needs_space = after_word
    for each in insertions:
        if each.clings != "left":
            result += " " * (
                needs_space and (each.clings == "neither" or after_text or bool(space))
            )
            needs_space = each.clings == "neither"
        result += each.text
        after_text = after_text or each.clings == "neither"
    if not insertions:
        return space
    return result + " " * (needs_space and (bool(space) or (after_text and following.isalnum())))
