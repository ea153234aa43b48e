"""A language is accepted in the same spellings everywhere."""

import pytest

from bare import small_vocabulary
from denoisemt import InputError
from denoisemt.data.languages import base_language
from denoisemt.data.settings import ParallelSettings

CONTROLS = "[PAD] [UNK] [MASK]"


@pytest.mark.parametrize(
    "spelling", ["DE", "de_AT", "deu", "ger", "deu_Latn", "German", "Deutsch", "German (Austria)"]
)
def test_a_model_a_metric_and_a_job_take_each_spelling(spelling):
    for code in ("de", "deu", "german"):
        assert small_vocabulary(f"{CONTROLS} <{code}> <en>").resolve_language(spelling) == code
    assert base_language(spelling) == "de"
    assert base_language(ParallelSettings((spelling, "en"), "a.tsv").languages[0]) == "de"


def test_a_name_chooses_among_a_model_s_regions():
    vocabulary = small_vocabulary(f"{CONTROLS} <pt-br> <pt-pt> <en>")
    assert vocabulary.resolve_language("Brazilian Portuguese") == "pt-br"
    with pytest.raises(InputError, match="could be the model's pt-br or pt-pt"):
        vocabulary.resolve_language("por")
    with pytest.raises(InputError, match="knows no language 'French'"):
        vocabulary.resolve_language("French")
