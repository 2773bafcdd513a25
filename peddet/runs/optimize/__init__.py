"""`peddet optimize`: plan the run that a request stands for, and do it on labelled frames or on a table."""

from typing import Any

from peddet.runs.finished import Finished, Say
from peddet.runs.optimize.frames import on_frames
from peddet.runs.optimize.planning import Request, recipe_for, table_files_of
from peddet.runs.optimize.table import on_table
from peddet.training.recipe import TABLE


def optimize(request: Request, *, jobs: int, say: Say, scheduler: str | None = None) -> Finished | None:
    """None if the run was already finished."""
    recipe = recipe_for(request)
    shared: dict[str, Any] = {"jobs": jobs, "say": say, "scheduler": scheduler, "resume": request.resume}
    if recipe.pipeline == TABLE:
        files = table_files_of(request.data) if request.data else None
        return on_table(files, request.roles, request.folder, recipe, **shared)
    return on_frames(request.data, request.folder, recipe, person=request.person, **shared)
