import os
import subprocess
import sys
import threading

import cv2
import pytest

# With numba's search for a cache folder failing, as when the package and the home folder are both read-only.
NOWHERE_TO_CACHE = """
from numba.core import caching
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
"""
ONE_LOOP = """
import numpy, peddet.boxes, peddet.cli
peddet.cli.app.command("one")(lambda: peddet.boxes.suppress(numpy.ones((1, 4)), numpy.ones(1), overlap=1, of_smaller=0))
peddet.cli.main(["one"])
"""
UNTIL_ONNXRUNTIME_LOADS = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def stop(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(stop)
"""


def python(program, *arguments, **environment):
    line = [sys.executable, "-c", program, *arguments]
    return subprocess.run(line, env=os.environ | environment, capture_output=True, text=True, check=True)


def test_only_the_first_run_says_that_it_is_compiling(tmp_path):
    first, second = (python(ONE_LOOP, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert first.count("compiling") == 1 and "later runs will not" in first
    assert not second


def test_without_a_folder_for_the_cache_it_compiles_and_names_the_remedy():
    assert "set NUMBA_CACHE_DIR" in python(NOWHERE_TO_CACHE + ONE_LOOP).stderr


def test_help_loads_no_numeric_library():
    program = "import atexit, sys, peddet.cli; atexit.register(lambda: print(*sys.modules)); peddet.cli.main()"
    assert not {"numpy", "numba", "cv2"} & set(python(program, "--help").stdout.split())


@pytest.mark.parametrize("then", ["peddet.Detector()", "import onnxruntime.quantization"])
def test_onnxruntime_loads_with_its_telemetry_off(then):
    assert python(f"{UNTIL_ONNXRUNTIME_LOADS}import peddet; {then}").stdout.strip() == "1"


@pytest.mark.parametrize(("options", "overlaps"), [(["--threads", "1"], False), ([], True)])
def test_one_thread_starts_no_other(cli, scene, monkeypatch, options, overlaps):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread.name), start(thread)))
    cv2.imwrite("a.png", scene.image(0))
    assert cli("detect", "-m", "classic", "a.png", *options).status == 0
    assert any("ThreadPool" in name for name in started) == overlaps
