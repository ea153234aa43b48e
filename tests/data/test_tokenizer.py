from random import Random
from unicodedata import normalize

import pytest

from denoisemt import InputError
from denoisemt.data.lines import read_lines
from denoisemt.data.normalisation import normalise
from denoisemt.data.tokenizers.lossless import learn_lossless
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.tokenizers.wordpiece import learn_wordpiece
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.evaluation.metrics import normalised_bleu, standard_scores
from denoisemt.translation.pieces import split_sentences, split_tokens

CONTROLS = "[PAD] [MASK] [UNK] <de> <en> [pad] x[MASK]y ## ### <0x41>"


@pytest.fixture(scope="module")
def lines():
    random = Random(0)
    words = ["".join(random.choices("abcdéfgÜß'-#", k=random.randint(1, 9))) for _ in range(500)]
    return [CONTROLS] * 50 + [" ".join(random.choices(words, k=12)) + "." for _ in range(500)]


def learn(lines):
    return learn_wordpiece(lambda: lines, ["de", "en"], TokenizerSettings(300))


def lossless(lines, size=400):
    return learn_lossless(lambda: lines, ["de", "en"], TokenizerSettings(size))


def test_normalisation_is_the_papers():
    assert normalise("A Four-year  CAFÉ, n'est-ce?") == "a four - year cafe , n ' est - ce ?"


@pytest.mark.parametrize(("kind", "size"), [(learn, 300), (lossless, 400)])
def test_the_same_text_gives_the_same_vocabulary(lines, kind, size):
    vocabularies = [kind(lines) for _ in range(4)]
    assert vocabularies[0].size == size
    assert len({each.tokenizer.to_str() for each in vocabularies}) == 1


@pytest.mark.parametrize(("kind", "form"), [(learn, normalise), (lossless, str)])
def test_control_tokens_in_text_are_text(lines, tmp_path, kind, form):
    kind(lines).tokenizer.save(str(tmp_path / "tokenizer.json"))
    vocabulary = Vocabulary.read(tmp_path / "tokenizer.json", ["de", "en"])
    (tokens,) = vocabulary.encode([CONTROLS])
    assert set(tokens).isdisjoint(vocabulary.controls)
    assert vocabulary.decode(tokens) == form(CONTROLS)


def test_a_reference_encoded_and_decoded_scores_perfectly(lines):
    vocabulary = learn(lines)
    decoded = [vocabulary.decode(tokens) for tokens in vocabulary.encode(lines[40:100])]
    assert normalised_bleu(decoded, lines[40:100]) == pytest.approx(100)
    scores = standard_scores(decoded, [normalise(line) for line in lines[40:100]])
    assert (scores.sacrebleu, scores.ter, scores.chrf) == pytest.approx((100, 0, 100))


def test_an_unseen_character_is_unknown(lines):
    vocabulary = learn(lines)
    assert vocabulary.encode(["猫"]) == [[vocabulary.unk]]


@pytest.mark.parametrize("size", [270, 400])  # the smaller has room for few characters
def test_the_lossless_tokenizer_gives_back_any_text(lines, size):
    vocabulary, random = lossless(lines, size), Random(1)
    characters = "abcÜéß  '-.,<>0x[]▁#\t\r\xa0\u2028猫🙂हिन्दी"
    texts = ["".join(random.choices(characters, k=random.randint(1, 30))) for _ in range(500)]
    texts = [normalize("NFC", text).strip() for text in [*texts, *lines]]
    assert [vocabulary.decode(tokens) for tokens in vocabulary.encode(texts)] == texts


def test_lossless_ids_ignore_outer_spaces_and_how_accents_are_stored(lines):
    vocabulary = lossless(lines)
    assert vocabulary.encode([" \tcafe\u0301 a \xa0", " ", ""]) == [
        *vocabulary.encode(["café a"]),
        [],
        [],
    ]
    assert vocabulary.decode(vocabulary.encode(["a\nb"])[0]) == "a b"


def test_a_vocabulary_with_no_room_for_the_bytes_is_refused(lines):
    with pytest.raises(InputError, match="vocab_size must be at least 263"):
        lossless(lines, 262)


def test_real_text_in_several_languages_comes_back(real_data):
    files = sorted(real_data.glob("multi30k/val.*.gz"))
    texts = [normalize("NFC", line).strip() for file in files for line in read_lines(file)]
    vocabulary = lossless(texts[:1000], 1000)
    assert len(texts) == 3042
    assert [vocabulary.decode(tokens) for tokens in vocabulary.encode(texts)] == texts


@pytest.mark.parametrize(
    "marked",
    [
        "A dog runs. |A cat sleeps! |Why? |2 men wait.",
        'He said "Go." |"No," she said.',
        "Mr. Smith and Dr. J. Watson of the U.S. Navy paid 3.50 at approx. noon.",
        "Am 3. Mai trug er z. B. einen Hut. |Über ihm flog ein Vogel.",
        "« Il pleut. » |Elle rit…",
        "a dog runs . |mr . smith waits .",
        "犬が走る。|「猫が寝る。」|鳥だ。",
        "Er ruft: „Die Katze schläft.“ |Drei Vögel singen.",
        "ድመቷ ተኛች። |ወፎች ይዘምራሉ።|ዝናብ ነው።",
        "بلی سوتی ہے۔ |پرندے گاتے ہیں۔",
        "Կատուն քնած է։ |Թռչունները երգում են։",
        "ကြောင်၊ ခွေး အိပ်သည်။ |ငှက် ပျံသည်။",
        "ឆ្មាដេក។ |បក្សីហើរ។",
        "",
    ],
)
def test_a_line_is_split_after_sentences_and_not_after_abbreviations(marked):
    assert list(split_sentences(marked.replace("|", ""))) == marked.split("|")


@pytest.mark.parametrize("kind", [learn, lossless])
@pytest.mark.parametrize("limit", [2, 7, 40])
def test_pieces_lose_nothing_and_fit(lines, limit, kind):
    vocabulary = kind(lines)
    (tokens,) = vocabulary.encode([" ".join(lines[50:70])])
    pieces = list(split_tokens(tokens, limit, vocabulary))
    assert [token for piece in pieces for token in piece] == tokens
    assert max(map(len, pieces)) <= limit


def test_pieces_end_at_sentences_where_they_can(lines):
    vocabulary = learn(lines)
    (tokens,) = vocabulary.encode(["a b. c d f. a"])
    pieces = split_tokens(tokens, 5, vocabulary)
    assert [vocabulary.decode(piece) for piece in pieces] == ["a b .", "c d f . a"]
