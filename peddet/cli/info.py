"""`peddet info`"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer


def info(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A model's name or file.")] = None,
) -> None:
    """Describe a model, or all the shipped ones."""
    from peddet.detection import storage

    print("\n\n".join(map(_describe, [model] if model else storage.SHIPPED)))


def _describe(name: str) -> str:
    from peddet import modelfile
    from peddet.detection import storage
    from peddet.detection.pipeline import SMALL_FRAME_ROWS
    from peddet.tables.model import KIND, TableModel

    if modelfile.load(storage.locate(name), None)[0]["kind"] == KIND:
        table = TableModel.load(storage.locate(name))
        about = {"label": table.label, "negative": table.classes[0], "positive": table.classes[1]}
        sizes = {"features": table.used_names, "vectors": len(table.decision.svm.vectors)}
        return "\n".join([name, *_lines({**about, **sizes, **table.card}, "  ")])
    model = storage.load_model(name)
    facts = {
        "file": storage.locate(name),
        "pipeline": model.pipeline.name,
        "looks_for": f"people from {model.pipeline.min_height:g} px",
        "in_small_frames": f"from {model.pipeline.min_height_in(SMALL_FRAME_ROWS - 1):.0f} px",
        "candidates_a_frame": model.pipeline.max_candidates,
        "vectors": len(model.classifier.svm.vectors),
        "default_confidence": f"{model.threshold:.3f}",
        "terms": model.pipeline.provenance.terms_in_words,
        **model.card,
    }
    return "\n".join([name, *_lines(facts, "  ")])


def _lines(facts: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in facts.items():
        label = f"{indent}{key.replace('_', ' ')}:"
        if isinstance(value, Mapping):
            yield label
            yield from _lines(value, indent + "  ")
        else:
            yield f"{label} {', '.join(map(str, value)) if isinstance(value, list) else value}"
