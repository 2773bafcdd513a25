import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

import peddet
from peddet import boxes
from peddet.detection import crop_network, storage
from peddet.detection.features import tone
from peddet.detection.features.resampling import Framing
from peddet.files import modelfile
from peddet.training import recipe


def test_crops_are_standardised_bilinear_samples(rng):
    image, found = rng.random((90, 70), np.float32), boxes.upright(rng.uniform(0, 70, (6, 2)), rng.uniform(20, 70, 6))
    for crop, (x, y), height in zip(
        crop_network.crops(image, Framing.of(found)), boxes.centres(found), boxes.heights(found), strict=True
    ):
        rows, columns = (np.indices((64, 32)) - np.array([31.5, 15.5])[:, None, None]) * height / 48
        twin = map_coordinates(image, [rows + y - 0.5, columns + x - 0.5], order=1, mode="nearest")
        np.testing.assert_allclose(crop[0], (twin - twin.mean()) / (twin.std() + 0.01), atol=1e-3)
        np.testing.assert_allclose(crop[1], twin, atol=1e-3)


def test_a_crop_tells_its_boxes_shape():
    found = np.array([[0.0, 0, 20, 50], [0, 0, 30, 40], [0, 0, 40, 40], [0, 0, 40, 30], [0, 0, 50, 10]])
    shapes = crop_network.crops(np.zeros((60, 60), np.float32), Framing.of(found))[:, 2].mean(axis=(1, 2))
    np.testing.assert_allclose(shapes, [0, 0.5, 1, 1.5, 2])


def test_the_taught_moves_place_a_box_on_its_person(rng):
    people = boxes.around(rng.uniform(0, 300, (200, 2)), rng.uniform(20, 80, (200, 2)))
    sizes = boxes.sizes(people) * rng.uniform(0.8, 1.2, (200, 2))
    astray = boxes.around(boxes.centres(people) + rng.normal(0, 2, (200, 2)), sizes)
    network = crop_network.PostureNetwork(graph=None)
    np.testing.assert_allclose(
        network.placed(astray, Framing.of(astray), crop_network.moves(astray, people), mirrored=False), people
    )


def test_the_shipped_network_moves_boxes_onto_people(scene):
    pipeline, people = storage.load_model("accurate").pipeline, scene.labels(0)[0]
    astray = boxes.moved(people, np.array([[0.1, 0.08, -0.15]]))
    network, image = pipeline.crop_network, tone.normalise(scene.image(0))
    scored = network.second_look(image, network.score(image, astray).boxes)
    placed = boxes.with_aspect(scored.boxes)  # as the synthetic labels are
    assert (boxes.iou(placed, people).diagonal() > boxes.iou(astray, people).diagonal() + 0.15).all()
    assert storage.locate("accurate").stat().st_size < 3_000_000


def test_a_mirrored_look_is_half_of_the_move_in_the_mirrored_frame(scene):
    network = replace(storage.load_model("accurate").pipeline.crop_network, mirrors=True)
    image = tone.normalise(scene.image(0))
    astray, width = boxes.moved(scene.labels(0)[0], np.array([[0.1, 0.05, -0.1]])), image.shape[1]
    twin = network.score(image[:, ::-1].copy(), boxes.mirrored(astray, width))
    whole_move = boxes.offsets(astray, boxes.mirrored(twin.boxes, width))
    looked = network.second_look(image, astray)
    np.testing.assert_allclose(looked.log_odds, twin.log_odds, atol=0.3)
    np.testing.assert_allclose(boxes.offsets(astray, looked.boxes), whole_move / 2, atol=0.005)


def test_a_damaged_network_is_refused(tmp_path):
    storage.save_model(tmp_path / "m.npz", storage.load_model("accurate"))
    header, arrays = modelfile.load(tmp_path / "m.npz", "detector")
    modelfile.save(tmp_path / "m.npz", "detector", header, arrays | {"crop_network": arrays["crop_network"][:1000]})
    with pytest.raises(peddet.PeddetError, match=r"m\.npz: damaged"):
        peddet.Detector(tmp_path / "m.npz")


@pytest.mark.parametrize("option", ["--pipeline", "--from"])
def test_optimize_reuses_the_shipped_network_without_pytorch(cli, sample_labels, scene, monkeypatch, option):
    small = {"views": 40, "template_rounds": 1, "mining_rounds": 1, "rows": 150, "population": 6, "generations": 1}
    monkeypatch.setitem(recipe.PRESETS, "quick", small)
    monkeypatch.setitem(sys.modules, "torch", None)  # as if it were not installed
    assert cli("optimize", sample_labels, option, "accurate", "--preset", "quick").status == 0
    model = storage.load_model("peddet-run/model.npz")
    assert (
        model.pipeline.crop_network.graph.content == storage.load_model("accurate").pipeline.crop_network.graph.content
    )
    assert model.classifier.svm.vectors.shape[1] == 320
    assert (
        boxes.iou(scene.labels(0)[0], peddet.Detector("peddet-run/model.npz", 0)(scene.image(0))[:3].xyxy).max(1).min()
        > 0.5
    )
