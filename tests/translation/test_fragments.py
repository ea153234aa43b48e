"""A word, a title or a label comes out once, from a model that has seen only sentences."""

from random import Random

import pytest

from denoisemt.translation.fragments import without_repeats
from tiny import learned

WORDS = {
    "Hund": "dog", "Pferd": "horse", "Baum": "tree", "Haus": "house", "Kind": "child",
    "Wasser": "water", "Brot": "bread", "Tisch": "table", "Vogel": "bird", "Boot": "boat",
}  # fmt: skip


@pytest.mark.parametrize(
    "method",
    [
        {"method.name": "autoregressive"},
        {"method.name": "diffusion", "method.noise": "deletion"},
        {"method.name": "diffusion"},
    ],
    ids=["autoregressive", "spans", "aligned"],
)
def test_each_word_comes_out_once(tmp_path, method):
    random = Random(0)
    rows = [random.sample([*WORDS], random.randint(4, 6)) for _ in range(300)]
    pairs = [(" ".join(row) + ".", " ".join(map(WORDS.get, row)) + ".") for row in rows]
    settings = {"data.parallel.0.one_way": True, "train.batch_size": 32, "train.steps": 120}
    translator = learned(tmp_path, pairs, settings | method)
    lines = [*WORDS, "Hund:", "Baum?", "Haus Kind", "- Brot", "Vogel Boot Tisch Hund", "Hund Дон"]
    expected = [*WORDS.values(), "dog:", "tree?", "house child", "- bread", "bird boat table dog"]
    expected.append("dog Дон")
    assert translator.translate(lines, "de", "en") == expected
    assert [each.text for each in translator.nbest(lines, "de", "en")] == expected


def test_a_repeat_that_the_model_has_learned_stays(tmp_path):
    pairs = [("langsam", "pole pole"), ("Wir gehen.", "Tunaenda."), ("Tschüs.", "Bye bye.")]
    translator = learned(tmp_path, pairs)
    assert translator.translate([a for a, _ in pairs], "de", "en") == [b for _, b in pairs]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Kids kids, kids.", "Kids."),
        ("blue shirt blue shirt blue shirt", "blue shirt"),
        ("a man and a woman", "a man and a woman"),
        ("马马马。", "马。"),
    ],
)
def test_only_what_follows_itself_is_a_repeat(text, expected):
    assert without_repeats(text) == expected
