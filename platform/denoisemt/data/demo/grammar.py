"""A clause's meaning, and how each language says it.

German has three genders and cases, its verb second and its participle last. French has two
genders, most adjectives after the noun, and a negation in two parts.
"""

from random import Random
from typing import NamedTuple

from denoisemt.data.demo import lexicon
from denoisemt.data.demo.lexicon import NUMBERS, Adjective, Noun, Verb, Word


class Phrase(NamedTuple):
    noun: Noun
    adjective: Adjective | None
    determiner: str  # the, a, two or three
    plural: bool


class Clause(NamedTuple):
    adverb: Word | None
    subject: Phrase
    verb: Verb
    form: str  # present, perfect or must
    negated: bool
    object: Phrase
    place: tuple[Word, Phrase] | None


def draw_clause(random: Random) -> Clause:
    def phrase(nouns: list[Noun], determiners: list[str]) -> Phrase:
        determiner = random.choice(determiners)
        plural = determiner in NUMBERS or (determiner == "the" and random.random() < 0.3)
        adjective = random.choice(lexicon.ADJECTIVES) if random.random() < 0.5 else None
        return Phrase(random.choice(nouns), adjective, determiner, plural)

    any_determiner = ["the", "the", "the", "a", "a", *NUMBERS]
    form = random.choice(["present", "present", "perfect", "must"])
    negated = form != "must" and random.random() < 0.25
    place = random.choice(lexicon.PREPOSITIONS), phrase(lexicon.PLACES, ["the", "a"])
    return Clause(
        random.choice(lexicon.ADVERBS) if random.random() < 0.3 else None,
        phrase(lexicon.AGENTS, any_determiner),
        random.choice(lexicon.VERBS),
        form,
        negated,
        # A negated indefinite object would need `kein` and `de`.
        phrase(lexicon.THINGS, ["the"] if negated else any_determiner),
        place if random.random() < 0.35 else None,
    )


def english(clause: Clause) -> str:
    def phrase(each: Phrase) -> list[str | None]:
        noun = each.noun.en_plural if each.plural else each.noun.en
        return [each.determiner, each.adjective.en if each.adjective else None, noun]

    verb, plural = clause.verb, clause.subject.plural
    negation = "not" if clause.negated else None
    if clause.form == "perfect":
        verbs = ["have" if plural else "has", negation, verb.en_participle]
    elif clause.form == "must":
        verbs = ["must", verb.en]
    elif clause.negated:
        verbs = ["do" if plural else "does", negation, verb.en]
    else:
        verbs = [verb.en if plural else verb.en_singular]
    place = [clause.place[0].en, *phrase(clause.place[1])] if clause.place else []
    adverb = clause.adverb.en if clause.adverb else None
    return _sentence(adverb, *phrase(clause.subject), *verbs, *phrase(clause.object), *place)


# The article and the adjective's ending in the nominative, the accusative and the dative.
_GERMAN_DECLENSION = {
    ("the", "m"): [("der", "e"), ("den", "en"), ("dem", "en")],
    ("the", "f"): [("die", "e"), ("die", "e"), ("der", "en")],
    ("the", "n"): [("das", "e"), ("das", "e"), ("dem", "en")],
    ("the", "plural"): [("die", "en"), ("die", "en"), ("den", "en")],
    ("a", "m"): [("ein", "er"), ("einen", "en"), ("einem", "en")],
    ("a", "f"): [("eine", "e"), ("eine", "e"), ("einer", "en")],
    ("a", "n"): [("ein", "es"), ("ein", "es"), ("einem", "en")],
    **{(name, "plural"): [(n.de, "e"), (n.de, "e"), (n.de, "en")] for name, n in NUMBERS.items()},
}
_NOMINATIVE, _ACCUSATIVE, _DATIVE = range(3)


def german(clause: Clause) -> str:
    def phrase(each: Phrase, case: int) -> list[str | None]:
        gender = "plural" if each.plural else each.noun.de_gender
        article, ending = _GERMAN_DECLENSION[each.determiner, gender][case]
        noun = each.noun.de_plural if each.plural else each.noun.de
        if each.plural and case == _DATIVE and not noun.endswith(("n", "s")):
            noun += "n"
        return [article, each.adjective.de_stem + ending if each.adjective else None, noun]

    verb, plural = clause.verb, clause.subject.plural
    finite, last = {
        "present": (verb.de if plural else verb.de_singular, None),
        "perfect": ("haben" if plural else "hat", verb.de_participle),
        "must": ("müssen" if plural else "muss", verb.de),
    }[clause.form]
    subject = phrase(clause.subject, _NOMINATIVE)
    start = [clause.adverb.de, finite, *subject] if clause.adverb else [*subject, finite]
    place = [clause.place[0].de, *phrase(clause.place[1], _DATIVE)] if clause.place else []
    negation = "nicht" if clause.negated else None
    return _sentence(*start, *phrase(clause.object, _ACCUSATIVE), negation, *place, last)


def french(clause: Clause) -> str:
    def phrase(each: Phrase) -> list[str]:
        feminine = each.noun.fr_gender == "f"
        if each.plural:
            article = NUMBERS[each.determiner].fr if each.determiner in NUMBERS else "les"
        else:
            article = {"the": ("le", "la"), "a": ("un", "une")}[each.determiner][feminine]
        words = [article, each.noun.fr_plural if each.plural else each.noun.fr]
        if adjective := each.adjective:
            agreed = adjective.fr_feminine if feminine else adjective.fr_masculine
            if each.plural:
                agreed += "x" if agreed.endswith("eau") else "s"
            words.insert(1 if adjective.fr_place == "before" else 2, agreed)
        return words

    verb, plural = clause.verb, clause.subject.plural
    finite, rest = {
        "present": (verb.fr_plural if plural else verb.fr_singular, None),
        "perfect": ("ont" if plural else "a", verb.fr_participle),
        "must": ("doivent" if plural else "doit", verb.fr),
    }[clause.form]
    if clause.negated:
        finite = f"n'{finite} pas" if clause.form == "perfect" else f"ne {finite} pas"
    place = [clause.place[0].fr, *phrase(clause.place[1])] if clause.place else []
    adverb = f"{clause.adverb.fr}," if clause.adverb else None
    return _sentence(adverb, *phrase(clause.subject), finite, rest, *phrase(clause.object), *place)


def _sentence(*words: str | None) -> str:
    text = " ".join(filter(None, words))
    return f"{text[0].upper()}{text[1:]}."


LANGUAGES = {"en": english, "de": german, "fr": french}
