"""CVAT's, MOT's and FLIR's exports of the same synthetic labels, and classes of people who are not walking."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from peddet.errors import PeddetError
from peddet.evaluation import labels
from peddet.runs.planning import table_files_of

# The first frame has a person, a cyclist and a car, the second nobody, and the third a person.
PEOPLE, IGNORED = [[[10, 20, 30, 60]], [], [[12, 20, 32, 60]]], [[[40, 10, 60, 50]], [], []]
CORNERS = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format
CVAT = f"""<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version>
<image id="0" name="frame_000000.png" width="80" height="64"><box label="person" {CORNERS(10, 20, 30, 60)}/>
<ellipse label="Cyclist" cx="50" cy="30" rx="10" ry="20"/><box label="car" {CORNERS(0, 0, 9, 9)}/></image>
<image id="1" name="frame_000001.png" width="80" height="64"><tag label="night"/></image>
<image id="2" name="frame_000002.png" width="80" height="64">
<polygon label="person" points="12,20;32,40;20,60"/></image>
</annotations>"""
TRACKS = f"""<annotations>
<track id="0" label="person"><box frame="0" outside="0" {CORNERS(10, 20, 30, 60)}/>
<box frame="1" outside="1" {CORNERS(10, 20, 30, 60)}/><box frame="2" outside="0" {CORNERS(12, 20, 32, 60)}/></track>
<track id="1" label="rider"><box frame="0" outside="0" {CORNERS(40, 10, 60, 50)}/></track></annotations>"""
MOT = "1,1,10,20,20,40,1,2,1\n1,2,40,10,20,40,1,3,1\n1,3,0,0,9,9,1,1,1\n3,1,12,20,20,40,1,2,0\n"
BENCHMARK = "1,1,11,21,20,40,1,1,0.9\n1,2,41,11,20,40,0,2,1\n1,3,1,1,9,9,0,3,1\n3,1,13,21,20,40,1,1,1\n"
OLDEST = "1,1,11,21,20,40,1,4.2,7,0\n1,2,41,11,20,40,0,-1,-1,-1\n3,1,13,21,20,40,1,-1,-1,-1\n"
COCO = {
    "categories": [{"id": 1, "name": "person"}, {"id": 74, "name": "rider"}],
    "images": [{"id": k, "file_name": f"images/frame_00000{k}.png"} for k in range(3)],
    "annotations": [
        {"image_id": image, "category_id": category, "bbox": [x, y, 20, 40]}
        for image, category, x, y in [(0, 1, 10, 20), (0, 74, 40, 10), (2, 1, 12, 20)]
    ],
}
EXPORTS = {
    "CVAT for images": {"annotations.xml": CVAT},
    "CVAT for video": {"annotations.xml": TRACKS},
    "MOT from CVAT": {"gt/gt.txt": MOT, "gt/labels.txt": "car\nperson\nperson_sitting\n"},
    "MOT's benchmark": {"gt/gt.txt": BENCHMARK},
    "MOT's oldest form": {"gt/gt.txt": OLDEST},
    "MOT from a spreadsheet": {"gt/gt.txt": "frame;id;x;y;w;h;a;b;c\r\n" + BENCHMARK.translate({44: ";", 46: ","})},
    "FLIR": {"coco.json": json.dumps(COCO), "index.json": '{"frames": [{"annotations": []}]}'},
}


def export(folder, files):
    """Gives the first of the files."""
    pattern, first = ("img1/{:06}.png", 1) if "gt/gt.txt" in files else ("images/frame_{:06}.png", 0)
    picture = cv2.imencode(".png", np.zeros((64, 80), np.uint8))[1].tobytes()
    for name, content in (files | {pattern.format(first + k): picture for k in range(3)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / next(iter(files))


@pytest.mark.parametrize("kind", EXPORTS)
def test_each_export_gives_the_same_labels_as_a_file_and_as_a_folder(kind, tmp_path):
    file = export(tmp_path, EXPORTS[kind])
    for path in (file, tmp_path):
        read = labels.read(path)
        assert [frame.people.tolist() for frame in read.frames] == PEOPLE
        assert [frame.ignored.tolist() for frame in read.frames] == IGNORED
        assert any("as ignore regions" in note for note in read.notes) and table_files_of(path) is None
        read.check_images()


def test_sequences_of_mot_are_pooled(tmp_path):
    for name in ("dusk", "night"):
        export(tmp_path / name, EXPORTS["MOT's benchmark"])
    assert [frame.sequence for frame in labels.read(tmp_path).frames] == ["dusk"] * 3 + ["night"] * 3


SOMEONE = [
    "cyclist",
    "Motorcyclist",
    "e-scooter_rider",
    "PersonSitting",
    "wheelchair_user",
    "human.pedestrian.child",
    "woman",
    "kids",
]
SOMETHING = ["car", "bicycle", "manhole", "pedestrian_crossing", "cyclist-sign", "moped"]


@pytest.mark.parametrize("name", SOMEONE + SOMETHING)
def test_nobody_on_foot_or_on_wheels_is_background(name, tmp_path):
    file = export(tmp_path, {"coco.json": json.dumps(COCO).replace("rider", name)})
    read = labels.read(file)
    assert len(read.frames[0].ignored) == (name in SOMEONE)
    assert read.notes[0].startswith("took" if name in SOMEONE else "left out") and f"{name} (1)" in read.notes[0]
    assert labels.read(file, ["person", name]).people == 3


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"gt/gt.txt": BENCHMARK.replace("0.9", "0,9")}, "line 2 has 9 values"),
        ({"labels/frame_000000.txt": "0 0.5 0.5 0.2 0.4\n"}, "name the folder"),
        ({"frame_000000.xml": "<annotation/>"}, "name the folder"),
        ({"boxes.csv": "filename,xmin,ymin,xmax,ymax\na.png,1,2,3,4\n"}, "name the folder"),
        ({"annotations.xml": TRACKS.replace('frame="2"', 'frame="7"')}, "not one image for each"),
    ],
)
def test_a_refusal_of_labels_names_no_other_command(cli, files, cause):
    said = cli("evaluate", export(Path("set"), files)).err
    assert cause in said and "predict" not in said


@pytest.mark.parametrize("kind", ["CVAT for images", "CVAT for video", "MOT from CVAT"])
def test_any_damage_gives_labels_or_one_line(kind, tmp_path, mutations):
    file = export(tmp_path, EXPORTS[kind])
    for content in mutations(file.read_text(), 60):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            assert all(np.isfinite(frame.people).all() for frame in labels.read(file).frames)
        except PeddetError as error:
            assert "\n" not in str(error)
