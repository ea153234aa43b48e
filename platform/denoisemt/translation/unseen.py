"""Characters that training never showed. A model cannot write them, so they go round it."""

import unicodedata
from itertools import groupby

from denoisemt.data.vocabulary import BYTES
from denoisemt.translation.model_folder import TrainedModel

Aside = list[tuple[float, str]]  # each text, after the share of the sentence's words before it


def set_aside(sentence: str, model: TrainedModel) -> tuple[str, Aside]:
    """In a script with case the whole word goes, as it is most likely a name."""
    if not model.vocabulary.lossless:
        return sentence, []
    sentence = unicodedata.normalize("NFC", sentence)
    unseen = {character for character in set(sentence) if not _seen(character, model)}
    if not unseen:
        return sentence, []
    kept: list[str] = []
    taken = []
    for word in sentence.split():
        runs = []
        for cased, characters in groupby(word, lambda each: each.lower() != each.upper()):
            run = "".join(characters)
            runs += [run] if cased else list(run)
        rest = "".join(run for run in runs if unseen.isdisjoint(run))
        if rest == word:
            kept.append(word)
        elif any(map(str.isalnum, rest)):
            kept.append(rest)
            place = len(kept) - (not unseen.isdisjoint(runs[0]))
            taken.append((place, "".join(run for run in runs if not unseen.isdisjoint(run))))
        else:
            # A closing stop stays with the sentence, which the model then ends in the same way.
            bare = word.rstrip(".!?") if kept else word
            taken.append((len(kept), bare))
            if bare != word:
                kept[-1] += word[len(bare) :]
    return " ".join(kept), [(place / max(1, len(kept)), text) for place, text in taken]


def put_back(translation: str, aside: Aside) -> str:
    if not aside:
        return translation
    body = translation.rstrip(".!?")
    words = body.split()
    placed = [(index + 0.5, word) for index, word in enumerate(words)]
    placed += [(round(share * len(words)), text) for share, text in aside]
    ordered = sorted(placed, key=lambda each: each[0])
    return " ".join(text for _, text in ordered) + translation[len(body) :]


def _seen(character: str, model: TrainedModel) -> bool:
    find = model.vocabulary.tokenizer.token_to_id
    return find(character) is not None or all(
        model.token_counts[:, find(BYTES[byte])].any() for byte in character.encode()
    )
