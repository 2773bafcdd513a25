import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["jit", "simd"])
def test_numba_is_imported_beside_the_old_coverage_that_colcon_brings(module, tmp_path):
    (tmp_path / "coverage.py").write_text("__version__ = '6.2'")
    program = f"import sys; sys.path.insert(0, sys.argv[1]); import peddet.compute.{module}, numba, coverage"
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
