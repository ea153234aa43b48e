"""The scores of one split: the rows of the paper's Table I, and the samples of its Table III."""

from dataclasses import asdict, dataclass

from denoisemt.base.storage.files import read_versioned, write_json
from denoisemt.base.storage.locations import Location

FORMAT_VERSION = 1
FILE = "scores.json"


@dataclass(frozen=True)
class DirectionScores:
    direction: str
    zero_shot: bool
    bleu: float
    sacrebleu: float
    ter: float
    chrf: float
    on_target: float  # a fraction, from 0 to 1
    signature: str
    length_ratio: float  # words in the hypotheses / words in the references
    repetition_rate: float  # the fraction of words that repeat the one before
    zero_resource: bool  # no parallel text, but trained on back-translated pairs
    via: str | None
    chrfpp: float | None = None  # chrF++, which the scores of release 0.1.0 lack


@dataclass(frozen=True)
class Sample:
    direction: str
    line: int
    input: str
    reference: str
    prediction: str
    sentence_bleu: float


@dataclass(frozen=True)
class Results:
    weights: str  # the SHA-256 of the weights that were scored
    scores: list[DirectionScores]
    samples: list[Sample]

    def save(self, folder: Location) -> None:
        write_json(folder / FILE, {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Location) -> "Results | None":
        if not (folder / FILE).exists():
            return None
        content = read_versioned(folder / FILE, FORMAT_VERSION)
        scores = [DirectionScores(**row) for row in content["scores"]]
        return cls(content["weights"], scores, [Sample(**row) for row in content["samples"]])
