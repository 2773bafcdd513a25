import cv2
import numpy as np
import pytest

from peddet import PeddetError
from peddet.evaluation import labels

# The class, x, occlusion and the ignore flag.
OBJECTS = [("person", 1, 0, 0), ("person", 2, 1, 0), ("person", 3, 2, 0), ("person", 4, 0, 1)]
OBJECTS += [("people", 5, 0, 0), ("cyclist", 6, 0, 0), ("person?", 7, 0, 0)]


def as_text(objects):
    rows = [f"{name} {x} 8 20 50 {hidden} 0 0 0 0 {ignore} 0\n" for name, x, hidden, ignore in objects]
    return "% bbGt version=3\n" + "".join(rows)


def as_xml(objects):
    rows = [
        f"<object><name>{name}</name><bndbox><x>{x}</x><y>8</y><w>20</w><h>50</h></bndbox>"
        f"<difficult>{ignore}</difficult><occlusion>{hidden}</occlusion></object>"
        for name, x, hidden, ignore in objects
    ]
    return f"<annotation>{''.join(rows)}</annotation>"


def write_set(root, suffix, separator="/", folder="annotations"):
    """Two videos whose frames share their names, through both cameras. Each second frame is labelled."""
    for video, objects in (("V000", OBJECTS), ("V001", [])):
        for camera in ("lwir", "visible"):
            (images := root / "images" / "set06" / video / camera).mkdir(parents=True, exist_ok=True)
            for name in ("I00000.jpg", "I00001.jpg"):
                cv2.imwrite(str(images / name), np.zeros((64, 80), np.uint8))
        file = root / folder / separator.join(["set06", video, f"I00001{suffix}"])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(as_text(objects) if suffix == ".txt" else as_xml(objects))


@pytest.mark.parametrize("separator", ["/", "_"])
@pytest.mark.parametrize("suffix", [".txt", ".xml"])
def test_both_formats_give_the_thermal_frames_with_their_ignore_regions(tmp_path, suffix, separator):
    write_set(tmp_path, suffix, separator)
    truth = labels.read(tmp_path)
    busy, empty = truth.frames
    assert [frame.path.parts[-3:] for frame in truth.frames] == [(v, "lwir", "I00001.jpg") for v in ("V000", "V001")]
    assert busy.people.tolist() == [[1, 8, 21, 58], [2, 8, 22, 58]] and not len(empty.people)
    assert busy.ignored[:, 0].tolist() == [3, 4, 5, 6, 7]
    assert "left out 2 images without a label file" in truth.notes
    assert labels.read(tmp_path, ["person", "cyclist"]).frames[0].kinds == ("person", "person", "cyclist")


def test_of_two_folders_of_labels_one_is_named(tmp_path):
    write_set(tmp_path, ".txt")
    write_set(tmp_path, ".xml", folder="annotations-xml")
    with pytest.raises(PeddetError, match="name the one file or folder"):
        labels.read(tmp_path)
    assert labels.read(tmp_path / "annotations").people == labels.read(tmp_path / "annotations-xml").people == 2


@pytest.mark.parametrize("suffix", [".txt", ".xml"])
def test_a_mutated_file_gives_finite_boxes_or_one_line(tmp_path, mutations, suffix):
    write_set(tmp_path, suffix)
    file = tmp_path / "annotations" / "set06" / "V000" / f"I00001{suffix}"
    for content in mutations(file.read_text()):
        file.write_bytes(content)
        try:
            assert np.isfinite(labels.read(tmp_path).frames[0].people).all()
        except PeddetError as error:
            assert "\n" not in str(error)
