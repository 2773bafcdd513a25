"""Labels and results whose numbers or names mean something other than they seem to."""

import json
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from peddet.errors import PeddetError, PeddetWarning
from peddet.evaluation import labelled, labels, results
from peddet.evaluation.labelled import LabelledFrame, LabelledSet

BOX = [50, 20, 70, 80]  # in a frame of 100x100
ROW = "0 0.6 0.5 0.2 0.6"
OBJECT = "<object><name>person</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>70</xmax><ymax>80</ymax></bndbox>{}"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            cv2.imwrite(str(folder / name), np.zeros((100, 100), np.uint8))
        else:
            (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return folder


def voc(first=1, head="", tail=""):
    return f"<annotation>{head}{OBJECT.format(50 + first, 20 + first, tail)}</object></annotation>"


def coco(names=("person", "person"), **annotation):
    return {
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "images": [{"id": 1, "file_name": "2.png"}, {"id": 2, "file_name": "1.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [50, 20, 20, 60], **annotation}],
    }


def detection(**changes):
    return {"image_id": 1, "category_id": 1, "bbox": [50, 20, 20, 60], "score": 0.9, **changes}


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        (f"{ROW} 0.6 0.3 0.55 0.7", "kpt_shape: [2, 2]"),
        (f"{ROW} 0.6 0.3 2", "kpt_shape: [1, 3]"),
        (f"{ROW} 0.6 0.3 0 0 0.55 0.7", ""),
        (f"{ROW} 0.6 0.3 2 0 0 0", ""),
        ("0 0.6 0.2 0.7 0.3 0.6 0.8 0.5 0.7", ""),
        ("0 0.5 0.2 0.7 0.2 0.7 0.8 0.6 0.7 0.5 0.8", ""),
    ],
)
def test_poses_oriented_boxes_and_polygons_give_their_box(tmp_path, row, settings):
    write(tmp_path, {"images/a.png": None, "labels/a.txt": row, "data.yaml": f"names: [person]\n{settings}"})
    assert labels.read(tmp_path).frames[0].people.tolist() == [BOX]


@pytest.mark.parametrize("extra", ["0.9", "0.9 1"])
def test_a_confidence_or_track_in_labels_is_refused(tmp_path, extra):
    with pytest.raises(PeddetError, match="confidence"):
        labels.read(write(tmp_path, {"a.png": None, "a.txt": f"{ROW} {extra}"}))


def test_labels_without_an_image_are_named(tmp_path):
    write(tmp_path, {"images/a.png": None, "labels/a.txt": ROW, "labels/lost.txt": ROW, "README.txt": "Hello"})
    assert labels.read(tmp_path).notes == ("left out 1 label file with no image to label: lost.txt",)


@pytest.mark.parametrize(("name", "text"), [("a.xml", voc()), ("a.txt", ROW)])
def test_labels_for_two_cameras_are_refused_until_one_is_chosen(tmp_path, name, text):
    write(tmp_path, {"rgb/a.png": None, "thermal/a.png": None, f"boxes/{name}": text})
    with pytest.raises(PeddetError, match="choose by"):
        labels.read(tmp_path)
    shutil.move(tmp_path / "boxes" / name, tmp_path / "thermal")
    assert [frame.path.parent.name for frame in labels.read(tmp_path).frames] == ["thermal"]


@pytest.mark.parametrize("degrees", [90, 30, -45, 180, 200])
def test_a_rotated_box_gives_the_upright_one_around_it(tmp_path, degrees):
    corners = cv2.boxPoints(((60, 50), (20, 60), degrees))
    attribute = f"<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute></attributes>"
    as_coco = write(tmp_path / "coco", {"a.json": coco(attributes={"rotation": degrees})})
    as_voc = write(tmp_path / "voc", {"a.png": None, "a.xml": voc(tail=attribute)})
    for folder in (as_coco, as_voc):
        assert labels.read(folder).frames[0].people[0] == pytest.approx([*corners.min(0), *corners.max(0)], abs=1e-3)


@pytest.mark.parametrize(
    "head",
    [
        "<owner><name>Label Studio</name></owner>",
        "<source><database>Unknown</database><annotation>Unknown</annotation><image>Unknown</image></source>",
    ],
)
def test_tools_that_write_voc_from_0(tmp_path, head):
    assert labels.read(write(tmp_path, {"a.png": None, "a.xml": voc(0, head)})).frames[0].people.tolist() == [BOX]


def test_a_data_yaml_may_list_images_but_not_nest_aliases(tmp_path):
    write(tmp_path, {"a.png": None, "a.txt": ROW, "b.png": None, "b.txt": ROW, "data.yaml": "val: [a.png]"})
    read = labels.read(tmp_path)
    assert (read.people, read.notes) == (1, ())
    aliases = "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(60))
    with pytest.raises(PeddetError, match="no lists inside"):
        labels.read(write(tmp_path, {"data.yaml": f"a0: &a0 x\n{aliases}names: [*a60]"}))


@pytest.mark.parametrize("prefix", ["0a1b2c{:02d}__", "123456{:02d}-", "abcdef{0:02d}__876543{0:02d}-"])
def test_label_studio_s_names_keep_their_twins_and_sequences(tmp_path, prefix):
    for k in range(8):
        stem = f"drive{'AB'[k % 2]}-{k:06d}"
        renamed = prefix.format(k) + stem
        write(tmp_path, {f"images/{renamed}.png": None, f"labels/{renamed}.txt": ROW, f"raw/{stem}.png": None})
    read = labels.read(tmp_path)
    assert [frame.raw is not None for frame in read.frames] == [True] * 8
    assert len(labelled.grouped_sequences(labelled.named_sequences(read))) == 2


@pytest.mark.parametrize("same", [True, False])
def test_an_upload_in_label_studio_s_store_keeps_its_twin_or_is_said_not_to(tmp_path, same):
    upload = "media/upload/1/0a1b2c3d-a.png"
    document = coco() | {"images": [{"id": 1, "file_name": f"../{upload}"}]}
    write(tmp_path, {"set/result.json": document, "set/images/a.png": None, "set/raw/a.png": None, upload: None})
    if not same:
        cv2.imwrite(str(tmp_path / upload), np.ones((100, 100), np.uint8))
    read = labels.read(tmp_path / "set")
    assert read.frames[0].pixels.resolve() == tmp_path / ("set/raw/a.png" if same else upload)
    assert read.notes[0].startswith("read raw twins" if same else "no frame has a twin")


def test_of_a_full_coco_export_the_instances_are_read(tmp_path):
    captions = coco() | {"categories": [], "annotations": [{"image_id": 1, "caption": "a walker"}]}
    read = labels.read(write(tmp_path, {"instances_val.json": coco(), "captions_val.json": captions}))
    assert (read.people, read.notes) == (1, ("left out 1 COCO file of other tasks: captions_val.json",))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.json": coco(bbox=BOX, area=1200)}, "is two corners"),
        ({"a.json": coco(("car", "bus"))}, "name it with --person"),
        ({"a.json": coco(), "b.json": coco()}, "is labelled in both"),
        ({"a.png": None, "a.txt": "0 60 50 20 60"}, "no box in shares of the frame"),
        ({"a.png": None, "a.txt": f"{ROW}\n1{ROW}", "classes.txt": "person"}, "class 10, and no name"),
        ({"a.png": None, "a.txt": ROW, "classes.txt": "person", "b/classes.txt": "car"}, "number the classes alike"),
        ({"a.png": None, "a.xml": voc(), "lost.xml": voc()}, "no image for 1 label file: lost.xml"),
    ],
)
def test_labels_that_could_only_be_guessed_are_refused(tmp_path, files, words):
    with pytest.raises(PeddetError, match=words):
        labels.read(write(tmp_path, files))


