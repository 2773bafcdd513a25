"""Training many SVMs at once on a Dask cluster."""

import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

from distributed import Client, KilledWorker, Worker, WorkerPlugin, get_worker
from threadpoolctl import threadpool_limits

from peddet.errors import PeddetError
from peddet.search.fitness import Hyperparameters, Problem, evaluate
from peddet.search.measurements import Measured
from peddet.search.nsga2 import Evaluator

CONNECT_SECONDS = 10


class _Data(WorkerPlugin):
    """The scheduler sends a plugin once to each worker, late ones too. Scattered data can die with a worker."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def setup(self, worker: Worker) -> None:
        self._limits = threadpool_limits(1)

    def teardown(self, worker: Worker) -> None:
        self._limits.restore_original_limits()


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        remedy = "start one with `dask scheduler` and give its tcp://HOST:PORT"
        raise PeddetError(address, "no Dask scheduler answers there", remedy) from None


@contextmanager
def cluster_evaluator(client: Client, problem: Problem) -> Iterator[Evaluator[Hyperparameters]]:
    name = f"peddet-{uuid.uuid4().hex}"
    address = client.scheduler.address

    def evaluator(settings: Sequence[Hyperparameters]) -> list[Measured]:
        return client.gather(client.map(_evaluate, settings, plugin=name, pure=False))

    try:
        client.register_plugin(_Data(problem), name=name)
        yield evaluator
    except (OSError, ImportError, CancelledError, KilledWorker) as error:
        remedy = "check that it is up and has this version of peddet, then run again with --resume"
        raise PeddetError(address, f"the cluster failed ({type(error).__name__})", remedy) from None
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError):
                client.unregister_worker_plugin(name)


def _evaluate(settings: Hyperparameters, plugin: str) -> Measured:
    data = get_worker().plugins[plugin]
    assert isinstance(data, _Data)
    return evaluate(data.problem, settings)
