"""Distance error with a Camera, on synthetic 640x512 scenes: python tools/studies/camera_study.py"""

import numpy as np

import peddet
from peddet import boxes
from peddet.cli.console import table
from peddet.compute import threads
from peddet.training.synthetic import scenes

SCENES, ZOOM, FOCAL_LENGTH, STATURE = 200, 2, 750, 1.7
HEIGHT_BANDS = ((30, 40), (40, 60), (60, 120), (120, 240))


def main() -> None:
    horizon, height = ZOOM * scenes.HORIZON, STATURE / scenes.PERSON_TO_CAMERA_HEIGHT
    camera = peddet.Camera(height=height, focal_length=FOCAL_LENGTH, principal_point=(320, horizon))
    detector, errors = peddet.Detector("classic", camera=camera), []
    for seed in range(SCENES):
        scene = scenes.Scene(seed, 4, zoom=ZOOM, farthest=13.1)
        found, (truth, _) = detector(scene.image(0)), scene.labels(0)
        assert found.distance is not None
        for person, match in np.argwhere(boxes.iou(truth, found.xyxy) >= 0.5):
            pixels = boxes.heights(truth)[person]
            errors.append((pixels, abs(found.distance[match] * pixels / FOCAL_LENGTH / STATURE - 1)))

    pixels, error = np.transpose(errors)
    rows = [["height in px", "people", "median error", "95th percentile", "worst"]]
    for least, most in HEIGHT_BANDS:
        band = error[(pixels >= least) & (pixels < most)]
        rows.append([f"{least} to {most}", str(len(band)), *(f"{e:.1%}" for e in np.percentile(band, (50, 95, 100)))])
    print(table(rows))


if __name__ == "__main__":
    with threads.limited():
        main()