def test_other_classes_and_frames_without_labels_are_counted(tmp_path):
    files = {"a.png": None, "b.png": None, "a.txt": f"{ROW}\n1 0.1 0.1 0.1 0.1", "classes.txt": "person\ncar"}
    assert labels.read(write(tmp_path, files)).notes == (
        "took 1 image without a label file to show nobody: b.png",
        "left out 1 box of other classes: car (1)",
    )


def test_a_date_is_not_taken_for_a_hash():
    names = [f"2024010{day}-{k}.png" for day in (1, 2) for k in range(5)]
    frames = [LabelledFrame(name, Path(name), np.empty((0, 4)), np.empty((0, 4))) for name in names]
    assert len(labelled.grouped_sequences(labelled.named_sequences(LabelledSet(Path("x"), frames)))) == 2


def scored(tmp_path, document, found):
    write(tmp_path, {"labels.json": document, "results.json": found})
    return [
        boxes.tolist() for boxes, _ in results.read(tmp_path / "results.json", labels.read(tmp_path / "labels.json"))
    ]


@pytest.mark.parametrize("found", [detection(), detection(category_id=0), detection(image_id=2, file_name="2.png")])
def test_results_go_by_name_and_by_any_category_of_people(tmp_path, found):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert scored(tmp_path, coco(), [found]) == [[BOX], []]


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ([detection(category_id=2), detection(bbox=[0, 0, 9, 9])], "--detections-class 2"),
        ([detection(image_id=2)], "fit better if image_id"),
        ([detection(bbox=BOX)], "hardly any"),
        ([detection(file_name="other.png")], "went by image_id in place of 1 file name"),
        ([], "no detection of a person"),
    ],
)
def test_results_that_fit_another_reading_get_a_warning(tmp_path, found, words):
    with pytest.warns(PeddetWarning, match=words):
        scored(tmp_path, coco(("car", "person")), found)


