"""Whether spans, spelling and terms survive translation, and whether scores can be trusted.

    python benchmarks/fidelity.py RUN --from de --to en [--set test] [--lines 500]

The text is that of the run's job. BLEU is the project's `bleu`, which ignores case.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean

import denoisemt
from denoisemt.data.heldout import read_directions
from denoisemt.data.texts import locate_text
from denoisemt.evaluation.metrics import normalised_bleu
from denoisemt.runs.job import Job, load_job
from denoisemt.translation.batches import BATCH_SIZE, Runner
from denoisemt.translation.pieces import split_sentences
from denoisemt.translation.searching import joined, search
from measuring import ratios, seconds, show, side_by_side, spread

Pairs = Sequence[tuple[str, str]]
Row = dict[str, str]

SPANS = (
    "{number}",
    "https://example.org/{number}?q=a",
    "user{number}@example.org",
    "{{name}}",
    "%1$s",
)
TAGS = (("<b>", "</b>"), ('<a href="/page">', "</a>"))
RARE, LEAST_DICE = (
    20,
    0.5,
)  # a term's most training lines, and its least overlap with its translation


def words(line: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{4,}", line))


def bleu(answers: Sequence[str], pairs: Pairs) -> float:
    return normalised_bleu(answers, [reference for _, reference in pairs])


def with_spans(line: str, random: Random) -> tuple[str, list[str]]:
    """Put a span between two random words, or tags around one to three words, or both."""
    parts, kind, spans = line.split(), random.randrange(3), []
    if kind:
        first = random.randrange(len(parts))
        last = min(first + random.randrange(3), len(parts) - 1)
        opening, closing = spans = [*random.choice(TAGS)]
        parts[first] = opening + parts[first]
        parts[last] += closing
    if kind != 1:
        spans.append(random.choice(SPANS).format(number=random.randrange(100, 100_000)))
        parts.insert(random.randrange(len(parts)), spans[-1])
    return " ".join(parts), spans


def span_rows(translate: partial, pairs: Pairs, clean: float) -> Iterator[Row]:
    random = Random(0)
    lines, spans = zip(*(with_spans(source, random) for source, _ in pairs), strict=True)
    answers, intact = translate(lines), []
    for index, own in enumerate(spans):
        answer = answers[index]
        ordered = len(own) < 2 or answer.find(own[0]) < answer.find(own[1])
        intact.append(ordered and all(answer.count(each) == 1 for each in own))
        answers[index] = re.sub("|".join(map(re.escape, own)), "", answer)
    yield row("Spans put in at random", clean, bleu(answers, pairs), f"{fmean(intact):.1%} intact")


def place_rows(translate: partial, pairs: Pairs, lexicon: dict[str, str]) -> Iterator[Row]:
    """A word and its translation in the reference show where a span belongs."""
    cases = []
    for source, reference in pairs:
        known = sorted(w for w in words(source) if lexicon.get(w) in words(reference))
        cases += [(source, reference, word) for word in Random(source).sample(known, bool(known))]
    clean = translate([source for source, _, _ in cases])

    def put(line: str, word: str, form: str) -> str:
        return re.sub(rf"\b{word}\b", form, line, count=1)

    named = [(put(s, w, "{name}"), put(r, lexicon[w], "{name}")) for s, r, w in cases]
    before = bleu(clean, [(s, r) for s, r, _ in cases])
    after = bleu(
        [a.replace("{name}", "x") for a in translate([s for s, _ in named])],
        [(s, r.replace("{name}", "x")) for s, r in named],
    )
    yield row("A placeholder in place of a word", before, after, f"{len(cases)} lines")
    tagged = translate([put(source, word, rf"<b>{word}</b>") for source, _, word in cases])
    right = [
        f"<b>{lexicon[word]}</b>" in answer
        for answer, plain, (_, _, word) in zip(tagged, clean, cases, strict=True)
        if lexicon[word] in words(plain)
    ]
    yield {
        "Input": "Tags around a word",
        "Also": f"{fmean(right):.1%} exactly around its translation",
    }


def spelling_rows(translate: partial, pairs: Pairs, clean: float) -> Iterator[Row]:
    random = Random(0)
    spaces = partial(re.sub, " ", lambda _: random.choice(("\u00a0", "\t", "  ", " ")))
    for name, change in {
        "Capitals": str.upper,
        "Other spaces": spaces,
        "Curly apostrophes": lambda line: line.replace("'", "’"),
    }.items():
        lines = [change(source) for source, _ in pairs]
        changed = sum(line != source for line, (source, _) in zip(lines, pairs, strict=True))
        yield row(name, clean, bleu(translate(lines), pairs), f"{changed} lines changed")


def induce(training: Pairs, pairs: Pairs) -> tuple[dict[str, str], Counter[str]]:
    """Pair words of these lines that mostly occur together. Also count each word's lines."""
    links = {(a, b) for source, reference in pairs for a in words(source) for b in words(reference)}
    left, right, both = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    for source, reference in [*training, *pairs]:
        sources, targets = words(source), words(reference)
        left.update(sources)
        right.update(targets)
        both.update(links.intersection((a, b) for a in sources for b in targets))
    dice = {(a, b): 2 * n / (left[a] + right[b]) for (a, b), n in both.items() if n > 1}
    ranked = sorted((each for each in dice if dice[each] >= LEAST_DICE), key=lambda p: (dice[p], p))
    return dict(ranked), right


