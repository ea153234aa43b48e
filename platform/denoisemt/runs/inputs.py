"""A run's own copies of its parent and its teacher, which may be retrained or removed later."""

from collections.abc import Mapping

from denoisemt.base.run_folder import BASE_JOB_FILE, RunFolder
from denoisemt.base.settings.document import Document
from denoisemt.base.settings.fields import flatten
from denoisemt.base.storage.files import atomic
from denoisemt.base.storage.locations import Location, locate
from denoisemt.training import checkpoints
from denoisemt.translation.model_folder import CONFIG, TOKENIZER, WEIGHTS, ModelFolder

PARENT, TEACHER = "train.init_from", "train.teacher"


def input_model(folder: Location, key: str, named: str) -> Location:
    """Return the model that a run or sweep reads for `key`: its copy, once it has started."""
    if checkpoints.listed(folder):
        if copy := kept_copy(folder, key):
            return copy
        # Without a copy, the run's own model has all that it took from its parent.
        if key == PARENT and RunFolder(folder).model.exists():
            return RunFolder(folder).model
    for sweep in (folder, folder.parent):
        base = sweep / BASE_JOB_FILE
        if (copy := kept_copy(sweep, key)) and base.exists():
            shared = flatten(Document.read(base).tree).get(key) == named  # An axis may vary it.
            if shared and any(sweep.glob("*/checkpoints/*")):
                return copy
    return locate(named)


def kept_copy(folder: Location, key: str) -> Location | None:
    copy = RunFolder(folder).input(key)
    if not (copy.model / CONFIG).exists():
        return None
    return next(iter(checkpoints.listed(copy.path)), copy.path)


def keep_copies(folder: Location, sources: Mapping[str, Location]) -> None:
    """Copy each model that lies outside the run. A teacher that is gone is left to its cache."""
    for key, source in sources.items():
        if source in (kept_copy(folder, key), RunFolder(folder).model) or not source.exists():
            continue
        model, copy = ModelFolder.find(source), RunFolder(folder).input(key)
        for stale in (copy.model / CONFIG, *checkpoints.listed(copy.path)):
            stale.unlink(missing_ok=True)
        files = {model.checkpoint: copy.checkpoints} if model.checkpoint else {}
        # The configuration comes last, as it marks a copy as complete.
        files |= {model.path / name: copy.model for name in (WEIGHTS, TOKENIZER, CONFIG)}
        for file, place in files.items():
            with atomic(place / file.name) as draft:
                draft.write_bytes(file.read_bytes())
