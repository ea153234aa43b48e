"""How many workers fit on given nodes, and what to ask the autoscaler for. No Ray is started."""

import logging

import pytest

from denoisemt import InputError
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.resources import (
    MOST_GROUPS,
    Allotment,
    allot_locally,
    choices,
    warn_of_unused_gpus,
)
from denoisemt.cluster.settings import ClusterSettings

NODES = [{"memory": 1e9}, {"CPU": 3}, {"CPU": 3}, {"CPU": 4, "GPU": 1}, {"CPU": 1, "GPU": 4}]


@pytest.mark.parametrize(
    ("cpus", "gpu", "fitting"),
    [(1, False, 11), (2, False, 4), (5, False, 0), (1, True, 2), (2, True, 1)],
)
def test_a_worker_must_fit_on_one_node(cpus, gpu, fitting):
    allotment = Allotment(2, cpus, gpu, 0)
    assert (allotment.workers_on(NODES), allotment.runs_on(NODES)) == (fitting, fitting // 2)


@pytest.mark.parametrize(
    ("runs", "taken", "sizes"),
    [(1, 0, [4]), (1, 3, [1]), (3, 0, [4, 4, 4]), (3, 5, [3, 4]), (10**6, 0, [4] * MOST_GROUPS)],
)
def test_room_that_other_jobs_hold_is_not_asked_for_again(runs, taken, sizes):
    assert Allotment(4, 1, False, 0).group_sizes(runs, taken) == sizes


@pytest.mark.parametrize(
    ("gpu", "order"), [("auto", [True, False]), (True, [True]), (False, [False])]
)
def test_only_auto_falls_back_to_cpus(gpu, order):
    assert [each.gpu for each in choices(ClusterSettings(gpu=gpu))] == order


@pytest.mark.parametrize(
    ("installed", "usable", "cores", "workers", "gpu"),
    [
        (1, True, 4, 1, True),
        (4, True, 8, 4, True),
        (4, True, 2, 2, True),
        (1, False, 4, 2, False),
        (0, False, 1, 1, False),
    ],
)
def test_by_default_a_run_gets_the_gpus_that_cuda_can_use(
    monkeypatch, installed, usable, cores, workers, gpu
):
    monkeypatch.setattr("torch.cuda.device_count", lambda: installed)
    monkeypatch.setattr("torch.cuda.is_available", lambda: usable)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(cores))
    allotment = allot_locally(ClusterSettings(), 1)
    assert (allotment.workers, allotment.gpu) == (workers, gpu)


def test_windows_is_refused_in_one_line(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    with pytest.raises(InputError, match=r"^training needs Linux or macOS; on Windows, use WSL 2$"):
        Placement.of(ClusterSettings())


def test_auto_warns_when_it_leaves_gpus_unused(caplog):
    settings = ClusterSettings(workers=4)
    with caplog.at_level(logging.WARNING):
        for gpus in (0, 3):
            warn_of_unused_gpus(settings, choices(settings)[-1], gpus)
    (message,) = caplog.messages
    assert message.endswith("Try cluster.workers=3")
