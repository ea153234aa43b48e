from random import Random

import pytest

from denoisemt.evaluation.metrics import normalised_bleu, standard_scores
from denoisemt.text.normalisation import normalise
from denoisemt.text.vocabulary import UNK, Vocabulary
from denoisemt.text.wordpiece import TokenizerSettings, learn_wordpiece
from denoisemt.translation.pieces import split_tokens

CONTROLS = "[PAD] [MASK] [UNK] <de> <en> [pad] x[MASK]y ## ###"


@pytest.fixture(scope="module")
def lines():
    random = Random(0)
    words = ["".join(random.choices("abcdéfgÜß'-#", k=random.randint(1, 9))) for _ in range(500)]
    return [CONTROLS] * 50 + [" ".join(random.choices(words, k=12)) + "." for _ in range(500)]


def learn(lines):
    return learn_wordpiece(lambda: lines, ["de", "en"], TokenizerSettings(300))


def test_normalisation_is_the_papers():
    assert normalise("A Four-year  CAFÉ, n'est-ce?") == "a four - year cafe , n ' est - ce ?"


def test_the_same_text_gives_the_same_vocabulary(lines):
    vocabularies = [learn(lines).tokenizer.get_vocab() for _ in range(4)]
    assert len(vocabularies[0]) == 300
    assert all(each == vocabularies[0] for each in vocabularies)


def test_control_tokens_in_text_are_text(lines, tmp_path):
    learn(lines).tokenizer.save(str(tmp_path / "tokenizer.json"))
    vocabulary = Vocabulary.read(tmp_path / "tokenizer.json", ["de", "en"])
    (tokens,) = vocabulary.encode([CONTROLS])
    assert min(tokens) >= vocabulary.controls
    assert vocabulary.decode(tokens) == normalise(CONTROLS)


def test_a_reference_encoded_and_decoded_scores_perfectly(lines):
    vocabulary = learn(lines)
    decoded = [vocabulary.decode(tokens) for tokens in vocabulary.encode(lines[40:100])]
    assert normalised_bleu(decoded, lines[40:100]) == pytest.approx(100)
    scores = standard_scores(decoded, [normalise(line) for line in lines[40:100]])
    assert (scores.sacrebleu, scores.ter, scores.chrf) == pytest.approx((100, 0, 100))


def test_an_unseen_character_is_unknown(lines):
    assert learn(lines).encode(["猫"]) == [[UNK]]


@pytest.mark.parametrize("limit", [2, 7, 40])
def test_pieces_lose_nothing_and_fit(lines, limit):
    vocabulary = learn(lines)
    (tokens,) = vocabulary.encode([" ".join(lines[50:70])])
    pieces = list(split_tokens(tokens, limit, vocabulary))
    assert [token for piece in pieces for token in piece] == tokens
    assert max(map(len, pieces)) <= limit


def test_pieces_end_at_sentences_where_they_can(lines):
    vocabulary = learn(lines)
    (tokens,) = vocabulary.encode(["a b. c d f. a"])
    pieces = split_tokens(tokens, 5, vocabulary)
    assert [vocabulary.decode(piece) for piece in pieces] == ["a b .", "c d f . a"]
