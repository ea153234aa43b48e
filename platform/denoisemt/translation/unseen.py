"""Characters that were not in the training text are copied, as the model cannot write them."""

import unicodedata
from itertools import groupby

from denoisemt.data.vocabulary import BYTES
from denoisemt.translation.batches import Runner

Aside = list[tuple[float, str]]  # each removed text, with its relative position in the sentence


def set_aside(sentence: str, runner: Runner) -> tuple[str, Aside]:
    """Remove unseen characters. In a cased script the whole word goes, as it is likely a name."""
    if not runner.source_vocabulary.lossless:
        return sentence, []
    sentence = unicodedata.normalize("NFC", sentence)
    unseen = {character for character in set(sentence) if not _seen(character, runner)}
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
            # Final punctuation stays in the sentence, so that the model ends it the same way.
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
    placed = [(index + 0.5, f" {word}") for index, word in enumerate(words)]
    for fraction, text in aside:  # A colon or a question mark clings to the word before it.
        placed.append((round(fraction * len(words)), " " * bool(text.strip(":;,!?")) + text))
    ordered = sorted(placed, key=lambda each: each[0])
    return "".join(text for _, text in ordered).lstrip(" ") + translation[len(body) :]


def _seen(character: str, runner: Runner) -> bool:
    find = runner.source_vocabulary.tokenizer.token_to_id
    return find(character) is not None or all(
        runner.model.token_counts[:, find(BYTES[byte])].any() for byte in character.encode()
    )
