import itertools
import os
import signal
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.lib.recfunctions import drop_fields
from pymoo.core.population import Population
from pymoo.core.problem import Problem as PymooProblem
from sklearn.svm import SVC

from peddet.files import modelfile
from peddet.search import cluster, fitness, objectives, svm_search
from peddet.search.encoding import Encoding, kernel_genes
from peddet.search.fitness import Hyperparameters, evaluate
from peddet.search.front import front_of, hypervolume, objective_values
from peddet.search.nsga2 import Budget, Objectives, first_population
from peddet.search.recipe import SearchRecipe
from peddet.search.run_folder import Checkpoints
from peddet.search.space import Mutation

SMALL = Budget(population=10, generations=4, trials=2)


def searching(problem, folder, evaluator=None, budget=SMALL, seed=0, **settings):
    evaluator = evaluator or partial(fitness.evaluate_locally, problem, 1)
    recipe = SearchRecipe(seed=seed, **asdict(budget), **settings)
    return svm_search.make_search(problem, recipe, evaluator, Checkpoints(folder))


def finished(search):
    list(search.run())
    return drop_fields(search.table, "seconds")


@pytest.fixture(scope="module")
def unbroken(problem, tmp_path_factory):
    return finished(searching(problem, tmp_path_factory.mktemp("unbroken")))


def test_an_evaluation_agrees_with_scikit_learn(problem):
    measured = evaluate(problem, Hyperparameters(8, 2, np.full(10, 0.05)))
    svc = SVC(gamma=0.05, class_weight={1: 8, -1: 2}).fit(problem.train.features, problem.train.labels)
    assert measured["n_sv"] == pytest.approx(len(svc.support_), abs=1)
    for name, rows in (("val", problem.val), ("test", problem.test)):
        wrong = svc.predict(rows.features) != rows.labels
        expected = wrong[rows.labels < 0].mean(), wrong[rows.labels > 0].mean()
        assert (measured[f"{name}_fpr"], measured[f"{name}_fnr"]) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("kernel", "shared", "fusion", "genes"),
    [("diagonal", False, 0, 12), ("diagonal", True, 2, 16), ("isotropic", True, 0, 3), ("full", False, 0, 57)],
)
def test_every_encoding_has_the_same_grid(problem, kernel, shared, fusion, genes):
    encoding = Encoding(problem.train, kernel_genes(kernel, problem.train, shared), fusion)
    grid = encoding.grid(at_least=50)
    assert grid.shape == (180, genes)
    assert ((grid >= encoding.bounds[:, 0]) & (grid <= encoding.bounds[:, 1])).all()
    decoded = [(s.c_pos, s.c_neg, s.scales.min(), s.scales.max(), s.fusion) for s in map(encoding.decode, grid)]
    costs, gammas = 4.0 ** np.arange(-1, 5), 4.0 ** np.arange(-3, 2) / problem.train.features.var(axis=0).sum()
    np.testing.assert_allclose(
        decoded, [(a, b, g, g, fusion) for a, b, g in itertools.product(costs, costs, gammas)], 1e-5
    )
    assert len(encoding.grid(at_least=500)) >= 500


def test_the_published_mutation_changes_one_gene_a_child(rng):
    parents = Population.new(X=rng.random((2000, 258)))
    before = parents.get("X").copy()
    children = Mutation(np.full(258, 1 / 258)).do(PymooProblem(n_var=258, xl=0, xu=1), parents, random_state=rng)
    assert (children.get("X") != before).sum(axis=1).mean() == pytest.approx(1, abs=0.08)


def test_the_first_population_is_drawn_from_the_non_dominated_grid_points(unbroken, rng):
    grid = unbroken[unbroken["generation"] == 0]
    points = objective_values(grid, "val")
    free = {k for k, point in enumerate(points) if not ((points <= point).all(1) & (points < point).any(1)).any()}
    goals = Objectives(objectives.columns(objectives.DEFAULT, "val"), ())
    few, other, many = (set(first_population(grid, size, rng, goals)) for size in (5, 5, len(free) + 10))
    assert few != other and few | other <= free < many
    assert len(many) == len(free) + 10


