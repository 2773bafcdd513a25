"""`peddet tune`: a finished model's settings, searched for miss rate against time a frame."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from peddet.compute.threads import limited
from peddet.detection.classifier import Calibration
from peddet.detection.model import Model
from peddet.detection.storage import load_model, save_model
from peddet.errors import PeddetError, UsageError, say
from peddet.evaluation.curve import Protocol
from peddet.evaluation.labelled import LabelledFrame, short_digests
from peddet.files import modelfile
from peddet.report import tune_page
from peddet.runs.planning import Finished
from peddet.search import measurements, nsga2
from peddet.search.front import CLOSE_ENOUGH
from peddet.search.nsga2 import Budget, Objectives, Search
from peddet.search.run_folder import Checkpoints, RunFolder
from peddet.search.space import Values
from peddet.training import splits, tuning
from peddet.training.comparison import Scored, cautions
from peddet.training.mining import spread
from peddet.training.tuning import Bench

COMMAND = "tune"
GOALS = ("ms", "log_average_miss_rate")
LOSSES = ("people_lost", "height_lost")  # against the starting model, which only a budget may bring about
MAX_FRAMES = 400  # that every setting is scored on
TIMED_IN_SEARCH, TIMED_AT_END = 24, 120  # frames
FRAMES_TO_COMPRESS_ON = 100
NOTABLE_LOSS = 5  # points more of the people missed at the default threshold
ENOUGH_NEW_PEOPLE = 100  # in frames that the model was not trained on, to leave the others out


@dataclass(frozen=True)
class TuneRecipe:
    command: str = COMMAND
    model: str = "accurate"
    max_ms: float | None = None
    population: int = 16
    generations: int = 5
    seed: int = 0


def recipe_for(folder: RunFolder, given: Mapping[str, Any], resume: bool) -> TuneRecipe:
    """What is not given comes from a resumed run, and else from the defaults."""
    if resume and folder.started:
        return replace(folder.read_settings(TuneRecipe), **given)
    return TuneRecipe(**given)


def tune(
    data: Path | None,
    folder: RunFolder,
    recipe: TuneRecipe,
    *,
    jobs: int,
    resume: bool = False,
    person: Collection[str] = (),
) -> Finished | None:
    """With no data, a resumed run uses its own splits. None if already finished."""
    with folder.in_use(), limited():
        folder.open_for(recipe, resume)
        if data is None and not folder.started:
            raise UsageError("tune", "needs labelled frames", "name them, or a run to --resume")
        start = load_model(folder.start_model if folder.start_model.exists() else recipe.model)
        labels = splits.checked_splits(data or folder.splits, person if data else ())
        digests = splits.admit(labels, folder, recipe, jobs)
        if folder.finished:
            return None
        save_model(folder.start_model, start)
        labels = splits.record(labels, folder)

        bench = Bench.of(start, _frames_to_tune_on(labels, digests, start), jobs)
        start_ms = _start_ms(folder, bench)
        say(f"{recipe.model} takes {start_ms:.2f} ms a frame on one core of this machine.")
        evaluated = _with_front_timed_again(_search(folder, recipe, bench, start_ms), folder, bench, start_ms)
        front = _judged_front(evaluated, folder, bench)
        folder.save_results(evaluated, front)
        return _conclude(folder, recipe, labels, bench, start_ms, evaluated, front)


def select(folder: RunFolder, output: Path, *, max_ms: float | None, member_id: int | None) -> Model:
    """Write a member of the front. With neither an id nor a budget, the run's own budget holds."""
    recipe = folder.read_settings(TuneRecipe)
    folder.protect_from(output)
    with folder.advising():
        front, _ = folder.load_front()
        if member_id is None:
            max_ms = recipe.max_ms if max_ms is None else max_ms
            model = _build(folder, recipe, _choose(front, max_ms, folder), _rule(max_ms))
        else:
            members = front[front["id"] == member_id]
            if not len(members):
                raise PeddetError(folder.path, f"the front has no member {member_id}", "take an id from front.csv")
            model = _build(folder, recipe, _choose(members, max_ms, folder), "It was named by its id.")
    save_model(output, model)
    return model


