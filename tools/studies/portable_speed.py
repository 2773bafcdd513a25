"""The portable graph beside a YOLO in the same runtime: python tools/studies/portable_speed.py YOLO.onnx [MODEL]

tools/benchmark.py leaves untrained YOLOs in runs/peers. Both graphs have fixed shapes, so the picture does not matter.
They take turns at the YOLO's size, on one thread.
"""

import argparse
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import onnx
from runtimes import RUNTIMES

from peddet.cli.console import table
from peddet.compute import threads
from peddet.deploy import onnx_file
from peddet.runs.export import detector_for
from peddet.training.synthetic.scenes import Scene

TURN = 5  # frames, before the other graph has its turn


def race(runtime: str, graphs: dict[bytes, np.ndarray], rounds: int) -> list[float]:
    """The median milliseconds of each graph on its input."""
    runs = [(RUNTIMES[runtime](content), batch) for content, batch in graphs.items()]
    seconds: list[list[float]] = [[] for _ in runs]
    for _ in range(rounds):
        for (run, batch), times in zip(runs, seconds, strict=True):
            for _ in range(TURN):
                start = process_time()
                run(batch)
                times.append(process_time() - start)
    return [1e3 * float(np.median(times)) for times in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yolo", type=Path)
    parser.add_argument("model", nargs="?", default="accurate")
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=["openvino", "onnxruntime", "opencv"])
    parser.add_argument("--rounds", type=int, default=10)
    given = parser.parse_args()
    yolo = given.yolo.read_bytes()
    height, width = (
        side.dim_value for side in onnx.load_from_string(yolo).graph.input[0].type.tensor_type.shape.dim[2:]
    )
    frame = cv2.resize(Scene(1).image(0), (width, height)).astype(np.float32)[None, None]
    portable = onnx_file.content(detector_for(given.model, "portable").model, width, height, "portable")
    graphs: dict[bytes, np.ndarray] = {portable: frame, yolo: np.repeat(frame / 255, 3, axis=1)}
    rows = [[f"{width}x{height}", "portable graph, median ms", given.yolo.stem, "times as fast"]]
    with threads.limited():
        for runtime in given.runtimes:
            ours, theirs = race(runtime, graphs, given.rounds)
            rows.append([runtime, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}"])
    print(table(rows))


if __name__ == "__main__":
    main()
