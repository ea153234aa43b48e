from denoisemt.data.demo import lexicon
from denoisemt.data.demo.files import demo_folder
from denoisemt.data.demo.grammar import LANGUAGES, Clause, Phrase
from denoisemt.data.lines import read_lines
from denoisemt.data.normalisation import normalise


def test_the_languages_differ_in_order_and_agreement():
    def word(words, english):
        return next(each for each in words if each.en == english)

    white, small = word(lexicon.ADJECTIVES, "white"), word(lexicon.ADJECTIVES, "small")
    clause = Clause(
        word(lexicon.ADVERBS, "today"),
        Phrase(word(lexicon.AGENTS, "cat"), small, "a", plural=False),
        word(lexicon.VERBS, "see"),
        "perfect",
        True,
        Phrase(word(lexicon.THINGS, "table"), white, "the", plural=False),
        (lexicon.PREPOSITIONS[0], Phrase(word(lexicon.PLACES, "house"), white, "the", plural=True)),
    )
    assert [say(clause) for say in LANGUAGES.values()] == [
        "Today a small cat has not seen the white table behind the white houses.",
        "Heute hat eine kleine Katze den weißen Tisch nicht hinter den weißen Häusern gesehen.",
        "Aujourd'hui, un petit chat n'a pas vu la table blanche derrière les maisons blanches.",
    ]


def test_no_sentence_is_in_two_sets(root):
    folder = demo_folder(root / ".cache")
    for language, total in (("en", 44_600), ("de", 28_600), ("fr", 32_600)):
        lines = [line for path in folder.glob(f"*.{language}") for line in read_lines(path)]
        assert len(set(map(normalise, lines))) == len(lines) == total
