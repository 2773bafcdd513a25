import json
import ntpath
import os
from dataclasses import replace

import pytest

from peddet.errors import PeddetError
from peddet.evaluation import coco
from peddet.evaluation.results import read as read_results


@pytest.fixture
def document():
    return {
        "categories": [{"id": 1, "name": "car"}, {"id": 7, "name": "Person"}],
        "images": [{"id": 3, "file_name": "día\\a.png", "width": 9, "height": 8}, {"id": 4, "file_name": "b.png"}],
        "annotations": [
            {"image_id": 3, "category_id": 7, "bbox": [1, 2, 3, 4]},
            {"image_id": 3, "category_id": 7, "bbox": [0, 0, 5, 5], "iscrowd": 1},
            {"image_id": 4, "category_id": 1, "bbox": [0, 0, 1, 1]},
        ],
    }


def read(tmp_path, document, encoding="utf-8"):
    (tmp_path / "labels.json").write_text(json.dumps(document, ensure_ascii=False), encoding)
    return coco.read_labels(tmp_path / "labels.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_people_ignore_regions_and_empty_frames(tmp_path, document, encoding):
    first, second = read(tmp_path, document, encoding).frames
    assert (first.path, first.size) == (tmp_path / "día" / "a.png", (9, 8))
    assert (first.people.tolist(), first.ignored.tolist()) == ([[1, 2, 4, 6]], [[0, 0, 5, 5]])
    assert second.people.shape == (0, 4)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("annotations", {"bbox": [1, 2, 3]}, r"annotation 1: the bbox \[1, 2, 3\] is not"),
        ("annotations", {"bbox": [1, 2, -3, 4]}, "annotation 1: the bbox"),
        ("annotations", {"bbox": [1, 2, 3, 0]}, "annotation 1: .* is empty"),
        ("annotations", {"bbox": [1, 2, 3, float("nan")]}, "annotation 1: nan is not a finite number"),
        ("annotations", {"image_id": 99}, "annotation 1: no image has the id 99"),
        ("annotations", {"category_id": 8}, "annotation 1: no category has the id 8"),
        ("images", {"id": 4}, "two images share an id"),
        ("images", {"file_name": None}, "image 1"),
    ],
)
def test_a_bad_entry_is_named(tmp_path, document, part, change, message):
    document[part][0] |= change
    with pytest.raises(PeddetError, match=rf"labels\.json: .*{message}"):
        read(tmp_path, document)


@pytest.mark.parametrize(("content", "message"), [("", "empty"), ('{"images": [', "line 1"), ("[]", "not COCO labels")])
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "labels.json").write_text(content)
    with pytest.raises(PeddetError, match=rf"labels\.json: .*{message}"):
        coco.read_labels(tmp_path / "labels.json")


@pytest.mark.parametrize(
    ("image", "category", "message"), [(5, 7, "no image with the id 5"), (3, 0, "--detections-class")]
)
def test_results_that_do_not_belong_to_the_labels_are_refused(tmp_path, document, image, category, message):
    results = tmp_path / "results.json"
    results.write_text(json.dumps([{"image_id": image, "category_id": category, "bbox": [0, 0, 1, 1], "score": 1}]))
    with pytest.raises(PeddetError, match=message):
        read_results(results, read(tmp_path, document))


def test_ids_and_names_are_the_same_however_they_are_spelled(tmp_path, document):
    document["annotations"][0] |= {"image_id": "3", "category_id": 7.0, "iscrowd": "0"}
    document["images"][0]["sequence"], document["images"][1]["sequence"] = " caf\u00e9", "cafe\u0301 "
    first, second = read(tmp_path, document).frames
    assert (len(first.people), first.sequence) == (1, second.sequence)


def test_a_frame_of_another_size_than_its_labels_is_refused(tmp_path, document, sample_labels):
    document["images"][0]["file_name"] = str(next((sample_labels / "images").iterdir()))
    with pytest.raises(PeddetError, match="is 320x256 but was labelled at 9x8"):
        read(tmp_path, document).frames[0].read()


def test_images_on_another_drive_are_named_in_full(tmp_path, document, monkeypatch):
    labels = replace(read(tmp_path, document), path=tmp_path / "run" / "train.json")
    with monkeypatch.context() as windows:
        windows.setattr(os.path, "relpath", lambda path, start: ntpath.relpath(f"D:{path}", f"C:{start}"))
        coco.write_labels(labels)
    assert [frame.path for frame in coco.read_labels(labels.path).frames] == [frame.path for frame in labels.frames]
