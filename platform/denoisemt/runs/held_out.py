"""The text that a finished run is scored on."""

from pathlib import Path

from denoisemt.corpus.heldout import HELD_OUT_FILE, Direction, load_directions, read_directions
from denoisemt.corpus.settings import DataSettings, Split
from denoisemt.errors import InputError
from denoisemt.storage.locations import Location


def known_split(name: str) -> Split:
    if name not in ("valid", "test"):
        raise InputError(f"the set must be valid or test, not {name!r}")
    return "test" if name == "test" else "valid"


def scoring_directions(
    run: Location, data: DataSettings, split: Split, cache: Path
) -> list[Direction]:
    """The job's sets, and for other pairs the lines that the run held out of its training text."""
    directions = read_directions(data, split, cache)
    if split == "valid" and (run / HELD_OUT_FILE).exists():
        given = {each.name for each in directions}
        directions += [d for d in load_directions(run / HELD_OUT_FILE) if d.name not in given]
    return directions
