"""The text that a finished run is scored on."""

from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.locations import Location
from denoisemt.data.heldout import Direction, load_directions, read_directions
from denoisemt.data.settings import DataSettings, Split


def known_split(name: str) -> Split:
    if name not in ("valid", "test"):
        raise InputError(f"the set must be valid or test, not {name!r}")
    return "test" if name == "test" else "valid"


def scoring_directions(
    run: Location, data: DataSettings, split: Split, cache: Path
) -> list[Direction]:
    """The job's sets, and for other pairs the lines that the run held out of its training text."""
    directions = read_directions(data, split, cache)
    if split == "valid" and RunFolder(run).held_out.exists():
        given = {each.name for each in directions}
        directions += [d for d in load_directions(RunFolder(run).held_out) if d.name not in given]
    return directions