@pytest.mark.parametrize(("informed", "shared"), [(False, False), (False, True), (True, True)])
def test_the_search_beats_its_grid_by_finding_the_features_that_matter(problem, tmp_path, informed, shared):
    search = searching(problem, tmp_path, budget=Budget(24, 25, 1), informed=informed, shared_genes=shared)
    table = finished(search)
    on_grid, at_the_end = (hypervolume(t, "test", 150) for t in (table[table["generation"] == 0], table))
    assert at_the_end > 1.15 * on_grid
    front = front_of(table, "test")
    scales = search.settings_of(front)[front["id"][np.argmin(front["test_fpr"] + front["test_fnr"])]].scales
    assert scales[1] > 2 * np.median(scales[2:])


def test_the_log_has_the_grid_once_and_every_generation_of_every_trial(unbroken):
    expected = [(0, 0)] * 180 + [
        (trial, generation) for trial in (1, 2) for generation in (1, 2, 3, 4) for _ in range(10)
    ]
    assert unbroken[["trial", "generation"]].tolist() == expected
    assert unbroken["id"].tolist() == list(range(260))
    assert unbroken["c_pos"][180:190].tolist() != unbroken["c_pos"][220:230].tolist()


def test_the_seed_decides_and_the_number_of_jobs_does_not(problem, tmp_path, unbroken):
    threaded = partial(fitness.evaluate_locally, problem, 3)
    assert finished(searching(problem, tmp_path / "a", threaded)).tolist() == unbroken.tolist()
    assert finished(searching(problem, tmp_path / "b", seed=1)).tolist() != unbroken.tolist()


def test_the_test_split_steers_nothing(problem, tmp_path, unbroken):
    table = finished(searching(replace(problem, test=problem.test[:200]), tmp_path))
    assert table["gamma"].tolist() == unbroken["gamma"].tolist()
    assert table["test_fpr"].tolist() != unbroken["test_fpr"].tolist()


@pytest.mark.parametrize("steps", [1, 3, 5, 7])
def test_resuming_at_any_step_computes_only_the_rest(problem, tmp_path, unbroken, steps):
    list(itertools.islice(searching(problem, tmp_path).run(), steps))
    resumed = searching(problem, tmp_path)
    assert list(resumed.run()) == [False] * steps + [True] * (9 - steps)
    assert drop_fields(resumed.table, "seconds").tolist() == unbroken.tolist()
    front = svm_search.front_of(resumed)
    assert [member.gamma for member in front.members] == front_of(unbroken, "test")["gamma"].tolist()


@pytest.mark.parametrize("trials", [[0], [0, 1, 2]])
def test_checkpoints_without_genomes_are_measured_again(problem, tmp_path, unbroken, trials):
    list(itertools.islice(searching(problem, tmp_path).run(), 7))
    checkpoints = Checkpoints(tmp_path)
    for trial in trials:
        modelfile.save(checkpoints.path(trial), "checkpoint", {}, {"table": checkpoints.load(trial).table})
    assert drop_fields(finished(searching(problem, tmp_path)), "seconds").tolist() == unbroken.tolist()


def test_an_svm_that_did_not_converge_never_enters_the_front(problem, tmp_path):
    def evaluator(settings):
        flattering = {"converged": False, "n_sv": 1, "val_fpr": 0, "val_fnr": 0, "test_fpr": 0, "test_fnr": 0}
        return [evaluate(problem, one) | (flattering if one.c_pos > 10 else {}) for one in settings]

    table = finished(searching(problem, tmp_path, evaluator, informed=False))  # random draws heed no fitness
    assert front_of(table, "test")["c_pos"].max() <= 10
    assert table["converged"][180:].mean() > 0.8


def test_fits_that_run_at_once_keep_to_the_memory_budget():
    assert [fitness.affordable_jobs(16, rows) for rows in (4000, 10_000, 40_000)] == [16, 5, 2]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_cluster_that_loses_a_worker_finds_the_same(problem, tmp_path, unbroken):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as local,
        Client(local, set_as_default=False) as observer,
        cluster.connect(local.scheduler_address) as client,
        cluster.cluster_evaluator(client, problem) as evaluator,
    ):
        search = searching(problem, tmp_path, evaluator)
        victim = min(observer.run(os.getpid).values())
        for step, _ in enumerate(search.run()):
            if step == 3:
                os.kill(victim, signal.SIGKILL)
        assert victim not in observer.run(os.getpid).values()
    assert drop_fields(search.table, "seconds").tolist() == unbroken.tolist()
