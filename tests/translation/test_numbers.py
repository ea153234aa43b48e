"""A number's sign, currency and unit come through with it."""

import re

import pytest

import denoisemt
from tiny import STORED, learned

QUANTITIES = [
    *("-5", "−12,5", "+3", "±0,2", "≤ 40", "§ 17", "#4", "18+", "10-20", "3/4", "2020-01-05"),
    *("$20", "-$20", "$ 1,250.50", "US$ 4721", "20 €", "20,- €", "£7", "₹500", "35 CHF", "$.99"),
    *("50 %", "50%", "%50", "-0,5 ‰", "10–20 %", "-5 °C", "90°", "10%-20%", "$10-$20"),
]


@pytest.mark.parametrize("name", ["autoregressive", "diffusion", "diffusion-paper", "unsupervised"])
def test_a_quantity_comes_out_whole_and_once(name):
    translator = denoisemt.load(STORED / name, device="cpu")
    lines = [f"Der Hund sieht {each} Katzen." for each in QUANTITIES]
    for quantity, answer in zip(QUANTITIES, translator.translate(lines, "de", "en"), strict=True):
        assert quantity in answer
        assert re.fullmatch(r"[^\d$€%+]*", answer.replace(quantity, "", 1)), answer
    assert translator.translate(["-5 °C", "20 EUR"], "de", "en") == ["-5 °C", "20 EUR"]


def test_a_model_may_move_a_symbol_but_not_lose_change_or_double_it(tmp_path):
    cases = [
        ("Es kostet 20 €.", "It costs €20.", "It costs €20."),
        ("Ich sehe 20 und 30.", "I see 20 and 30.", "I see 20 and 30."),
        ("Wir zahlen 30 €.", "We pay $30.", "We pay 30 €."),
        ("Wir zahlen 30.", "We pay $30.", "We pay $30."),
        ("Etwa 40 % kommen.", "About 40 percent come.", "About 40 % come."),
        ("Etwa 40 kommen.", "About 40 come.", "About 40 come."),
        ("Heute hat es -15.", "Today it is 15.", "Today it is -15."),
        ("Heute hat es 15.", "Today it is 15.", "Today it is 15."),
        ("Ich mag Modell-15.", "I like model 15.", "I like model 15."),
    ]
    translator = learned(tmp_path, [each[:2] for each in cases], {"data.parallel.0.one_way": True})
    sources, _, expected = zip(*cases, strict=True)
    assert translator.translate(sources, "de", "en") == [*expected]
    assert translator.translate(["Wir zahlen in $."], "de", "en")[0].count("$") == 1
