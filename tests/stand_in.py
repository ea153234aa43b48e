"""WMT's data as the Hub and sacreBLEU lay it out, with Europarl's 20,000 pairs for training.

python tests/stand_in.py DATA FOLDER
SACREBLEU=FOLDER/sacrebleu denoisemt train wmt14-diffusion data.root=FOLDER
"""

import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import yaml

from denoisemt.data.lines import read_lines


def write_data_set(folder, configs):
    """Write Parquet files and a card. `configs` maps a config to its splits, each with rows."""
    card = []
    for config, splits in configs.items():
        (folder / config).mkdir(parents=True)
        for split, rows in splits.items():
            half = len(rows) // 2
            shards = [rows[:half], rows[half:]] if split == "train" else [rows]
            for number, shard in enumerate(shards):
                name = f"{split}-{number:05}-of-{len(shards):05}.parquet"
                table = pyarrow.table({"translation": shard})
                pyarrow.parquet.write_table(table, folder / config / name)
        files = [{"split": split, "path": f"{config}/{split}-*"} for split in splits]
        card.append({"config_name": config, "data_files": files})
    (folder / "README.md").write_text(f"---\n{yaml.safe_dump({'configs': card})}---\n")


def write_stand_in(data, folder, most=None):
    def lines(stem, language):
        return list(read_lines(data / f"{stem}.{language}.gz"))[:most]

    def rows(stem, language):
        pairs = zip(lines(stem, language), lines(stem, "en"), strict=True)
        return [{language: other, "en": english} for other, english in pairs]

    configs = {
        f"{language}-en": {
            "train": rows(f"europarl/europarl-20k.{language}-en", language),
            "validation": rows("wmt/newstest2013", language),
            "test": rows(f"wmt/newstest2014.{language}-en", language),
        }
        for language in ("de", "fr")
    }
    write_data_set(folder / "wmt/wmt14", configs)

    from sacrebleu import DATASETS

    (folder / "sacrebleu/wmt19").mkdir(parents=True)
    for source, target in (("de", "fr"), ("fr", "de")):
        for field in DATASETS["wmt19"].fieldnames(f"{source}-{target}"):
            text = lines("wmt/newstest2019.de-fr", target if field == "ref" else source)
            path = folder / f"sacrebleu/wmt19/wmt19.{source}-{target}.{field}"
            wanted = field in ("src", "ref")  # the others say where each line is from
            path.write_text("".join(f"{line * wanted}\n" for line in text), encoding="utf-8")


if __name__ == "__main__":
    write_stand_in(*map(Path, sys.argv[1:]))
