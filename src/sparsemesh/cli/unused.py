"""Finds options that have no effect. This is no error, as stored settings include every option."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields
from itertools import chain

from sparsemesh.config import Settings
from sparsemesh.config.graph import FAMILY_OPTIONS
from sparsemesh.config.option import format_flag
from sparsemesh.config.problem import ProblemOptions
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.config.solver import SOLVERS


def format_unused_options(given_names: Collection[str], settings: Settings) -> str | None:
    clauses = [
        f"{', '.join(map(format_flag, names))} {condition}"
        for condition, unused in _iter_unused_options(settings)
        if (names := [name for name in given_names if name in unused])
    ]
    return f"ignoring {'; '.join(clauses)}" if clauses else None


def _iter_unused_options(settings: Settings) -> Iterator[tuple[str, set[str]]]:
    if settings.data:
        yield "with --data", {field.name for field in fields(ProblemOptions)} - {"nodes", "seed"}
    else:
        yield "without --data", {field.name for field in fields(ReadingOptions)}
    solver_options = {name: spec.options for name, spec in SOLVERS.items()}
    if (used := solver_options.get(settings.method)) is not None:
        yield f"with --method {settings.method}", _subtract_options(solver_options, used)
    used = FAMILY_OPTIONS.get(settings.topology, ("radius",))
    yield f"with --topology {settings.topology}", _subtract_options(FAMILY_OPTIONS, used)
    if settings.penalty != "slope":
        yield "without --penalty slope", {"slope_q"}
    if settings.penalty != "elastic-net":
        yield "without --penalty elastic-net", {"l1_ratio"}
    if settings.objective != "huber":
        yield "without --objective huber", {"huber_delta"}
    if settings.basis != "wavelet":
        yield "without --basis wavelet", {"wavelet"}
    if not settings.loss:
        yield "without --loss", {"burst"}


def _subtract_options(table: dict[str, tuple[str, ...]], used: Iterable[str]) -> set[str]:
    return set(chain.from_iterable(table.values())).difference(used)
