"""The `tokenizer` section of a job."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.settings.fields import Section, setting


@dataclass(frozen=True)
class TokenizerSettings(Section):
    vocab_size: int = setting(
        4096,
        "The vocabulary size K, including control tokens. A small corpus may yield fewer.",
        ge=32,
        le=1_000_000,
    )
    kind: Literal["lossless", "wordpiece"] | None = setting(
        None, "`wordpiece` drops case and accents. If null, `lossless`."
    )
    sample_size: int = setting(
        500_000, "Learn from this many sentences at most, drawn from all over each corpus.", ge=1
    )
