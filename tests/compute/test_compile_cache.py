import os
import shutil
import subprocess
import sys

import pytest

LOOP = """
from peddet.compute.jit import compiled
from peddet.part import part

@compiled
def loop(x):
    return part(x)
"""
PART = """
from peddet.compute.jit import inlined
from peddet.constants import FACTOR

@inlined
def part(x):
    return FACTOR * x
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"


@pytest.fixture
def package(repository, tmp_path):
    """A copy of peddet with one more compiled loop, which depends on a constant two files away."""
    copy = shutil.copytree(repository / "peddet", tmp_path / "peddet", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in {"loop": LOOP, "part": PART, "constants": "FACTOR = 2"}.items():
        (copy / f"{name}.py").write_text(source)
    return copy


def run(package, first=""):
    """The loop's value, and whether it came from the cache."""
    program = f"{first}\nfrom peddet.loop import loop; print(loop(21), len(loop.stats.cache_hits))"
    environment = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True, check=True)
    value, hits = done.stdout.split()
    return int(value), hits == "1"


def test_a_change_in_any_file_that_a_loop_depends_on_compiles_it_again(package):
    assert [run(package), run(package)] == [(42, False), (42, True)]
    (package / "constants.py").write_text("FACTOR = 3")
    assert run(package) == (63, False)


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_or_a_damaged_file_only_costs_compiling(package):
    assert run(package, FULL_DISK) == run(package) == (42, False)
    (file,) = (path for path in (package.parent / "cache").rglob("*") if path.is_file())
    whole = file.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + bytes(512) + whole[middle + 512 :]):
        file.write_bytes(damaged)
        assert run(package) == (42, False)
    assert run(package) == (42, True)


HELPED = """
import gc
from functools import partial
from peddet.compute.jit import helped_by
from peddet.loop import loop
from peddet.task import task
with helped_by([partial(task, {argument})]):
    loop(0.5)
assert gc.isenabled()
"""


@pytest.mark.parametrize(("argument", "from_the_cache"), [(1, True), (None, False)], ids=["works", "fails"])
def test_another_process_compiles_meanwhile_and_its_failure_only_costs_time(argument, from_the_cache, package):
    (package / "task.py").write_text("from peddet.loop import loop\ndef task(x):\n    loop(x + 0)")
    assert run(package, HELPED.format(argument=argument)) == (42, from_the_cache)
