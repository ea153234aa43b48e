"""Log a paper's figures as MLflow runs, and link to a table of them and ours."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from denoisemt.data.sources import cache_key
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.settings import Store
from denoisemt.tracking.tracker import Tracker
from denoisemt.tracking.views import View, address


def log_published(
    log_queue: LogQueue, store: Store, citation: str, rows: Mapping[str, Mapping[Any, Any]]
) -> list[Tracker]:
    """Log a run for each row, once. `rows` has the figures by label, metric and direction."""
    trackers = []
    for label, row in rows.items():
        scores = {f"test/{way}/{name}": value for name in row for way, value in row[name].items()}
        keys, tags = [cache_key(citation, label, scores)], {"published": citation}
        trackers.append(Tracker(log_queue, store, keys, f"Published: {label}", tags=tags))
        trackers[-1].add([{"step": 0, "time": time.time(), **scores}])
        trackers[-1].end("FINISHED")
    return trackers


def link_to(papers: Sequence[Tracker], ours: Sequence[str], metrics: Sequence[str]) -> str | None:
    """Return a link to the papers' runs and the runs with these ids, if the store is up."""
    first = papers[0]
    if not first.log_queue.flush():
        return None
    ids = ", ".join(f"'{each}'" for each in (*ours, *(paper.run_id for paper in papers)))
    view = View(f"attributes.run_id IN ({ids})", metrics)
    page = first.log_queue.ask(lambda: view.save(first.client, first.experiment, cache_key(ids)))
    return page and f"{address(first.store.uri)}/{page}"
