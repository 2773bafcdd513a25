import json
import warnings

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

import peddet
from peddet.sources.heat import colours
from peddet.sources.heat.reader import HeatReader


@pytest.mark.parametrize("palette", colours.known_palettes(), ids=lambda palette: palette.name)
def test_a_palette_s_own_colours_come_back_in_order(palette):
    heat = palette.heat(palette.colours[None])[0]
    np.testing.assert_array_equal(palette.colours[heat], palette.colours)
    assert abs(heat - np.arange(256)).max() <= 4  # some palettes repeat a colour


def test_the_library_takes_a_palette_and_warns_without_one(detector, scene):
    colour = cv2.applyColorMap(scene.image(0), cv2.COLORMAP_TURBO)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        named = peddet.Detector(palette="turbo")(colour)
    with pytest.warns(peddet.PeddetWarning, match="fits, turbo"):
        guessed = detector(np.dstack([colour, scene.image(0)]))
    for found in (named, guessed):
        np.testing.assert_array_equal(found.xyxy, detector(scene.image(0)).xyxy)


@pytest.mark.parametrize("photo", ["china.jpg", "flower.jpg"])
def test_a_visible_light_picture_is_called_one(detector, photo):
    with pytest.warns(peddet.PeddetWarning, match="unknown palette or a visible-light"):
        detector(load_sample_image(photo)[..., ::-1])


def test_a_palette_that_does_not_match_is_pointed_out(scene):
    detector = peddet.Detector(palette="viridis")
    with pytest.warns(peddet.PeddetWarning, match="BGR order"):
        detector(cv2.applyColorMap(scene.image(0), cv2.COLORMAP_VIRIDIS)[..., ::-1])
    with pytest.warns(peddet.PeddetWarning, match="is grey"):
        detector(scene.image(0))
    with pytest.raises(ValueError, match="white-hot, black-hot, ironbow"):
        peddet.Detector(palette="lava")


def test_a_folder_in_colour_does_not_flood_the_terminal(cli, tmp_path, scene):
    for number in range(8):
        cv2.imwrite(str(tmp_path / f"{number}.png"), cv2.applyColorMap(scene.image(0), cv2.COLORMAP_JET))
    assert cli("detect", ".", "-o", "-").err.count("fits, jet") == 3


@pytest.mark.parametrize(
    ("name", "options", "people", "notice"),
    [
        ("cold-sky-hot-bonnet-14bit.tiff", [], [0], ""),
        ("flir-radiometric-rainbow.jpg", [], [2], ""),
        ("flir-radiometric-rainbow.jpg", ["--palette", "black-hot"], [2], ""),
        ("jet-with-overlays.jpg", ["--crop", "110,90,960,850"], [1], "fits, jet"),
        ("seek-spectra.jpg", ["--crop", "0,0,400,370"], [1, 2], "fits, rainbow"),
        ("tiny-compressed.mp4", [], [1], ""),
    ],
)
def test_files_from_the_wild(cli, real_data, name, options, people, notice):
    outcome = cli("detect", "-m", "classic", real_data / "wild" / name, "-o", "-", *options)
    assert outcome.status == 0
    assert np.median([len(json.loads(line)["detections"]) for line in outcome.out.splitlines()]) in people
    assert notice in outcome.err and ("peddet:" in outcome.err) == bool(notice)


def test_a_palette_that_fits_badly_is_said_to(detector, scene):
    picture = cv2.applyColorMap(scene.image(0), cv2.COLORMAP_JET)
    picture[:, :100] = cv2.applyColorMap(scene.image(0), cv2.COLORMAP_SPRING)[:, :100]
    with pytest.warns(peddet.PeddetWarning, match="badly, so people may be missed; .* fits, jet"):
        detector(picture)


def test_a_picture_of_another_size_is_not_held_to_the_last_palette(scene):
    reader, image = HeatReader(), scene.image(0)
    reader.read(cv2.applyColorMap(image, cv2.COLORMAP_JET), None)
    vendors = cv2.add(cv2.applyColorMap(image[:200], cv2.COLORMAP_TURBO), (9, 9, 9, 0))
    np.testing.assert_array_equal(reader.read(vendors, None), HeatReader().read(vendors, None))
