import ast
import subprocess
import sys
from importlib.util import resolve_name

import pytest

LAYERS = [
    *("__main__", "cli", "runs", "report", "deploy", "tables", "training", "search", "evaluation", "output"),
    *("streaming", "detection", "road", "sources"),
    *("svm", "boxes", "compute", "files", "errors"),
]
IMAGE_LAYERS = set(LAYERS[LAYERS.index("training") : LAYERS.index("svm")]) - {"search"}
# numba and PyTorch have no public way to these, and os._exit and a NamedTuple's methods only look private.
OF_LIBRARIES = {"_cache", "_impl", "_is_avx512_bf16_supported", "_safe_indexing"}
OF_LIBRARIES |= {"_exit", "_replace", "_asdict", "_fields"}


def imported_layers(source, package):
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("peddet."))


def foreign_private_names(source):
    """Underscore names that a module imports, or takes from or passes to other code, without defining them."""
    own, used = set(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            own.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            own.add(node.id)
        elif isinstance(node, ast.Attribute):
            is_defined = isinstance(node.ctx, ast.Store) and getattr(node.value, "id", None) == "self"
            (own if is_defined else used).add(node.attr)
        elif isinstance(node, ast.ImportFrom):
            used.update(alias.name for alias in node.names)
        elif isinstance(node, ast.keyword) and node.arg:
            used.add(node.arg)
    return {name for name in used - own if name.startswith("_") and not name.endswith("__")}


def modules_loaded_by(program):
    command = [sys.executable, "-c", f"import sys, peddet; {program}; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize(
    "line",
    ["import peddet.cli.main", "from peddet import cli", "from peddet.cli import main", "from ..cli import main"],
)
def test_every_form_of_import_is_seen(line):
    assert list(imported_layers(f"def late():\n    {line}", "peddet.svm")) == ["cli"]


def test_imports_point_down_the_list_of_layers(repository):
    root = repository / "peddet"
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        layer = path.relative_to(root).parts[0].removesuffix(".py")
        package = ".".join(path.parent.relative_to(repository).parts)
        used = set(imported_layers(path.read_text(), package)) - {"__version__"}
        if path.name == "detector.py":  # `Detector.stream` is the front door to what follows the detector
            used.remove("streaming")
        if path.name == "detections.py":  # and `Detections.plot` is the one to drawing
            used.remove("output")
        assert used <= set(LAYERS[LAYERS.index(layer) :]), path
        if layer in ("tables", "search", "svm"):
            assert not used & IMAGE_LAYERS, path


@pytest.mark.parametrize("line", ["a._x()", "a.b._x = 1", "self.a._x", "from a import _x", "replace(a, _x=1)"])
def test_every_way_to_a_private_name_is_seen(line):
    assert foreign_private_names(f"def _own(self):\n    self._y = other._y + other._own.__doc__\n    {line}") == {"_x"}


def test_no_module_reaches_into_another_s_underscore_names(repository):
    paths = [*(repository / "peddet").rglob("*.py"), *(repository / "tools").rglob("*.py")]
    reached = {(path.name, name) for path in paths for name in foreign_private_names(path.read_text())}
    assert not {(file, name) for file, name in reached if name not in OF_LIBRARIES}


def test_detecting_loads_no_training_plotting_table_or_video_library():
    loaded = modules_loaded_by("peddet.Detector('classic').warmup()")
    assert "numba" in loaded
    assert not {"sklearn", "pymoo", "matplotlib", "pandas", "av", "torch", "onnxruntime"} & loaded
    assert not {"sklearn", "matplotlib", "pandas", "av", "torch"} & modules_loaded_by("peddet.Detector().warmup()")


def test_the_estimator_loads_no_opencv():
    loaded = modules_loaded_by("peddet.ParetoSVC(generations=0).fit([[k] for k in range(40)], [0, 1] * 20)")
    assert "pymoo" in loaded
    assert "cv2" not in loaded