@pytest.mark.parametrize("name", ["deep.json", "deep.jsonl"])
def test_deeply_nested_results_are_refused(tmp_path, name):
    write(tmp_path, {"labels.json": coco(), name: "[" * 200_000})
    with pytest.raises(PeddetError, match="nested too deeply"):
        results.read(tmp_path / name, labels.read(tmp_path / "labels.json"))


@pytest.mark.parametrize("depth", [500, 900, 200_000])
@pytest.mark.parametrize("value", ['"person"', '"2.png"', "[50, 20, 20, 60]", "50"])
def test_deep_nesting_anywhere_in_labels_gets_one_line(cli, tmp_path, value, depth):
    write(tmp_path, {"deep.json": json.dumps(coco()).replace(value, "[" * depth + "]" * depth)})
    outcome = cli("evaluate", "-m", "classic", "deep.json")
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert "deep.json" in outcome.err


def test_frames_in_colour_are_warned_of_once(cli, tmp_path, rng):
    for name in "abc":
        cv2.imwrite(str(tmp_path / f"{name}.png"), rng.integers(0, 256, (100, 100, 3), np.uint8))
        write(tmp_path, {f"{name}.txt": ROW})
    assert cli("evaluate", "-m", "classic", ".").err.count("unknown palette") == 1


FILES = {
    "coco/a.json": json.dumps(coco(area=1200, attributes={"rotation": 0})),
    "voc/a.xml": voc(head="<filename>a.png</filename><size><width>100</width><height>100</height></size>"),
    "yolo/a.txt": f"{ROW}\n0 0.6 0.2 0.7 0.3 0.6 0.8 0.5 0.7\n",
    "yolo/data.yaml": "path: .\nval: [a.png]\nnames: {0: person}\n",
    "named/classes.txt": "person\ncar\n",
    "listed/val.txt": "./a.png\n",
    "found/a.json": json.dumps([detection(file_name="a.png")]),
    "found/a.jsonl": '{"source": "a.png", "frame": 0, "detections": [{"box": [1, 2, 3, 4], "confidence": 1}]}',
    "found/a.txt": f"{ROW} 0.9\n",
}


@pytest.mark.filterwarnings("ignore::peddet.errors.PeddetWarning")
@pytest.mark.parametrize("name", FILES)
def test_a_mutated_file_gives_finite_boxes_or_one_line(tmp_path, name, mutations):
    images = {f"{folder}/a.png": None for folder in ("voc", "yolo", "named", "listed")}
    others = {"named/a.txt": ROW, "listed/a.txt": ROW, "listed/data.yaml": "val: val.txt"}
    file = write(tmp_path, FILES | images | others) / name
    truth = replace(labels.read(tmp_path / "yolo"), person_categories=(1,))
    for content in mutations(FILES[name]):
        file.write_bytes(content)
        try:
            if name.startswith("found"):
                read = [boxes for boxes, _ in results.read(file.parent if file.suffix == ".txt" else file, truth)]
            else:
                read = [frame.people for frame in labels.read(file.parent).frames]
        except PeddetError as error:
            assert "\n" not in str(error), content
        else:
            assert np.isfinite(np.vstack(read)).all(), content