def _frames_to_tune_on(
    labels: splits.Splits, digests: Mapping[str, Sequence[bytes]], start: Model
) -> list[LabelledFrame]:
    """All but `extern`, and if enough remain, all but those that the model was trained on."""
    names = ("train", "val", "test")
    frames = [frame for name in names for frame in labels[name].frames]
    known = np.isin(short_digests(d for name in names for d in digests[name]), start.pipeline.provenance.seen)
    new = [frame for frame, is_known in zip(frames, known, strict=True) if not is_known]
    if known.any() and sum(len(Protocol().truth(frame)[0]) for frame in new) >= ENOUGH_NEW_PEOPLE:
        say(f"The {known.sum():,} frames that the model was trained on are left out.")
        frames = new
    elif known.any():
        say(f"The model was trained on {known.sum():,} of these frames, so miss rates and thresholds will be too low.")
    frames = spread(frames, MAX_FRAMES)
    if not any(len(Protocol().truth(frame)[0]) for frame in frames):
        cause = f"so few frames have people that a sample of {MAX_FRAMES} has none"
        raise PeddetError(labels["train"].path, cause, "leave out some of the empty frames")
    say(f"Each setting is scored on {len(frames):,} frames. extern is kept for the report.")
    return frames


def _start_ms(folder: RunFolder, bench: Bench) -> float:
    """Measured once, so that all the times of a run are on one scale even if it is resumed."""
    path = folder.state / "time.npz"
    if not path.exists():
        modelfile.save(path, "time", {"ms": bench.start_ms(TIMED_AT_END)}, {})
    return float(modelfile.load(path, "time")[0]["ms"])


def _compressed_file(folder: RunFolder, vectors: int) -> Path:
    return folder.state / f"vectors-{vectors}.npz"


def _search(folder: RunFolder, recipe: TuneRecipe, bench: Bench, start_ms: float) -> np.ndarray:
    """Run or resume the search. Returns every evaluation."""
    features = bench.features(FRAMES_TO_COMPRESS_ON)
    for vectors in tuning.vector_counts(bench.start):
        if not _compressed_file(folder, vectors).exists():
            save_model(_compressed_file(folder, vectors), tuning.compressed(bench.start, vectors, features))

    def measure(values: Values) -> measurements.Measured:
        model = _with_settings(folder, values)
        return {"ms": start_ms * bench.relative_time(model, TIMED_IN_SEARCH), **bench.accuracy(model)}

    search = Search(
        tuning.search_space(bench.start, recipe.seed),
        Objectives(GOALS, GOALS),
        Budget(recipe.population, recipe.generations),
        recipe.seed,
        lambda population: [measure(values) for values in population],
        Checkpoints(folder.state),
    )
    try:
        nsga2.advance(search)
    finally:  # whatever stopped it, the front so far stays usable
        if len(search.table):
            folder.save_results(search.table, np.sort(search.front, order="ms"))
    return search.table


def _with_front_timed_again(evaluated: np.ndarray, folder: RunFolder, bench: Bench, start_ms: float) -> np.ndarray:
    """The search's timings are short, and its front favours those that were lucky.

    A longer timing may let another setting into the front, which is then timed again too.
    """
    evaluated = evaluated.copy()
    evaluated["ms"][0] = start_ms  # the first setting is the starting model's own
    timed = evaluated["id"] == evaluated["id"][0]
    while (waiting := np.isin(evaluated["id"], measurements.non_dominated(evaluated, GOALS)["id"]) & ~timed).any():
        for place in np.flatnonzero(waiting):
            model = _with_settings(folder, _values_of(evaluated[place]))
            evaluated["ms"][place] = start_ms * bench.relative_time(model, TIMED_AT_END)
        timed |= waiting
    return evaluated


def _judged_front(evaluated: np.ndarray, folder: RunFolder, bench: Bench) -> np.ndarray:
    """Fastest first, with what each member gives at its threshold. The starting settings join if all lose people."""

    def judged(members: np.ndarray) -> np.ndarray:
        models = (_calibrated(folder, _values_of(member)) for member in members)
        return measurements.with_columns(members, [bench.at_threshold(model) for model in models])

    front = judged(measurements.non_dominated(evaluated, GOALS))
    if measurements.points(front, LOSSES).any(axis=1).all() and evaluated["id"][0] not in front["id"]:
        front = np.concatenate([front, judged(evaluated[:1])])
    return np.sort(front, order="ms")


