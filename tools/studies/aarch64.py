"""Whether an Arm board finds the same people as this machine: python tools/studies/aarch64.py FOLDER [MODEL...]

The first run unpacks Debian's arm64 Python and PyPI's aarch64 wheels into FOLDER. Each run then detects in the
synthetic sample clip twice, here and under qemu, and compares. It needs Debian 12 with `qemu-user-static`, but
neither root nor a binfmt handler. Compiling under qemu takes minutes, so FOLDER also keeps the compiled loops.
"""

import argparse
import itertools
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

import peddet
from peddet import boxes
from peddet.cli.console import table
from peddet.sources.video import Video

REPOSITORY = Path(__file__).resolve().parents[2]
CLIP = REPOSITORY / "sample_data" / "synthetic-street.mp4"
PYTHON = "3.11"  # Debian 12's
DEBIAN_PACKAGES = (f"python{PYTHON}-minimal", f"libpython{PYTHON}-stdlib", "libstdc++6", "zlib1g")
WHEELS = "av numba onnxruntime opencv-python-headless pillow pyyaml scipy threadpoolctl tqdm typer typing-extensions"
CPUS = {  # the part number and features that Linux reports
    "neoverse-n1": ("0xd0c", "fp asimd crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp"),
    "cortex-a72": ("0xd08", "fp asimd crc32 cpuid"),
}
SAME_BOX = 0.9  # IoU

People = dict[str, list[list[list[float]]]]  # for each case and frame: rows of x1, y1, x2, y2 and confidence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=["classic", "accurate", "paper"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth frame")
    parser.add_argument("--cpu", choices=CPUS, default="neoverse-n1", help="cortex-a72 has no int8 dot product")
    parser.add_argument("--print", action="store_true", help="only print this machine's detections, as JSON")
    asked = parser.parse_args()
    if asked.print:
        print(json.dumps([platform.machine(), detect(asked.models, asked.every)]))
        return

    root = asked.folder.resolve()
    unpack_python(root)
    install_wheels(root)
    copy_package(root)
    describe_cpu(root, asked.cpu)
    here = detect(asked.models, asked.every)
    emulated = detect_under_qemu(root, asked.cpu, [*asked.models, f"--every={asked.every}"])
    sys.exit(0 if compare(here, emulated) else 1)


def detect(models: list[str], every: int) -> People:
    """Each model on the grey clip, and the first with a palette and a camera, which have their own compiled loops."""
    clip = [frame.image for frame in itertools.islice(Video(CLIP).frames(), 0, None, every)]
    cases = {model: (peddet.Detector(model), clip) for model in models}
    camera = peddet.Camera(height=1.2, focal_length=400, principal_point=(clip[0].shape[1] / 2, clip[0].shape[0] / 3))
    coloured = [cv2.applyColorMap(image, cv2.COLORMAP_TURBO) for image in clip]
    cases[f"{models[0]}, palette, camera"] = (peddet.Detector(models[0], camera=camera, palette="turbo"), coloured)
    return {
        name: [np.column_stack([found.xyxy, found.confidence]).tolist() for found in map(detector, images)]
        for name, (detector, images) in cases.items()
    }


def unpack_python(root: Path) -> None:
    """apt fetches the packages with a state of its own, so this machine's packages are not touched."""
    if (root / "usr" / "bin" / f"python{PYTHON}").exists():
        return
    state = root / "apt"
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::State": state, "Dir::Cache": state}
    settings["Dir::State::status"] = state / "status"
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--download-only", "--no-install-recommends", *DEBIAN_PACKAGES], check=True)
    for package in sorted((state / "archives").glob("*.deb")):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    shutil.rmtree(state)


def install_wheels(root: Path) -> None:
    if (root / "wheels").exists():
        return
    platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("2014", *(f"_2_{k}" for k in range(17, 37)))]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", f"--python-version={PYTHON}"]
    pins = ["--constraint", str(REPOSITORY / "constraints.txt")]
    subprocess.run([*pip, *platforms, *pins, f"--target={root / 'wheels'}", *WHEELS.split()], check=True)


def copy_package(root: Path) -> None:
    """numba keeps its cache by path, so a copy lets the compiled loops serve every clone."""
    shutil.rmtree(root / "clone", ignore_errors=True)
    for folder in ("peddet", "models"):
        shutil.copytree(REPOSITORY / folder, root / "clone" / folder)


def describe_cpu(root: Path, cpu: str) -> None:
    """qemu would show this machine's /proc/cpuinfo, which misleads LLVM and crashes onnxruntime."""
    part, features = CPUS[cpu]
    facts = f"Features\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n"
    facts += f"CPU part\t: {part}\nCPU revision\t: 1\n"
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc" / "cpuinfo").write_text("".join(f"processor\t: {k}\n{facts}\n" for k in range(os.cpu_count() or 1)))


def detect_under_qemu(root: Path, cpu: str, arguments: list[str]) -> People:
    qemu = ["qemu-aarch64-static", "-L", str(root), "-cpu", cpu, str(root / "usr" / "bin" / f"python{PYTHON}")]
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": f"{root / 'clone'}:{root / 'wheels'}",
        "NUMBA_CACHE_DIR": str(root / "numba"),
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [*qemu, "-S", __file__, str(root), *arguments, "--print"]
    machine, people = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    if machine != "aarch64":
        sys.exit(f"the emulated Python ran as {machine}")
    return people


def compare(here: People, emulated: People) -> bool:
    """Prints a row for each case. True if every person has a partner on the other machine."""
    rows = [
        ["", "frames", "people here", "on aarch64", "the same", "largest shift, px", "largest change of confidence"]
    ]
    agreed = True
    for name, frames in here.items():
        differences = np.concatenate([_differences(*both) for both in zip(frames, emulated[name], strict=True)])
        counts = [sum(map(len, frames)), sum(map(len, emulated[name])), len(differences)]
        agreed = agreed and len(set(counts)) == 1 and counts[0] > 0
        largest = [differences[:, :4].max(initial=0), differences[:, 4].max(initial=0)]
        rows.append([name, str(len(frames)), *map(str, counts), *(f"{value:.2g}" for value in largest)])
    print(table(rows))
    return agreed


def _differences(ours: list[list[float]], theirs: list[list[float]]) -> np.ndarray:
    """(n, 5): how far each person that both found differs."""
    first, second = np.reshape(ours, (-1, 5)), np.reshape(theirs, (-1, 5))
    rows, columns = np.nonzero(boxes.iou(first[:, :4], second[:, :4]) >= SAME_BOX)
    return np.abs(first[rows] - second[columns])


if __name__ == "__main__":
    main()
