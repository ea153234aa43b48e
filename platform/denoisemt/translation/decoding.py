"""Translating lines of text: splitting them into sentences, and joining the translations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

from denoisemt.base.errors import InputError
from denoisemt.translation.batches import BATCH_SIZE, Runner
from denoisemt.translation.documents import Document
from denoisemt.translation.glossary import Glossary, Terms
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.pieces import split_sentences
from denoisemt.translation.protection import Marked, has_letters, readings, translate_sentences
from denoisemt.translation.searching import (
    Hypothesis,
    best_combinations,
    drafts,
    joined,
    side_by_side,
)
from denoisemt.translation.spans import BREAK, MARKER, mark_spans

MOST_CHARACTERS = 2000  # in a sentence

Leg = tuple[int, int]
Part = Marked | str  # a sentence to translate, or text to copy


def translation_legs(trained: TrainedModel, source: str, target: str, via: str | None) -> list[Leg]:
    """Return the pairs of language indices to translate between, in order."""
    stops = [
        trained.vocabulary.language_index(each)
        for each in (source, via, target)
        if each is not None
    ]
    if stops[0] == stops[-1]:
        raise InputError(f"the source and target languages are both {source}")
    if len(set(stops)) < len(stops):
        raise InputError(f"via must be a third language, not {via}")
    return list(pairwise(stops))


class Route:
    """A model, set to translate between two languages, directly or through a third.

    With `as_document`, a line continues those before it, so that it may lie in a block of code.
    """

    def __init__(
        self,
        trained: TrainedModel,
        source: str,
        target: str,
        via: str | None = None,
        batch_size: int = BATCH_SIZE,
        terms: Terms | None = None,
        *,
        as_document: bool = False,
    ) -> None:
        self._legs: list[tuple[Runner, Glossary | None, Document | None]] = []
        for leg in translation_legs(trained, source, target, via):
            normalise = trained.conventions.typography(leg[0]).normalise
            lower = trained.conventions.casing(leg[0]).lower
            glossary = Glossary(terms, normalise, lower) if terms else None
            document = Document() if as_document else None
            self._legs.append((Runner(trained, leg, batch_size), glossary, document))
            # A term goes through the pivot language in its final form.
            terms = terms and {each: each for each in terms.values()}

    @property
    def unclosed(self) -> str:
        """The text that opened a block of code which the lines so far have not closed."""
        return document.unclosed if (document := self._legs[0][2]) else ""

    def translate(self, lines: Sequence[str], count: int | None = None) -> list[list[Hypothesis]]:
        """Return up to `count` scored translations of each line. With None, one that is not."""
        *pivots, last = self._legs
        before = [Hypothesis(line) for line in lines]
        for leg in pivots:
            before = [each[0] for each in _translate(*leg, lines, count and 1)]
            lines = [each.text for each in before]
        return [
            [
                Hypothesis(text, score + pivot.score, cut or pivot.truncated)
                for text, score, cut in own
            ]
            for own, pivot in zip(_translate(*last, lines, count), before, strict=True)
        ]

    def drafts(self, line: str) -> list[str]:
        """Return a line's drafts. Until the last of each leg, they show spans as stand-ins."""
        shown = []
        for runner, glossary, _ in self._legs:
            parts = [*split_line(runner, line, Document())]
            texts = {
                p: readings(runner, p, glossary)[0].text for p in parts if isinstance(p, Marked)
            }
            found = drafts(runner, texts.values())
            steps = side_by_side([found[text] or [text] for text in texts.values()])
            shown += [_assemble(parts, dict(zip(texts, own, strict=True))) for own in steps[:-1]]
            line = _translate(runner, glossary, None, [line], None)[0][0].text
            shown.append(line)
        return shown


def translate_lines(
    trained: TrainedModel, lines: Sequence[str], source: str, target: str, via: str | None = None
) -> list[str]:
    return [each[0].text for each in Route(trained, source, target, via).translate(lines)]


def split_line(runner: Runner, line: str, document: Document) -> Iterator[Part]:
    """The space around a line is kept where it may mean something, and is otherwise dropped."""
    pieces = document.split(line)
    parts = [p for text, prose in pieces for p in (_split_prose(runner, text) if prose else [text])]
    if document.is_plain and any(isinstance(each, Marked) for each in parts):
        while isinstance(parts[0], str) and not parts[0].strip():
            del parts[0]
        while isinstance(parts[-1], str) and not parts[-1].strip():
            del parts[-1]
    return filter(None, parts if line.strip() or document.unclosed else [])


def _split_prose(runner: Runner, line: str) -> Iterator[Part]:
    """A block's tag ends a sentence. It is copied, with the space around it."""
    typography = runner.trained.conventions.typography(runner.leg[0])
    marked, found = mark_spans(line, entities=not typography.has_entities)
    spans = iter(found)
    for block in re.split(f"({BREAK})", marked):
        text = typography.normalise(block)
        if not has_letters(text):
            yield MARKER.sub(lambda _: next(spans), block)
            continue
        if indent := block[: len(block) - len(block.lstrip())]:
            yield indent
        # Placing spans takes quadratic time, so text without any sentence end is cut as well.
        most = max(MOST_CHARACTERS, 16 * runner.max_length)
        cuts = (
            re.findall(rf"\S.{{0,{most}}}(?= |$)|\S.{{{most}}}", each)
            for each in split_sentences(text)
        )
        for sentence in (cut.strip() for each in cuts for cut in each):
            own = tuple(islice(spans, len(MARKER.findall(sentence))))
            yield Marked(sentence, own)
        if space := block[len(block.rstrip()) :]:
            yield space


def _translate(
    runner: Runner,
    glossary: Glossary | None,
    document: Document | None,
    lines: Sequence[str],
    count: int | None,
) -> list[list[Hypothesis]]:
    parsed = [[*split_line(runner, line, document or Document())] for line in lines]
    sentences = {part for parts in parsed for part in parts if isinstance(part, Marked)}
    found = translate_sentences(runner, sentences, glossary, count)
    answers = []
    for parts in parsed:
        own = [*dict.fromkeys(each for each in parts if isinstance(each, Marked))]
        choices, weights = [found[each] for each in own], [len(each.text) for each in own]
        distinct: dict[str, Hypothesis] = {}
        for texts, whole in best_combinations(choices, weights, count or 1):
            text = _assemble(parts, dict(zip(own, texts, strict=True)))
            distinct.setdefault(text, whole._replace(text=text))
        answers.append([*distinct.values()])
    return answers


def _assemble(parts: Sequence[Part], translations: Mapping[Marked, str]) -> str:
    result: list[str] = []
    run: list[str] = []
    for part in parts:
        if isinstance(part, Marked):
            run.append(translations[part])
        else:
            result += [joined(run), part]
            run = []
    return "".join([*result, joined(run)])
