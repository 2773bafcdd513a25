import cv2
import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from peddet import boxes
from peddet.detection.features import tone
from peddet.detection.pipeline import Pipeline
from peddet.evaluation import coco
from peddet.evaluation.curve import Curve, Protocol, reached
from peddet.evaluation.labelled import LabelledFrame
from peddet.training import mining, views
from peddet.training.augment.augmentation import Augmentation
from peddet.training.comparison import calibrate
from peddet.training.mining import ViewSampler
from peddet.training.pipelines import train_template


def test_candidates_are_labelled_by_overlap():
    view = views.View(np.empty(0), np.array([[0, 0, 50, 100]]), np.array([[150, 0, 190, 100], [300, 0, 310, 40]]))
    on_the_person = [[0, 0, 50, 50], [0, 0, 50, 40], [0, 0, 50, 29]]
    elsewhere = [[160, 0, 170, 30], [300, 0, 310, 100], [70, 0, 110, 99]]
    assert view.label(np.array(on_the_person + elsewhere)).tolist() == [1, 0, -1, 0, 0, -1]


def test_a_thin_person_is_matched_as_one_of_the_usual_width():
    view = views.View(np.empty(0), np.array([[20, 0, 30, 100]]), np.empty((0, 4)))
    assert view.label(np.array([[28, 0, 38, 100], [50, 0, 60, 100]])).tolist() == [1, -1]


def test_labels_follow_the_picture_through_every_variation(tmp_path, rng):
    image = np.zeros((120, 200), np.uint8)
    image[20:80, 30:54] = 200
    cv2.imwrite(str(tmp_path / "bar.png"), image)
    frame = LabelledFrame(1, tmp_path / "bar.png", np.array([[30.0, 20, 54, 80]]), np.array([[30.0, 20, 54, 80]]))
    for _ in range(20):
        view = Augmentation().view(frame, rng)
        bar = boxes.from_xywh(np.array([cv2.boundingRect((view.image > 0.4).astype(np.uint8))]))
        assert boxes.iou(bar, np.vstack([view.people, view.ignored])).min() > 0.75


def test_a_learned_template_ranks_people_first_whatever_the_threads(sample_labels):
    train, val = (coco.read_labels(sample_labels / name).frames for name in ("train.json", "val.json"))
    one, two = (train_template(ViewSampler(train, 48, np.random.default_rng(0), jobs), 2) for jobs in (1, 2))
    np.testing.assert_array_equal(one.weights, two.weights)
    found = [reached(frame, one.propose(tone.normalise(frame.read()), 26, 6).boxes, Protocol()) for frame in val]
    assert np.concatenate(found).mean() > 0.9

    mined = mining.mine(ViewSampler(train, 48, np.random.default_rng(0), 1), Pipeline("classic", one, 26, 30), 2.0, 2)
    assert roc_auc_score(mined.rows.labels, mined.untuned_svm.margin(mined.rows.features, mined.rows.prior)) > 0.95
    assert len(mined.offsets) == (mined.rows.labels > 0).sum()


def test_calibration_recovers_a_known_logistic(rng):
    scores = np.sort(rng.normal(0, 2, 20_000))[::-1]
    calibration = calibrate(Curve(scores, rng.random(20_000) < expit(1.5 * scores - 1), 20_000, 20_000))
    assert (calibration.slope, calibration.intercept) == pytest.approx((1.5, -1), abs=0.06)


@pytest.mark.parametrize("is_hit", [[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]])
def test_calibration_keeps_the_ranking_on_any_evidence(is_hit):
    scores = np.array([3, 1, -1, -3.0])
    assert (np.diff(calibrate(Curve(scores, np.array(is_hit, bool), 4, 4)).confidence(scores)) < 0).all()
