import logging

import numpy as np
import pytest

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")

from peddet import boxes  # noqa: E402
from peddet.detection import crop_network, storage  # noqa: E402
from peddet.detection.features import tone  # noqa: E402
from peddet.detection.features.resampling import Framing  # noqa: E402
from peddet.detection.segmentation import LearnedSegmenter, learned  # noqa: E402
from peddet.evaluation import coco  # noqa: E402
from peddet.training.augment.mosaics import Mosaics  # noqa: E402
from peddet.training.networks import descent, fitting, from_frames, quantisation, segmenter  # noqa: E402
from peddet.training.synthetic.scenes import Scene  # noqa: E402
from peddet.training.views import View  # noqa: E402


def test_targets_decode_to_their_people_and_spare_ignore_regions():
    standing = boxes.upright(np.array([[30.0, 41], [41, 43], [150, 80]]), np.array([25.0, 30, 120]))
    people = np.vstack([standing, [[10, 130, 100, 148], [70, 20, 110, 62]]])
    wanted = segmenter.targets(View(np.zeros((160, 256)), people, np.array([[200.0, 0, 231, 31]])))
    right, down, height, width = wanted[[segmenter.RIGHT, segmenter.DOWN, segmenter.HEIGHT, segmenter.WIDTH]]
    outputs = np.array(
        [wanted[segmenter.IS_PERSON], right / 8, down / 8, np.log(height / 48), np.log(width / 48 / 0.41)]
    )
    overlap = boxes.iou(learned.decoded(outputs, floor=0.5)[0], people)
    assert overlap.max(axis=0).min() > 0.999 and overlap.max(axis=1).min() > 0.999
    assert not wanted[segmenter.SCORE_WEIGHT, :4, 25:29].any()
    assert wanted[segmenter.SCORE_WEIGHT, 4:, 25:].all()


def test_an_interrupted_descent_goes_on_and_reaches_the_least_squares_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    torch.manual_seed(0)
    inputs, truth, calls = torch.randn(200, 16), torch.randn(16, 16) / 4, []

    def fit(stop_at):
        net = torch.nn.Linear(16, 16)

        def loss(rng):
            if len(calls) == stop_at:
                raise KeyboardInterrupt
            calls.append(None)
            return (net(inputs) - inputs @ truth.T).square().mean()

        descent.descend(net, loss, steps=150, rate=0.08, seed=0, checkpoint=tmp_path / "c.npz")
        return net.weight.detach()

    with pytest.raises(KeyboardInterrupt):
        fit(stop_at=100)
    np.testing.assert_allclose(fit(stop_at=None), truth, atol=0.02)
    assert len(calls) == 150


def test_a_checkpoint_of_another_network_is_trained_anew(tmp_path):
    def fitted(width):
        net, nothing = torch.nn.Linear(width, 16), torch.zeros(width)
        descent.descend(net, lambda rng: -net(nothing).sum(), steps=20, rate=0.5, seed=0, checkpoint=tmp_path / "c.npz")
        return net.bias.detach()

    assert fitted(16).min() > 3 and fitted(32).min() > 3


def test_both_networks_learn_synthetic_walkers_from_nothing(sample_labels, scene, tmp_path, monkeypatch):
    monkeypatch.setattr(segmenter, "BATCH", 6)
    monkeypatch.setattr(fitting, "CALIBRATION_BATCHES", 2)
    monkeypatch.setattr("peddet.training.networks.crop_network.FIRST_MOSAICS", 30)
    trainer = fitting.Trainer(Mosaics.of(coco.read_labels(sample_labels / "train.json").frames, 1), 0, pace=2)
    proposer = trainer.fit_segmenter(tmp_path / "segmenter.npz", 60).int8
    judge = crop_network.PostureNetwork(trainer.fit_crop_network(tmp_path / "crops.npz", 25, proposer).int8)
    image, people = tone.normalise(scene.image(0)), scene.labels(0)[0]
    candidates = LearnedSegmenter(proposer).propose(image, 24, 32).boxes
    assert boxes.iou(candidates[:5], people).max() > 0.5
    empty_road = boxes.moved(people, np.array([[0, 1.2, 0]]))
    assert judge.score(image, people).log_odds.min() > judge.score(image, empty_road).log_odds.max()


def test_the_shipped_weights_are_those_of_the_shipped_graphs(scene, rng):
    pipeline, image = storage.load_model("accurate").pipeline, tone.normalise(scene.image(0))
    # Around the walkers, since they alone are cleaner than real people, and pass the range of int8.
    windows = boxes.moved(np.repeat(scene.labels(0)[0], 20, axis=0), rng.normal(0, 0.5, (60, 3)))
    exact = from_frames.shipped_in_float32()
    for int8, float32, batch in [
        (pipeline.segmenter, exact.segmenter, learned.network_input(image)),
        (pipeline.crop_network, exact.crop_network, crop_network.crops(image, Framing.of(windows))),
    ]:
        expected = float32.graph.run(batch)
        assert abs(int8.graph.run(batch) - expected).mean() < 0.1 * expected.std()


def test_no_pair_of_products_can_overflow_16_bits_without_vnni():
    pipeline = storage.load_model("accurate").pipeline
    for graph in (pipeline.segmenter.graph, pipeline.crop_network.graph):
        tensors = map(onnx.numpy_helper.to_array, onnx.load_from_string(graph.content).graph.initializer)
        weights = np.concatenate([tensor.ravel() for tensor in tensors if tensor.dtype == np.int8]).astype(int)
        assert len(weights) > 100_000
        assert 2 * 255 * abs(weights).max() < 2**15


def test_imitation_is_zero_only_at_the_teacher_s_answer_and_ignores_boxes_where_it_sees_nobody():
    taught = torch.zeros((1, 5, 1, 2))
    taught[0, 0, 0] = torch.tensor([3.0, -12.0])

    def loss_after(plane, column):
        outputs = taught.clone()
        outputs[0, plane, 0, column] += 1
        return segmenter.imitation(outputs, taught).item()

    assert segmenter.imitation(taught, taught).item() == pytest.approx(0, abs=1e-6)
    assert all(loss_after(plane, 0) > 1e-3 for plane in range(5))
    assert all(loss_after(plane, 1) < 1e-6 for plane in range(1, 5))


def test_fine_tuning_forgets_less_of_another_camera_than_plain_training(sample_labels, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CALIBRATION_BATCHES", 1)
    mosaics = Mosaics.of(coco.read_labels(sample_labels / "train.json").frames, 1)
    start = from_frames.load_weights(from_frames.SHIPPED_WEIGHTS)["segmenter"]
    black_hot = learned.network_input(1 - tone.normalise(Scene(3, hard=True).image(0)))
    before = from_frames.shipped_in_float32().segmenter.graph.run(black_hot)[:, 0]

    def drift(kind):
        trained = kind(mosaics, 0, from_frames.FINE_TUNING_PACE).fit_segmenter(tmp_path / kind.__name__, 20, start)
        return abs(trained.float32.run(black_hot)[:, 0] - before).mean()

    assert 0 < drift(fitting.FineTuner) < drift(fitting.Trainer) / 2


def test_quantising_gives_the_root_logger_no_handler(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    quantisation.quantised(segmenter.SegmenterNet().exported(), [np.ones((1, 16, 8, 8), np.float32)])
    assert logging.root.handlers == []
