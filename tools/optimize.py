"""Train a shipped model: python tools/optimize.py DATA default|paper"""

import sys
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from peddet.detection.storage import save_model
from peddet.optimize import Recipe, optimize

if __name__ == "__main__":
    data, name = sys.argv[1:]
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        model = optimize(Path(data), Recipe(name), jobs=1, say=print)
    save_model(Path(__file__).parents[1] / "models" / f"{name}.npz", model)