def glossary_rows(translate: partial, pairs: Pairs, terms: dict[str, str]) -> Iterator[Row]:
    pairs = [pair for pair in pairs if words(pair[0]) & terms.keys()]
    sources = [source for source, _ in pairs]
    before, after = translate(sources), translate(sources, glossary=terms)
    shares = [
        fmean(
            terms[w] in a
            for s, a in zip(sources, each, strict=True)
            for w in words(s) & terms.keys()
        )
        for each in (before, after)
    ]
    also = f"terms appear: {shares[1]:.1%}, from {shares[0]:.1%}; {len(pairs)} lines"
    yield row("A glossary of rare words", bleu(before, pairs), bleu(after, pairs), also)


def score_rows(translator, way: tuple[str, str], pairs: Pairs) -> Iterator[Row]:
    sources, references = zip(*pairs, strict=True)
    found = sorted(
        zip(translator.nbest(sources, *way), pairs, strict=True), key=lambda e: e[0].score
    )
    unsure, sure = (
        bleu([answer.text for answer, _ in half], [pair for _, pair in half])
        for half in (found[: len(found) // 2], found[len(found) // 2 :])
    )
    yield {"Input": "The surer half", "BLEU": f"{sure:.1f}", "Also": f"the other has {unsure:.1f}"}
    others = [*references[len(pairs) // 2 :], *references[: len(pairs) // 2]]
    true, false = (translator.score_pairs(sources, each, *way) for each in (references, others))
    wins = fmean(a > b for a, b in zip(true, false, strict=True))
    yield {"Input": "Another line's target", "Also": f"the true pair scores higher in {wins:.1%}"}


def cost_rows(translator, way: tuple[str, str], pairs: Pairs) -> Iterator[Row]:
    """The comparison is the same search on the sentences as they are."""
    trained, sources = translator._trained, [source for source, _ in pairs]
    runner = Runner(trained, tuple(map(trained.vocabulary.language_index, way)), BATCH_SIZE)
    answers = {}

    def unprotected() -> None:
        lines = [[*split_sentences(line)] for line in sources]
        found = search(runner, {each for line in lines for each in line}, None)
        answers["before"] = [joined(found[each][0].text for each in line) for line in lines]

    def protected() -> None:
        answers["after"] = translator.translate(sources, *way)

    times = side_by_side(*(partial(seconds, each) for each in (unprotected, protected)), rounds=3)
    scores = (bleu(answers[each], pairs) for each in ("before", "after"))
    yield row("Clean text, against no protection", *scores, f"speed {spread(ratios(*times))}")


def row(name: str, before: float, after: float, also: str) -> Row:
    return {
        "Input": name,
        "BLEU of the clean lines": f"{before:.1f}",
        "BLEU": f"{after:.1f}",
        "Also": also,
    }


def read(job: Job, split: str, way: tuple[str, str]) -> Pairs:
    if split != "train":
        (found,) = (
            d for d in read_directions(job.data, split, job.cache) if (d.source, d.target) == way
        )
        return [*zip(found.sources, found.references, strict=True)]
    entry = next(each for each in job.data.parallel if set(each.languages) == set(way))
    rows = locate_text(entry, split, job.data.root, job.cache).rows()
    return [(a, b) if entry.languages == way else (b, a) for a, b in rows]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("--from", dest="source", required=True)
    parser.add_argument("--to", dest="target", required=True)
    parser.add_argument("--set", dest="split", default="test")
    parser.add_argument("--lines", type=int, default=500)
    given = parser.parse_args()
    way, job = (given.source, given.target), load_job(given.run / "config.yaml")
    translator = denoisemt.load(given.run)
    translate = partial(translator.translate, source=way[0], target=way[1])
    training, valid = read(job, "train", way), read(job, "valid", way)[: given.lines]
    pairs = read(job, given.split, way)[: given.lines]
    clean = bleu(translate([source for source, _ in pairs]), pairs)
    lexicon, counts = induce(training, valid)
    terms = {
        term: translation for term, translation in lexicon.items() if counts[translation] <= RARE
    }
    rows = [
        *span_rows(translate, pairs, clean),
        *place_rows(translate, pairs, lexicon),
        *spelling_rows(translate, pairs, clean),
        *glossary_rows(translate, valid, terms),
        *score_rows(translator, way, pairs),
        *cost_rows(translator, way, pairs),
    ]
    show(f"{given.run.name}, {'-'.join(way)}", rows)


if __name__ == "__main__":
    main()
