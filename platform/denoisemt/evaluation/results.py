"""The scores of one split: the rows of the paper's Table I, and the samples of its Table III."""

from dataclasses import asdict, dataclass, field

from denoisemt.base.migrate import with_uncased_scores
from denoisemt.base.storage.files import read_versioned, write_json
from denoisemt.base.storage.locations import Location

FORMAT_VERSION = 1
FILE = "scores.json"
LEADING = ("sacrebleu", "chrf", "ter")  # the scores that are shown first
UNCASED = tuple(f"uncased_{name}" for name in LEADING)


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
    chrfpp: float | None = None  # chrF++
    # These are made with both sides normalised as in the diffusion paper.
    uncased_sacrebleu: float | None = None
    uncased_ter: float | None = None
    uncased_chrf: float | None = None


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
    texts: dict[str, str] = field(default_factory=dict)  # each direction's `Direction.digest`

    def save(self, folder: Location) -> None:
        write_json(folder / FILE, {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Location) -> "Results | None":
        if not (folder / FILE).exists():
            return None
        content = read_versioned(folder / FILE, FORMAT_VERSION)
        scores = [DirectionScores(**with_uncased_scores(row)) for row in content["scores"]]
        samples = [Sample(**row) for row in content["samples"]]
        return cls(content["weights"], scores, samples, content.get("texts", {}))
