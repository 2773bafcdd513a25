"""How the hot loops are compiled, and kept on disk so that no fault there can break a run or bring back old code.

numba's own cache notices edits only in a function's own file, and trusts whatever a power cut has left.
"""

import ast
import gc
import hashlib
import inspect
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL
from typing import Any, TypeVar, cast

import llvmlite

from peddet.errors import PeddetError, say
from peddet.files import atomic

# numba fails on import beside a `coverage` older than 7.6.1, which colcon brings to a ROS machine. It does without.
sys.modules.setdefault("coverage", cast(Any, None))
try:
    import numba
    from numba.core import caching, event, serialize
    from numba.extending import register_jitable
finally:
    if sys.modules["coverage"] is None:
        del sys.modules["coverage"]

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums and ignoring NaN is what lets LLVM vectorise, so callers pass finite values only.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
_WITHOUT_C_WRAPPER: dict[str, Any] = {"no_cfunc_wrapper": True}  # which nothing calls, and takes time to compile
_ROOT = Path(__file__).parents[2]  # the folder that holds the package
_DIGEST_BYTES = 32
# Its arguments are a pickled task and the import path. It skips the slow tidying of an ordinary exit.
_HELPER = """
import sys
sys.path[:] = sys.argv[2:]
import gc, os, pickle
gc.disable()
pickle.loads(bytes.fromhex(sys.argv[1]))()
os._exit(0)
"""


def compiled(function: Function) -> Function:
    """Compile on the first call, release the GIL, and cache the result on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS, **_WITHOUT_C_WRAPPER)(function)
    with suppress(RuntimeError, OSError):  # there is no writable folder for the cache, or no source to key it on
        dispatcher._cache = CompileCache(function)  # as numba's own `cache=True` sets it
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """For a part of compiled functions, which Python does not call. Vectors pass through it in registers."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def _is_ours(compiling: Any) -> bool:
    dispatcher = compiling.data["dispatcher"]
    return dispatcher.py_func.__module__.startswith("peddet.") and dispatcher.targetoptions.get("nogil", False)


def _is_kept(compiling: Any) -> bool:
    return compiling.data["dispatcher"].stats.cache_path is not None


class _Watcher(event.Listener):
    """Hears of every function that numba compiles, and of none that it loads from its cache."""

    def __init__(self) -> None:
        self._was_collecting: list[bool] = []

    def on_start(self, compiling: Any) -> None:
        if _is_ours(compiling):
            _announce(_is_kept(compiling))
            self._was_collecting.append(gc.isenabled())
            gc.disable()  # it would search numba's many objects again and again

    def on_end(self, compiling: Any) -> None:
        if _is_ours(compiling) and self._was_collecting.pop():
            gc.enable()


@cache
def _announce(kept: bool) -> None:
    later = "later runs will not" if kept else "to keep the result, set NUMBA_CACHE_DIR to a writable folder"
    say(f"peddet: compiling for this processor, which takes some seconds; {later}")


event.register("numba:compile", _Watcher())


@contextmanager
def helped_by(tasks: Sequence[Callable[[], object]]) -> Iterator[None]:
    """If the block has to compile, a process for each task fills the cache meanwhile. The block's end waits for them.

    Threads would not help, as numba compiles under one lock. What a failed task leaves undone is compiled when needed.
    """
    helpers = _Helpers(tasks)
    try:
        with event.install_listener("numba:compile", helpers):
            yield
        for process in helpers.processes:
            process.wait()
    finally:
        for process in helpers.processes:
            process.kill()
            process.wait()


class _Helpers(event.Listener):
    def __init__(self, tasks: Sequence[Callable[[], object]]) -> None:
        self._waiting = list(tasks)
        self.processes: list[subprocess.Popen[bytes]] = []

    def on_start(self, compiling: Any) -> None:
        while self._waiting and _is_ours(compiling) and _is_kept(compiling):
            task = pickle.dumps(self._waiting.pop(0)).hex()
            command = [sys.executable, "-c", _HELPER, task, *sys.path]
            with suppress(OSError):
                self.processes.append(subprocess.Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))

    def on_end(self, compiling: Any) -> None:
        pass


class CompileCache(caching.FunctionCache):
    """Raises RuntimeError if there is no writable folder for it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        fingerprint = _fingerprint(Path(inspect.getfile(function)))
        self._cache_file = _CheckedFiles(Path(self.cache_path, self._impl.filename_base), fingerprint)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, PeddetError):  # a full disk only costs the next run its time
            super().save_overload(signature, compiled)


class _CheckedFiles:
    """A file for each signature and processor. It starts with a digest of its content and of the source code."""

    def __init__(self, stem: Path, fingerprint: bytes) -> None:
        self._stem = stem
        self._fingerprint = fingerprint

    def load(self, key: tuple) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        content = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] != self._digest(content):
            return None
        return pickle.loads(content)

    def save(self, key: tuple, compiled: Any) -> None:
        content = serialize.dumps(compiled)
        path = self._path(key)
        path.unlink(missing_ok=True)  # whatever was wrong with it may be its mode
        atomic.write(path, self._digest(content) + content, sync=False)

    def _digest(self, content: bytes) -> bytes:
        return hashlib.sha256(self._fingerprint + content).digest()

    def _path(self, key: tuple) -> Path:
        signature, processor = key[:2]
        variant = hashlib.sha256(repr((signature, processor)).encode()).hexdigest()[:16]
        return self._stem.with_name(f"{self._stem.name}.{variant}.nbc")


@cache
def _fingerprint(source: Path) -> bytes:
    """A digest of the compiler's version, this file, and every file of peddet that it imports, however indirectly."""
    reached, waiting = {source}, [source]
    while waiting:
        imported = _imported_files(waiting.pop()) - reached
        reached |= imported
        waiting += imported
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode())
    for path in sorted(reached):
        digest.update(path.read_bytes())
    return digest.digest()


@cache
def _imported_files(source: Path) -> set[Path]:
    modules = []
    for statement in ast.parse(source.read_bytes()).body:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            modules += [statement.module, *(f"{statement.module}.{alias.name}" for alias in statement.names)]
    paths = (_ROOT / f"{module.replace('.', '/')}.py" for module in modules if module.startswith("peddet."))
    return {path for path in paths if path.is_file()}
