import ast
import subprocess
import sys

LAYERS = [
    *("__main__", "cli", "optimize", "export", "tabular", "report", "training", "selection", "evaluation"),
    *("datasets", "output", "detection", "sources", "svm"),
    *("recipe", "objectives", "modelfile", "boxes", "atomic", "threads", "simd", "jit", "errors"),
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "peddet":
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_imports_point_down_the_list_of_layers(repository):
    package = repository / "peddet"
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        used = set(imported_layers(path)) - {"__version__"}
        assert used <= set(LAYERS[LAYERS.index(layer) :]), path
        if layer in ("selection", "svm"):
            assert not used & {"detection", "sources", "datasets", "evaluation", "output"}, path


def test_detecting_loads_no_training_plotting_or_video_library():
    program = "import sys, peddet; peddet.Detector().warmup(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in loaded
    assert not {"sklearn", "pymoo", "matplotlib", "av", "torch", "onnxruntime"} & set(loaded)
