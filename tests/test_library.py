"""The public names, as Python's users expect them to behave."""

import copy
import doctest
import inspect
import pickle
import shutil

import numpy as np
import pytest

import peddet
from peddet.detection.storage import SHIPPED, load_model


def public_callables():
    for name in peddet.__all__:
        value = getattr(peddet, name)
        yield pytest.param(value, id=name)
        for member in vars(value) if inspect.isclass(value) else ():
            method = getattr(value, member)
            is_public = member == "__call__" or not member.startswith("_")
            # scikit-learn adds methods of its own to an estimator's class.
            if is_public and inspect.isroutine(method) and method.__module__.startswith("peddet"):
                yield pytest.param(method, id=f"{name}.{member}")


@pytest.mark.parametrize("value", list(public_callables()))
def test_each_public_name_has_an_example_that_runs(value, repository, tmp_path, monkeypatch):
    shutil.copytree(repository / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(value), {}, value.__name__, None, None)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda detector: pickle.loads(pickle.dumps(detector))])
@pytest.mark.parametrize("model", SHIPPED)
def test_a_detector_that_has_run_can_be_copied(model, clone, scene):
    camera = peddet.Camera(height=1.48, focal_length=375, principal_point=(160, 96))
    detector = peddet.Detector(model, camera=camera, crop=(4, 4, 300, 240))
    found = detector(scene.image(0))
    copied = clone(detector)
    assert len(found) and repr(copied) == repr(detector)
    np.testing.assert_array_equal(copied(scene.image(0)).distance, found.distance)


def test_the_repr_makes_the_same_detector():
    detector = peddet.Detector("paper", 0.25, 30, peddet.Camera(height=1.2, focal_length=700), "jet", crop=(0, 0, 9, 9))
    assert repr(eval(repr(detector), {"Detector": peddet.Detector, "Camera": peddet.Camera})) == repr(detector)
    assert "crop=(0, 0, 9, 9)" in repr(detector)


def test_arrays_stream_as_their_video_does(detector, scene, write_video, tmp_path):
    images = [scene.image(index) for index in range(6)]
    expected = list(detector.stream(write_video(tmp_path / "clip.mkv", images), track=True))
    timed = ((image, 0.04 * index) for index, image in enumerate(images))
    for source in (timed, [frame for frame, _ in expected]):
        for (frame, found), (then, people) in zip(detector.stream(source, track=True), expected, strict=True):
            assert (frame.index, frame.time) == pytest.approx((then.index, then.time))
            np.testing.assert_allclose(found.xyxy, people.xyxy)
    assert len(expected[-1][1]) == 3
    assert [(frame.time, len(found)) for frame, found in detector.stream(np.array(images))] == [(None, 3)] * 6


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((50, 50), np.uint8), "call the detector"),
        (np.zeros((50, 50, 3), np.uint8), "call the detector"),
        (["a.png", "b.png"], "folder or a glob"),
    ],
)
def test_what_is_no_series_of_frames_is_refused(detector, source, message):
    with pytest.raises(TypeError, match=message):
        list(detector.stream(source))


def test_describe_gives_what_the_paper_model_s_svm_sees(scene):
    described = load_model("paper").pipeline.run(scene.image(0))
    np.testing.assert_array_equal(peddet.describe(scene.image(0), described.candidates), described.features)
    assert peddet.describe(scene.image(0), []).shape == (0, 256)
    assert (peddet.describe(scene.image(0), [[-900, -900, -800, -700]]) == -1).all()


@pytest.mark.parametrize("boxes", [[1, 2, 3, 4], [[0, 0, 5, np.nan]], [[40, 60, 20, 50]], [[0, 0, 9, 1e30]]])
def test_describe_refuses_what_are_no_boxes(scene, boxes):
    with pytest.raises(ValueError, match="expected"):
        peddet.describe(scene.image(0), boxes)


def test_supervision_s_detections_are_given_and_taken(detector, scene):
    sv = pytest.importorskip("supervision")
    own, through_supervision = peddet.Tracker(), peddet.Tracker()
    assert len(through_supervision.update(sv.Detections.empty())) == len(own.update(peddet.Detections([], []))) == 0
    for step in range(6):
        found = detector(scene.image(step))
        plain = peddet.Detections(found.xyxy, found.confidence)
        expected, followed = (
            own.update(plain),
            through_supervision.update(sv.Detections(found.xyxy, None, found.confidence)),
        )
    assert len(followed) == 3 and np.array_equal(followed.xyxy, expected.xyxy)
    converted = followed.to_supervision()
    assert np.array_equal(converted.xyxy, followed.xyxy) and np.array_equal(converted.tracker_id, followed.tracker_id)
    assert converted[1].data["predicted"].tolist() == [False]
    assert sv.LabelAnnotator().annotate(np.zeros((256, 320, 3), np.uint8), converted).any()
    assert len(peddet.Tracker().update(found[:0].to_supervision())) == 0
