"""sacreBLEU's named test sets, which it keeps in `~/.sacrebleu`, or in `$SACREBLEU`."""

import difflib
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.languages import base_language
from denoisemt.data.sources import Source
from denoisemt.data.texts import AlignedText


def locate_named_set(name: str, languages: tuple[str, ...]) -> list[AlignedText]:
    """A text for each direction that the set has: most years' two are different sentences."""
    from sacrebleu import DATASETS

    if name not in DATASETS:
        (nearest,) = difflib.get_close_matches(name, DATASETS, 1, 0)
        raise InputError(f"sacreBLEU has no set {name}; the nearest is {nearest}")
    dataset, texts = DATASETS[name], []
    for source, target in (languages, languages[::-1]):
        if (pair := f"{base_language(source)}-{base_language(target)}") not in dataset.langpairs:
            continue
        try:
            files = [dataset.get_source_file(pair), *dataset.get_reference_files(pair)]
        except (OSError, SystemExit) as error:  # it exits on a bad checksum
            raise InputError(
                f"sacreBLEU's {name} cannot be downloaded ({error}); "
                "set SACREBLEU to a folder that holds it"
            ) from error
        spoken = (source, *[target] * (len(files) - 1))
        texts.append(AlignedText(spoken, [[Source(f, Path(f))] for f in files], tuple(files)))
    if not texts:
        pairs = ", ".join(dataset.langpairs)
        raise InputError(f"sacreBLEU's {name} has no {'-'.join(languages)}; it has {pairs}")
    return texts