def _conclude(
    folder: RunFolder,
    recipe: TuneRecipe,
    labels: splits.Splits,
    bench: Bench,
    start_ms: float,
    evaluated: np.ndarray,
    front: np.ndarray,
) -> Finished:
    searched = tune_page.Searched(recipe.model, bench.start, start_ms, len(bench.frames), evaluated, front)
    try:
        member = _choose(front, recipe.max_ms, folder)
    except PeddetError:
        tune_page.write_report(folder, searched, recipe.max_ms, None)
        raise
    model = _build(folder, recipe, member, _rule(recipe.max_ms))
    before, after = (Scored.of(one, labels["extern"].frames, bench.jobs, "comparing") for one in (bench.start, model))
    tuned = tune_page.Tuned(model, before, after, _cautions(before, after, recipe.model))
    tune_page.write_report(folder, searched, recipe.max_ms, tuned)
    save_model(folder.model, model)
    return Finished(len(front), model, tuned.cautions)


def _cautions(before: Scored, after: Scored, start: str) -> list[str]:
    said = cautions({"extern": after})
    old, new = before.at(), after.at()
    if new["miss_rate"] >= old["miss_rate"] + NOTABLE_LOSS:
        said.append(
            f"At their default thresholds, the tuned model misses {new['miss_rate']:.1f}% of extern's people, and "
            f"{start} {old['miss_rate']:.1f}%, with {new['fppi']:.3f} and {old['fppi']:.3f} false alarms a frame. "
            "A lower --confidence finds more people, and gives more false alarms."
        )
    return said


def _choose(members: np.ndarray, max_ms: float | None, folder: RunFolder) -> np.void:
    if max_ms is not None:
        fastest = members[members["ms"].argmin()]
        if fastest["ms"] > max_ms:
            cause = f"no member takes {max_ms:g} ms or less, and the nearest takes {fastest['ms']:.2f}"
            remedy = f"take it with `peddet select` and --id {fastest['id']}, or tune a faster model"
            raise PeddetError(folder.path, cause, remedy)
        members = members[members["ms"] <= max_ms]
    for loss in LOSSES:
        if loss in measurements.names_of(members.dtype) and not members[loss].all():
            members = members[members[loss] == 0]
    miss_rate = members["log_average_miss_rate"]
    return np.sort(members[miss_rate <= miss_rate.min() + CLOSE_ENOUGH], order="ms")[0]


def _rule(max_ms: float | None) -> str:
    members = "all members" if max_ms is None else f"the members that take at most {max_ms:g} ms"
    return (
        f"Of {members}, it is the fastest within {CLOSE_ENOUGH:g} points of the lowest miss rate. "
        "Those that find as many people as the starting model, and as small ones, come first."
    )


def _with_settings(folder: RunFolder, values: Mapping[str, float]) -> Model:
    return tuning.with_values(load_model(_compressed_file(folder, int(values["vectors"]))), values)


def _calibrated(folder: RunFolder, row: Mapping[str, float]) -> Model:
    calibration = Calibration(row["calibration_slope"], row["calibration_intercept"])
    return replace(_with_settings(folder, row), calibration=calibration, threshold=row["threshold"])


def _build(folder: RunFolder, recipe: TuneRecipe, member: np.void, rule: str) -> Model:
    row = _values_of(member)
    model = _calibrated(folder, row)
    card = {
        "tuned_from": Path(recipe.model).name,
        **{key: model.card[key] for key in ("adapted_from", "trained_on") if key in model.card},
        "tuning": {
            "member": row["id"],
            "ms": round(row["ms"], 2),
            "log_average_miss_rate": round(row["log_average_miss_rate"], 2),
            "synthetic": folder.read_manifest()["synthetic"],
        },
        "settings": {name: round(row[name], 3) for name in tuning.own_values(model)},
        "chosen_by": rule,
    }
    return replace(model, card=card)


def _values_of(member: np.void) -> dict[str, Any]:
    return dict(zip(measurements.names_of(member.dtype), member.tolist(), strict=True))
