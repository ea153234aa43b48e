"""Clauses in which certain words tend to occur together, as inducing a lexicon requires."""

from collections.abc import Sequence
from functools import cache
from random import Random
from typing import TypeVar

from denoisemt.data.demo import lexicon
from denoisemt.data.demo.grammar import Clause, Phrase, draw_clause
from denoisemt.data.demo.lexicon import Noun

T = TypeVar("T")


def draw_habitual_clause(random: Random) -> Clause:
    def favourite(words: Sequence[T], of: str) -> T:
        return random.choices(words, _preferences(of, len(words)))[0]

    def phrase(old: Phrase, noun: Noun) -> Phrase:
        adjective = old.adjective and favourite(lexicon.ADJECTIVES, noun.en)
        return old._replace(noun=noun, adjective=adjective)

    clause = draw_clause(random)
    agent = random.choices(lexicon.AGENTS, [0.9**rank for rank in range(len(lexicon.AGENTS))])[0]
    verb = favourite(lexicon.VERBS, agent.en)
    thing = favourite(lexicon.THINGS, verb.en)
    place = favourite(lexicon.PLACES, thing.en)
    preposition = favourite(lexicon.PREPOSITIONS, place.en)
    return clause._replace(
        adverb=clause.adverb and favourite(lexicon.ADVERBS, verb.en),
        subject=phrase(clause.subject, agent),
        verb=verb,
        object=phrase(clause.object, thing),
        place=clause.place and (preposition, phrase(clause.place[1], place)),
    )


@cache
def _preferences(word: str, choices: int) -> list[float]:
    """Return a word's weights for the choices, of which a few are far larger than the rest."""
    return Random(f"{word} {choices}").sample([0.5**rank for rank in range(choices)], choices)
