import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from peddet.compute import processes

pytestmark = pytest.mark.skipif(not processes.CAN_FORK, reason="this system uses threads instead")


def test_results_come_in_order_from_other_processes_and_few_items_are_taken_early():
    taken, workers = [], []

    def work(item):
        time.sleep(0.002 * (item % 3))
        return -item, os.getpid()

    for place, (result, worker) in enumerate(processes.in_order(work, (taken.append(k) or k for k in range(30)), 3)):
        assert result == -place and len(taken) - place <= 7
        workers.append(worker)
    assert len(workers) == 30 and len(set(workers[1:]) - {os.getpid()}) == 3
    assert not any(Path(f"/proc/{worker}").exists() for worker in set(workers) - {os.getpid()})


@pytest.mark.parametrize("length", [0, 1])
def test_nothing_is_forked_for_a_single_item(length, monkeypatch):
    monkeypatch.delattr(os, "fork")
    assert list(processes.in_order(str, range(length), 4)) == ["0"] * length


def test_without_forks_threads_do_the_work(monkeypatch):
    monkeypatch.setattr(processes, "CAN_FORK", False)
    monkeypatch.delattr(os, "fork")
    assert list(processes.in_order(str, range(4), 2)) == ["0", "1", "2", "3"]


def test_a_failure_is_raised_in_its_turn_and_once(capfd):
    got = []
    with pytest.raises(ZeroDivisionError):
        got.extend(processes.in_order(lambda item: 6 // (3 - item), range(9), 2))
    assert got == [2, 3, 6] and capfd.readouterr().err == ""


def test_a_killed_process_loses_no_result():
    parent = os.getpid()

    def work(item):
        if item in (3, 8) and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return -item

    assert list(processes.in_order(work, range(20), 2)) == [-item for item in range(20)]


def run(program):
    """Forked processes inherit the program's output, so this waits for the last of them."""
    program = "import multiprocessing, os, resource, signal\nfrom peddet.compute import processes\n" + program
    return subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)


def test_a_program_that_handles_sigterm_can_end_with_results_left_over():
    ended = run("""
signal.signal(signal.SIGTERM, lambda *_: None)
results = processes.in_order(abs, range(99), 3)
print([next(results) for _ in range(3)])
""")
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"[0, 1, 2]\n", b"")


def test_a_worker_of_a_pool_may_use_processes_too():
    ended = run("""
def total(count):
    return sum(processes.in_order(abs, range(count), 2))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(total, [10]))
""")
    assert (ended.stdout, ended.stderr) == (b"[45]\n", b"")


@pytest.mark.parametrize("work", ["len", "lambda item: 2 * item"])
def test_a_limit_on_the_size_of_files_loses_no_result(work):
    ended = run(f"""
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
work, items = {work}, [bytes([size // 500]) * size for size in range(500, 9000, 500)]
assert list(processes.in_order(work, items, 2)) == list(map(work, items))
""")
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_the_processes_end_when_their_parent_is_killed():
    ended = run("""
for item in processes.in_order(abs, range(99), 3):
    if item == 9:
        os.kill(os.getpid(), 9)
""")
    assert (ended.returncode, ended.stderr) == (-signal.SIGKILL, b"")
