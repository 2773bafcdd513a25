"""Detectors in model files, and the models that ship with peddet."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from peddet.boxes import Suppression
from peddet.compute.onnx_graph import ExternalFilesError
from peddet.detection.classifier import Calibration, Classifier
from peddet.detection.crop_network import CROP_NETWORKS, CropNetwork, UprightNetwork
from peddet.detection.features import FEATURE_VERSIONS, latest_version
from peddet.detection.model import Model
from peddet.detection.pipeline import HEIGHT_RANGE, Pipeline, Provenance
from peddet.detection.segmentation.segmenter import CANDIDATE_RANGE, SEGMENTERS, Segmenter
from peddet.errors import PeddetError
from peddet.files import modelfile
from peddet.files.modelfile import number
from peddet.files.upgrades import upgraded_model
from peddet.svm.gaussian import GaussianSVM

SHIPPED = ("accurate", "classic", "paper")

_PACKAGE = Path(__file__).parents[1]
_SHIPPED_FOLDER = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"

Header = Mapping[str, Any]
Arrays = Mapping[str, np.ndarray]


def locate(model: str | PathLike[str]) -> Path:
    """The file of a shipped model's name, or else the path itself."""
    if isinstance(model, str) and model in SHIPPED:
        return _SHIPPED_FOLDER / f"{model}.npz"
    path = Path(model).expanduser()
    if not path.exists():
        raise PeddetError(model, "no such model", f"name a model file or one of: {', '.join(SHIPPED)}")
    return path


def load_model(model: str | PathLike[str]) -> Model:
    path = locate(model)
    header, arrays = modelfile.load(path, "detector")
    try:
        return _unpack_model(path, *upgraded_model(header, arrays))
    except ExternalFilesError as error:
        raise PeddetError(path, str(error), "use a model whose weights are all inside it") from None
    except modelfile.MALFORMED:
        raise modelfile.damaged(path) from None


def save_model(path: Path, model: Model) -> None:
    header, arrays = pack_pipeline(model.pipeline)
    numbers, svm_arrays = _pack_classifier(model.classifier)
    header |= numbers | {"calibration": asdict(model.calibration), "threshold": model.threshold}
    header["scene_weight"] = model.scene_weight
    arrays |= svm_arrays
    modelfile.check_finite(path, header, arrays)
    modelfile.save(path, "detector", header | {"card": model.card}, arrays)


def pack_pipeline(pipeline: Pipeline) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    settings, segmenter_arrays = pipeline.segmenter.pack()
    header: dict[str, Any] = {
        "feature_version": pipeline.feature_version,
        "pipeline": pipeline.name,
        "segmenter": {"kind": pipeline.segmenter.kind, **settings},
        "min_height": pipeline.min_height,
        "small_frame_share": pipeline.small_frame_share,
        "max_candidates": pipeline.max_candidates,
        "suppression": asdict(pipeline.suppression),
        "inherited_svms": [],
        "terms": list(pipeline.provenance.terms),
    }
    arrays = {"seen": pipeline.provenance.seen, **_prefixed("segmenter.", segmenter_arrays)}
    if pipeline.crop_network:
        network_header, network_arrays = pipeline.crop_network.pack()
        header |= network_header
        arrays |= network_arrays
    if pipeline.refinement is not None:
        arrays["refinement"] = pipeline.refinement
    for place, inherited in enumerate(pipeline.inherited_svms):
        numbers, svm_arrays = _pack_classifier(inherited)
        header["inherited_svms"].append(numbers)
        arrays |= _prefixed(f"inherited{place}.", svm_arrays)
    return header, arrays


def unpack_pipeline(path: Path, header: Header, arrays: Arrays) -> Pipeline:
    """The reverse of `pack_pipeline`, for what `modelfile.load` gives of a file in any released format."""
    try:
        return _unpack_pipeline(path, *upgraded_model(header, arrays))
    except modelfile.MALFORMED:
        raise modelfile.damaged(path) from None


def _unpack_model(path: Path, header: Header, arrays: Arrays) -> Model:
    pipeline = _unpack_pipeline(path, header, arrays)
    calibration = Calibration(number(header["calibration"]["slope"], 0), number(header["calibration"]["intercept"]))
    classifier = _unpack_classifier(header, arrays, pipeline.size)
    threshold, scene_weight = number(header["threshold"], 0, 1), number(header.get("scene_weight", 0), 0, 100)
    return Model(pipeline, classifier, calibration, threshold, dict(header["card"]), scene_weight)


def _unpack_pipeline(path: Path, header: Header, arrays: Arrays) -> Pipeline:
    version = header["feature_version"]
    if version > latest_version():
        raise modelfile.newer(path, f"feature version {version}")
    if version not in FEATURE_VERSIONS:
        raise ValueError(version)
    suppression = header["suppression"]
    pipeline = Pipeline(
        name=str(header["pipeline"]),
        segmenter=_unpack_segmenter(path, header["segmenter"], _under("segmenter.", arrays)),
        min_height=number(header["min_height"], *HEIGHT_RANGE),
        max_candidates=int(number(header["max_candidates"], *CANDIDATE_RANGE)),
        crop_network=_unpack_crop_network(header, arrays),
        suppression=Suppression(
            number(suppression["overlap"], 0, 1), bool(suppression["of_smaller"]), number(suppression["nesting"], 0, 1)
        ),
        feature_version=version,
        provenance=Provenance(tuple(map(str, header["terms"])), np.asarray(arrays["seen"], np.uint64).ravel()),
        small_frame_share=number(header.get("small_frame_share", 1), 0, 1),
    )
    if "refinement" in arrays:
        pipeline = replace(pipeline, refinement=modelfile.array(arrays, "refinement", pipeline.size + 1, 3))
    inherited_svms = tuple(
        _unpack_classifier(numbers, _under(f"inherited{place}.", arrays), pipeline.size)
        for place, numbers in enumerate(header["inherited_svms"])
    )
    return replace(pipeline, inherited_svms=inherited_svms)


def _unpack_segmenter(path: Path, settings: Header, arrays: Arrays) -> Segmenter:
    if settings["kind"] not in SEGMENTERS:
        cause = f"uses the segmenter {settings['kind']!r}, which this peddet does not have"
        raise PeddetError(path, cause, "upgrade peddet, or first import the code that defines it")
    return SEGMENTERS[settings["kind"]].unpack(settings, arrays)


def _unpack_crop_network(header: Header, arrays: Arrays) -> CropNetwork | None:
    if "crop_network" not in arrays:
        return None
    return CROP_NETWORKS[header.get("crop_network", UprightNetwork.kind)].unpack(header, arrays)


def _pack_classifier(classifier: Classifier) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    svm = classifier.svm
    arrays = {"vectors": svm.vectors, "coefficients": svm.coefficients, "scales": svm.scales}
    return {"bias": svm.bias, "fusion": classifier.fusion}, arrays


def _unpack_classifier(numbers: Header, arrays: Arrays, size: int) -> Classifier:
    count = len(arrays["coefficients"])
    svm = GaussianSVM(
        modelfile.array(arrays, "vectors", count, size),
        modelfile.array(arrays, "coefficients", count),
        number(numbers["bias"]),
        modelfile.array(arrays, "scales", size, least=0),
    )
    return Classifier(svm, number(numbers["fusion"], 0))


def _prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
