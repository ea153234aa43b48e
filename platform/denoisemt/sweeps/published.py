"""Decide whether a sweep has the data on which a paper's figures were made."""

import hashlib
import logging
from functools import partial
from itertools import product
from pathlib import Path

from denoisemt.data.heldout import composed
from denoisemt.data.settings import DataSettings, Split, read_shard
from denoisemt.data.sources import cache_key, remembered
from denoisemt.data.texts import Text, locate_texts
from denoisemt.runs.job import bundled, load_job
from denoisemt.sweeps.space import Space

SPLITS: tuple[Split, ...] = ("train", "test")

log = logging.getLogger(__name__)


def has_published_data(space: Space) -> bool:
    """Return whether every candidate's data is one of `published.same_data`."""
    published, cache = space.settings.published, space.base.cache
    if not (published and published.same_data):
        return False
    jobs = [load_job(name).data for name in published.same_data if name in bundled("jobs")]
    for data in {each.job.data for each in space.listed}:
        if not any(_downloads_the_same(data, other) for other in jobs):
            log.info("The hash of the training and test text is %s", found := digest(data, cache))
            if found not in published.same_data:
                return False
    return True


def digest(data: DataSettings, cache: Path) -> str:
    """Hash the training and test text, whatever the names, formats and order of its files."""
    sides = []
    for entry, split in product(data.entries.values(), SPLITS):
        shard = read_shard(entry.shard if split == "train" else "1/1")
        for text in locate_texts(entry, split, data.root, cache):
            purpose = "sides", text.fingerprints(cache)
            digests = remembered(text.sources, purpose, partial(_side_digests, text), cache).split()
            sides.append((split, shard, sorted(zip(text.languages, digests, strict=True))))
    return cache_key(sorted(sides))


def _downloads_the_same(data: DataSettings, bundled_data: DataSettings) -> bool:
    """A Hub data set is not downloaded if `root` has a copy, and that may hold any text."""
    ours, theirs = (
        [(e.languages, e.shard, *map(e.source, SPLITS)) for e in each.entries.values()]
        for each in (data, bundled_data)
    )
    hubs = (getattr(source, "hub", None) for entry in ours for source in entry)
    copied = any(hub and Path(data.root, hub).is_dir() for hub in hubs)
    return (data.root, ours) == (bundled_data.root, theirs) and not copied


def _side_digests(text: Text) -> str:
    digests = [hashlib.sha256() for _ in text.languages]
    for row in text.rows():
        for side, line in zip(digests, composed(row), strict=True):
            side.update(f"{line}\n".encode())
    return " ".join(side.hexdigest() for side in digests)
