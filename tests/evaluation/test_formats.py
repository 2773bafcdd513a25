import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from peddet.errors import PeddetError
from peddet.evaluation import coco, labelled, labels
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.training import splits


@pytest.fixture(scope="module")
def clean(sample_labels):
    whole = coco.read_labels(sample_labels / "val.json")
    empty = replace(whole.frames[-1], people=np.empty((0, 4)), ignored=np.empty((0, 4)))
    crowded = replace(whole.frames[0], ignored=np.array([[3.0, 4, 30, 40]]))
    return replace(whole, frames=[crowded, *whole.frames[1:3], empty])


def assert_same(read, clean):
    assert len(read.frames) == len(clean.frames)
    for own, expected in zip(read.frames, clean.frames, strict=True):
        np.testing.assert_allclose(own.people, expected.people, atol=0.011)
        np.testing.assert_allclose(own.ignored, expected.ignored, atol=0.011)
        np.testing.assert_array_equal(own.read(), expected.read())


def rewrite(folder, change):
    for file in folder.rglob("*"):
        if file.suffix in (".txt", ".xml", ".yaml"):
            file.write_bytes(change(file.read_text()).encode())


def shout(folder):
    for file in list(folder.rglob("*.*")):
        file.rename(file.with_suffix(file.suffix.upper()))


@pytest.mark.parametrize("form", ["yolo", "voc"])
@pytest.mark.parametrize(
    "harm",
    [
        lambda folder: None,
        lambda folder: rewrite(folder, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")),
        lambda folder: rewrite(folder, lambda text: text.replace("images/val", "..\\images\\val")),
        shout,
    ],
)
def test_exports_as_people_save_them(tmp_path, clean, exporters, form, harm):
    harm(folder := exporters[form](clean, tmp_path / "set"))
    assert_same(labels.read(folder), clean)


def test_plain_yolo_folders(tmp_path, clean, exporters):
    folder = exporters["yolo"](clean, tmp_path / "set")
    (folder / "data.yaml").unlink()
    with pytest.raises(PeddetError, match="--person"):
        labels.read(folder)
    assert labels.read(folder, ["1"]).people == clean.people
    (folder / "classes.txt").write_text("car\nWalker\nignore\n")
    assert_same(labels.read(folder, ["walker"]), clean)
    for file in (folder / "labels/val").iterdir():
        shutil.move(file, folder / "images/val")
    assert_same(labels.read(folder, ["walker"]), clean)


@pytest.mark.parametrize(
    ("form", "pattern", "old", "new", "message"),
    [
        ("yolo", "*.txt", r"\n1 0\.", "\n1 0,", r"\.txt: line 2 is not a class"),
        ("yolo", "*.txt", r"\n1 0\.", "\n1 10.", r"\.txt: line 2 is no box in shares"),
        ("yolo", "*.txt", r"\n1 ", "\n7 ", "class 7, and no name"),
        ("yolo", "*.txt", r"0\.1\n", "0.1 0.9\n", r"\.txt: line \d is not a class"),
        ("yolo", "*.yaml", r"\]", "", r"data\.yaml: line \d is not YAML"),
        ("yolo", "*.yaml", "val: images", "val: pictures", "pictures/val, which is not there"),
        ("voc", "*.xml", "</xmin>", "", r"\.xml: is not XML .*line 4"),
        ("voc", "*.xml", "<xmax>", "<xmax>-", r"\.xml: object 1 has no bndbox"),
        ("voc", "*.xml", "<width>320", "<width>9", "lies outside the 9x256 frame"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, clean, exporters, form, pattern, old, new, message):
    file = min(exporters[form](clean, tmp_path / "set").rglob(pattern))
    file.write_text(re.sub(old, new, file.read_text(), count=1))
    with pytest.raises(PeddetError, match=message):
        labels.read(tmp_path / "set")


def test_boxes_past_the_edge_are_clipped_and_counted(tmp_path, clean, exporters):
    frame = replace(clean.frames[0], people=np.array([[-2.0, 5, 20, 50], [300, 200, 321, 257], [9, 9, 20, 40]]))
    read = labels.read(exporters["yolo"](replace(clean, frames=[frame]), tmp_path / "set"))
    assert read.frames[0].people.tolist() == [[0, 5, 20, 50], [300, 200, 320, 256], [9, 9, 20, 40]]
    assert read.notes == (
        "left out 1 box of other classes: car (1)",
        "2 boxes reached outside their frames and were clipped",
    )


def test_cvat_s_layout_finds_its_images_and_their_raw_twins(tmp_path):
    for name, dtype in (("images/default/a-000030.png", np.uint8), ("raw/a-000030.png", np.uint16)):
        (tmp_path / name).parent.mkdir(parents=True)
        cv2.imwrite(str(tmp_path / name), np.ones((9, 9), dtype))
    (tmp_path / "annotations").mkdir()
    images, categories = [{"id": 1, "file_name": "a-000030.png"}], [{"id": 1, "name": "Pedestrian"}]
    document = {"images": images, "annotations": [], "categories": categories}
    (tmp_path / "annotations/instances_default.json").write_text(json.dumps(document))
    assert labels.read(tmp_path).frames[0].read().dtype == np.uint16


def of_names(names):
    person = np.array([[0, 0, 20, 50]])
    return LabelledSet(Path("x"), [LabelledFrame(k, Path(name), person, person[:0]) for k, name in enumerate(names)])


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("images/drive{s}_{k:04d}.png", 5),
        ("day{s}/{k}.png", 5),
        ("{split}/images/clip-{s}-{k}_png.rf.ab{k}c{s}.jpg", 5),
        ("images/ab1{k:03d}c{s}-run{s}-{k:06d}.png", 5),
        ("images/20240101_1200{s}{k:02d}_{k}{s}7.png", 1),
    ],
)
def test_sequences_come_from_folders_and_names(pattern, count):
    names = [pattern.format(s=s, k=k, split=("train", "valid")[k % 2]) for s in range(5) for k in range(20)]
    assert len(labelled.grouped_sequences(labelled.named_sequences(of_names(names)))) == count


def test_one_drive_is_cut_into_blocks_of_time_with_gaps(rng):
    parts = splits.by_sequence(of_names(f"drive-{k}.png" for k in rng.permutation(300)), 30)
    home = {int(frame.path.stem[6:]): name for name, part in parts.items() for frame in part.frames}
    assert all(home.get(k + step, name) == name for k, name in home.items() for step in (1, 2))
    assert len(home) > 260 and min(len(part.frames) for part in parts.values()) >= 40
    assert any("blocks of time" in note for note in parts["train"].notes)


def test_a_real_set_scores_alike_in_all_three_formats(cli, real_data, exporters, tmp_path):
    whole = coco.read_labels(real_data / "thermal" / "val.json")
    coco.write_labels(some := replace(whole, path=tmp_path / "coco.json", frames=whole.frames[::3]))
    paths = [some.path, *(write(some, tmp_path / name) for name, write in exporters.items())]
    keys = ("frames", "people", "log_average_miss_rate", "ap50")
    first, *others = (
        {key: json.loads(cli("evaluate", "-m", "classic", p, "--json").out)[key] for key in keys} for p in paths
    )
    assert others == [pytest.approx(first, abs=1e-9)] * 2
