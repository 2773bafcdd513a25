"""How fast a run's SVMs are evaluated: python tools/studies/search_speed.py RUN

It takes members of the run's front at random. Each is evaluated in turn by peddet, by libsvm on a BLAS kernel
matrix, and by scikit-learn's SVC, in the processor time of one thread. Then all are timed with 1 and with 2 jobs.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

from peddet.compute import threads
from peddet.search import fitness
from peddet.search.fitness import Hyperparameters, Problem, evaluate
from peddet.search.front import Front
from peddet.search.run_folder import RunFolder
from peddet.svm.gaussian import GaussianSVM, Kernel
from peddet.training import splits
from peddet.training.preparation import Prepared


def with_peddet(problem: Problem, settings: Hyperparameters) -> tuple[float, float]:
    measured = evaluate(problem, settings)
    return measured["test_fpr"], measured["test_fnr"]


def with_precomputed(problem: Problem, settings: Hyperparameters) -> tuple[float, float]:
    features = problem.train.features
    kernel = Kernel(settings.scales, features.mean(axis=0))
    svc = SVC(kernel="precomputed", class_weight={1: settings.c_pos, -1: settings.c_neg})
    svc.fit(Kernel.between(kernel.left(features), kernel.right(features)), problem.train.labels)
    svm = GaussianSVM(features[svc.support_], svc.dual_coef_[0].astype(np.float32), svc.intercept_[0], settings.scales)
    svm = svm.shifted(settings.offset)
    settings.error_rates(svm, problem.val, "val")
    rates = settings.error_rates(svm, problem.test, "test")
    return rates["test_fpr"], rates["test_fnr"]


def with_svc(problem: Problem, settings: Hyperparameters) -> tuple[float, float]:
    root = np.sqrt(settings.scales)
    svc = SVC(gamma=1, class_weight={1: settings.c_pos, -1: settings.c_neg})
    svc.fit(problem.train.features * root, problem.train.labels)
    _, on_test = (
        rows.error_rates(svc.decision_function(rows.features * root) + settings.offset + settings.fusion * rows.prior)
        for rows in (problem.val, problem.test)
    )
    return on_test


def timed(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> tuple[float, object]:
    start = clock()
    result = work()
    return clock() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished run")
    parser.add_argument("--count", type=int, default=20, help="how many individuals to compare on")
    given = parser.parse_args()
    folder = RunFolder(given.run)
    problem = Prepared.load(folder.candidates, splits.load(folder.splits, 0)).problem
    members = Front.load(folder).members
    chosen = [members[k] for k in np.random.default_rng(0).permutation(len(members))[: given.count]]
    with threads.limited():
        evaluate(problem, chosen[0])
        ways = (with_peddet, with_precomputed, with_svc)
        results = [[timed(partial(way, problem, individual)) for way in ways] for individual in chosen]
        seconds = np.mean([[result[0] for result in row] for row in results], axis=0)
        rates = np.array([[result[1] for result in row] for row in results])
        for way, mean, gap in zip(ways, seconds, abs(rates - rates[:, :1]).max(axis=(0, 2)), strict=True):
            print(f"{way.__name__}: {mean:.3f} s, {mean / seconds[0]:.1f} times peddet's; rates within {gap:.4f}")

        one, two = (
            timed(partial(fitness.evaluate_locally, problem, jobs, 5 * chosen), time.perf_counter)[0] for jobs in (1, 2)
        )
        print(f"{one:.1f} s with 1 job and {two:.1f} s with 2, which is {one / two:.2f} times as fast")


if __name__ == "__main__":
    main()
