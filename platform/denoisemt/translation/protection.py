"""Translating sentences so that their spans, terms and capitals come through."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from denoisemt.translation.alignment import align
from denoisemt.translation.batches import Runner
from denoisemt.translation.fragments import search_any
from denoisemt.translation.glossary import Glossary
from denoisemt.translation.markup import needs_links, render
from denoisemt.translation.numbers import LONE_SYMBOL, NUMBER, QUANTITY, symbols_of
from denoisemt.translation.rewriting import rewrite
from denoisemt.translation.searching import Hypothesis, search
from denoisemt.translation.sentences import Sentence, prepare
from denoisemt.translation.slots import fill, find_again
from denoisemt.translation.spans import MARKER, OPAQUE

# A span is taken out if the model is this much surer without its stand-in, in nats per token.
STAND_IN_MARGIN = 0.15
# A less likely case needs this much too, or one that makes the model skip a hard word would win.
CASE_MARGIN = 0.1


class Marked(NamedTuple):
    """A sentence with a marker in place of each span."""

    text: str
    spans: tuple[str, ...]

    def whole(self) -> str:
        spans = iter(self.spans)
        return MARKER.sub(lambda _: next(spans), self.text)


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def readings(runner: Runner, marked: Marked, glossary: Glossary | None) -> list[Sentence]:
    """Return the ways in which a sentence can be given to the model, the preferred one first."""
    conventions = runner.trained.conventions
    source, target = map(conventions.casing, runner.leg)
    spellings, restore = source.recase(marked.text, target.upper)
    if not (glossary or any(each.search(spellings[0]) for each in (MARKER, NUMBER, LONE_SYMBOL))):
        return [Sentence(each, restore_case=restore) for each in spellings]
    stand_ins = conventions.stand_ins(*runner.leg)
    if OPAQUE in marked.text:
        stand_ins.try_names(
            lambda names: [own[0].text for own in search(runner, names, None).values()]
        )
    found: dict[str, Sentence] = {}
    others = [(spellings[0], {"take_out": True}), (spellings[0], {"symbols": True})]
    for spelling, options in [*((each, {}) for each in spellings), *others]:
        each = prepare(spelling, marked.spans, stand_ins, glossary, restore, **options)
        found.setdefault(each.text, each)
    return [*found.values()]


def translate_sentences(
    runner: Runner, sentences: Collection[Marked], glossary: Glossary | None, count: int | None
) -> dict[Marked, list[Hypothesis]]:
    wordless = (each for each in sentences if not has_letters(QUANTITY.sub("", each.text)))
    copied = {each: [Hypothesis(each.whole())] for each in wordless}
    ways = {each: readings(runner, each, glossary) for each in sentences if each not in copied}
    # Choosing needs scores. It must not depend on `count`, and neither must a plain translation.
    rivals = {each.text for own in ways.values() if len(own) > 1 for each in own}
    scored = search_any(runner, rivals, 1)
    chosen = {
        marked: _choose(own, scored) if len(own) > 1 else own[0] for marked, own in ways.items()
    }
    found = scored if count in (None, 1) else {}
    found |= search_any(runner, {each.text for each in chosen.values()} - found.keys(), count)

    items = [(each, one.text) for each in chosen.values() for one in found[each.text]]
    texts = iter(_restore(runner, items))
    return copied | {
        marked: [one._replace(text=next(texts)) for one in found[each.text]]
        for marked, each in chosen.items()
    }


def _choose(ways: Sequence[Sentence], scored: dict[str, list[Hypothesis]]) -> Sentence:
    def merit(sentence: Sentence) -> float:
        text, score, _ = scored[sentence.text][0]
        if sentence is not ways[0] and sentence.text.casefold() == ways[0].text.casefold():
            score -= CASE_MARGIN
        slots = [each for each in sentence.slots if each.kind != "term"]
        places = find_again(slots, text)
        if any(each.kind == "number" and symbols_of(each.given) for each in slots):
            # A model that does not copy a symbol may have spelled it out, and would say it twice.
            written = [symbols_of(text[slice(*each)].lower()) for each in places or ()]
            if written != [symbols_of(each.given.lower()) for each in slots]:
                return -math.inf
            score += STAND_IN_MARGIN
        if any(each.has_stand_in for each in slots):
            score += STAND_IN_MARGIN if places else -STAND_IN_MARGIN
        return score

    return max(ways, key=merit)


def _restore(runner: Runner, items: Sequence[tuple[Sentence, str]]) -> list[str]:
    """Finish each translation. Words are aligned only where that is needed, as it is slow."""
    special = [(each, text) for each, text in items if each.slots or each.markup]
    links = align(runner, {(s.text, text) for s, text in special if not fill(s, text, None)})
    filled = rewrite(
        runner, [*filter(None, (fill(s, t, links.get((s.text, t))) for s, t in special))]
    )
    wanted = {(each.sentence.text, each.text) for each in filled if needs_links(each.sentence)}
    links |= align(runner, wanted - links.keys())
    upper = runner.trained.conventions.casing(runner.leg[1]).upper
    rendered = (render(each, links.get((each.sentence.text, each.text)), upper) for each in filled)
    return [next(rendered) if s.slots or s.markup else s.restore_case(text) for s, text in items]
