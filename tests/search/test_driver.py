"""The driver on problems that have nothing to do with SVMs."""

import itertools
from dataclasses import dataclass

import moocore
import numpy as np
import pytest

from peddet.errors import PeddetError
from peddet.search import measurements, nsga2
from peddet.search.nsga2 import Budget, Objectives, Search
from peddet.search.run_folder import Checkpoints, RunFolder
from peddet.search.space import Range, Ranges

MIXED = Ranges(
    {"crops": Range(4, 64, integer=True, logarithmic=True), "share": Range(0.05, 1), "passes": Range(1, 3, True)},
    starts=[{"crops": 24, "share": 0.3, "passes": 2}],
)


def zdt1(individuals):
    for values in individuals:
        first, *rest = values.values()
        distance = 1 + 9 * np.mean(rest)
        yield {"f1": first, "f2": distance * (1 - np.sqrt(first / distance))}


def work_and_misses(individuals):
    work = [one["crops"] * one["share"] * one["passes"] for one in individuals]
    return [
        {"ms": ms, "misses": 1 / ms + one["share"], "fits": ms < 60} for ms, one in zip(work, individuals, strict=True)
    ]


def mixed(folder, generations=6, seed=0, space=MIXED):
    goals = Objectives(("ms", "misses"), ("ms", "misses"), feasible="fits")
    return Search(space, goals, Budget(8, generations, trials=2), seed, work_and_misses, Checkpoints(folder))


def finished(search):
    nsga2.advance(search, progress=False)
    return search.table


def test_it_reaches_the_known_front_of_zdt1():
    space = Ranges({f"x{k}": Range(0, 1) for k in range(6)})
    search = Search(space, Objectives(("f1", "f2"), ("f1", "f2")), Budget(30, 50), 0, zdt1, Checkpoints(None))
    finished(search)
    assert 0.65 < moocore.hypervolume(measurements.points(search.front, ("f1", "f2")), ref=(1, 1)) < 2 / 3


def test_whole_numbers_stay_whole_and_the_start_comes_first():
    search = mixed(None)
    table = finished(search)
    assert table.dtype.names == ("id", "trial", "generation", "crops", "share", "passes", "ms", "misses", "fits")
    assert table[["crops", "share", "passes"]][0].tolist() == (24, 0.3, 2)
    assert set(table["passes"]) == {1, 2, 3} and 4 <= table["crops"].min() < table["crops"].max() <= 64
    np.testing.assert_allclose(table["ms"], table["crops"] * table["share"] * table["passes"])
    assert table["ms"].max() >= 60 > search.front["ms"].max()
    assert [one["share"] for one in search.settings_of(search.front).values()] == search.front["share"].tolist()


@pytest.mark.parametrize("steps", [1, 2, 5, 7, 10])
def test_a_stopped_search_goes_on_as_an_unbroken_one(tmp_path, steps):
    list(itertools.islice(mixed(tmp_path).run(), steps))
    assert finished(mixed(tmp_path)).tolist() == finished(mixed(None)).tolist()


def test_resuming_takes_the_stored_population_and_replays_no_random_numbers(tmp_path):
    list(itertools.islice(mixed(tmp_path).run(), 9))
    assert finished(mixed(tmp_path, seed=1)).tolist() == finished(mixed(None)).tolist()


def test_a_finished_search_can_be_extended(tmp_path):
    short = finished(mixed(tmp_path, generations=3))
    longer, unbroken = finished(mixed(tmp_path)), finished(mixed(None))
    assert longer[longer["generation"] <= 3].tolist() == short.tolist()
    assert longer["ms"].tolist() == unbroken["ms"].tolist()
    assert sorted(longer["id"]) == list(range(len(unbroken)))


def test_a_space_smaller_than_the_population_ends_early():
    tiny = Ranges({"crops": Range(1, 3, integer=True), "share": Range(1, 1), "passes": Range(1, 1, integer=True)})
    assert sorted(finished(mixed(None, space=tiny))["crops"]) == [1, 2, 3]


def test_a_deadline_ends_the_search_after_a_whole_step():
    search = mixed(None)
    nsga2.advance(search, progress=False, deadline=0)
    assert set(search.table["generation"]) == {0}


def test_a_run_folder_keeps_any_settings_and_any_front(tmp_path):
    @dataclass(frozen=True)
    class Settings:
        max_ms: float

    folder, search = RunFolder(tmp_path), mixed(None)
    folder.admit(Settings(5), {"frames": "digest"}, synthetic=True)
    folder.save_results(finished(search), search.front)
    assert folder.read_settings(Settings) == Settings(5)
    assert folder.load_front()[0].tolist() == search.front.tolist()
    with pytest.raises(PeddetError, match="max_ms was 5"):
        folder.open_for(Settings(6), resume=True)
