"""Distance error, recall and speed with a Camera, on synthetic 640x512 scenes: python tools/studies/camera_study.py"""

import time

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
    detectors = (peddet.Detector("classic"), peddet.Detector("classic", camera=camera))
    seconds, found, false_alarms, errors = np.zeros((SCENES, 2)), np.zeros(2, int), np.zeros(2, int), []
    people = 0
    for seed in range(SCENES):
        scene = scenes.Scene(seed, 4, zoom=ZOOM, farthest=13.1)
        image, (truth, partial) = scene.image(0), scene.labels(0)
        people += len(truth)
        for which, detector in enumerate(detectors):
            detector(image)
            start = time.perf_counter()
            detections = detector(image)
            seconds[seed, which] = time.perf_counter() - start
            overlap = boxes.iou(truth, detections.xyxy)
            found[which] += (overlap.max(axis=1, initial=0) >= 0.5).sum()
            false_alarms[which] += (boxes.iou(detections.xyxy, np.vstack([truth, partial])).max(axis=1) < 0.3).sum()
            if detections.distance is not None:
                for person, match in np.argwhere(overlap >= 0.5):
                    pixels = boxes.heights(truth)[person]
                    errors.append((pixels, abs(detections.distance[match] * pixels / FOCAL_LENGTH / STATURE - 1)))

    plain, limited = 1e3 * np.median(seconds, axis=0)
    print(f"{plain:.2f} ms without the camera and {limited:.2f} ms with it: {plain / limited:.2f} times as fast")
    print(f"of {people} people, {found[0]} and {found[1]} found; {false_alarms[0]} and {false_alarms[1]} false alarms")
    pixels, error = np.transpose(errors)
    rows = [["height in px", "people", "median error", "95th percentile", "worst"]]
    for least, most in HEIGHT_BANDS:
        band = error[(pixels >= least) & (pixels < most)]
        rows.append([f"{least} to {most}", str(len(band)), *(f"{e:.1%}" for e in np.percentile(band, (50, 95, 100)))])
    print(table(rows))


if __name__ == "__main__":
    with threads.limited():
        main()
