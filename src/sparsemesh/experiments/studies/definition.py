"""Loads a study from its TOML file, and validates it before anything runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sparsemesh.config import read_toml
from sparsemesh.errors import InputError
from sparsemesh.experiments.runner import Case, Experiment
from sparsemesh.experiments.studies.arms import LAM_FROM, STANDARD_ARMS
from sparsemesh.experiments.studies.catalog import find_study
from sparsemesh.experiments.studies.scores import Record
from sparsemesh.experiments.studies.study_types import STUDY_TYPES
from sparsemesh.experiments.sweep import Sweep, expand_sweep
from sparsemesh.experiments.task import Arms, OptionValues

_KEY_TYPES = {
    "title": str,
    "description": str,
    "kind": str,
    "repetitions": int,
    "seed": int,
    "scores": list,
    "standard_arms": list,
    "options": dict,
    "vary": dict,
    "cases": dict,
    "arms": dict,
}
_TYPE_NAMES = {str: "a string", int: "an integer", list: "a list", dict: "a table"}
_MAX_REPETITIONS = 100_000


@dataclass(frozen=True)
class Study:
    title: str
    description: str
    type_name: str  # a key of STUDY_TYPES
    scores: list[str]
    experiment: Experiment[list[Record]]
    warnings: list[str]  # about input that the study does not use

    @property
    def seeds(self) -> range:
        return self.experiment.cases[0].seeds


def load_study(
    name: str,
    *,
    options: OptionValues | None = None,
    vary: Mapping[str, list[Any]] | None = None,
    arms: Sequence[str] = (),
    repetitions: int | None = None,
    seed: int | None = None,
) -> Study:
    """`name` is a built-in study or a file. `arms` selects arms; the rest override the file."""
    path = find_study(name)
    document = {"title": path.stem} | _normalize_keys(read_toml(path))
    overrides = {"vary": vary, "repetitions": repetitions, "seed": seed}
    document |= {key: value for key, value in overrides.items() if value is not None}
    if vary:
        document["cases"] = {}
    try:
        return _parse_study(document, _normalize_keys(options or {}), arms)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _parse_study(
    document: dict[str, Any], overrides: OptionValues, selected_arms: Sequence[str]
) -> Study:
    _require_known(document, _KEY_TYPES, "key")
    for key, value in document.items():
        if type(value) is not _KEY_TYPES[key]:
            raise InputError(f"{key} must be {_TYPE_NAMES[_KEY_TYPES[key]]}, not {value!r}")
    type_name = document.get("kind", "recovery")
    _require_known([type_name], STUDY_TYPES, "kind")
    study_type = STUDY_TYPES[type_name]
    scores = document.get("scores") or list(study_type.score_axes)[:2]
    _require_known(scores, study_type.score_axes, "score")
    has_arms = selected_arms or "arms" in document or "standard_arms" in document
    if has_arms and not study_type.accepts_arms:
        raise InputError(f"the arms of kind {type_name} are fixed")
    arms = _parse_arms(document, selected_arms) if study_type.accepts_arms else {}
    swept_option, options_by_label = _parse_cases(document, overrides)
    if any("seed" in options for options in options_by_label.values()):
        raise InputError("each repetition has its own seed; set the first with --seed")
    seeds, cases, warnings = _parse_seeds(document), [], list[str]()
    for label, options in options_by_label.items():
        windows = study_type.load_windows(options, seeds) if study_type.load_windows else None
        cases.append(Case(label, options, seeds, windows.signals if windows else None))
        warnings += windows.warnings if windows else []
    return Study(
        title=document["title"],
        description=" ".join(document.get("description", "").split()),
        type_name=type_name,
        scores=scores,
        experiment=Experiment(
            swept_option, cases, arms, study_type.validate_case, study_type.measure_task
        ),
        warnings=list(dict.fromkeys(warnings)),
    )


def _parse_seeds(document: dict[str, Any]) -> range:
    first_seed, count = document.get("seed", 0), document.get("repetitions", 200)
    if not 1 <= count <= _MAX_REPETITIONS:
        raise InputError(f"repetitions must be from 1 to {_MAX_REPETITIONS:,}, not {count}")
    if not 0 <= first_seed < 2**52:
        raise InputError(f"seed must be from 0 to 2^52, not {first_seed}")
    return range(first_seed, first_seed + count)


def _parse_arms(document: dict[str, Any], selected_arms: Sequence[str]) -> Arms:
    """The selected arms, or all, and the arms that their `lam_from` refers to."""
    declared_arms = _parse_option_tables(document, "arms")
    standard_names = document.get("standard_arms", [] if declared_arms else list(STANDARD_ARMS))
    _require_known(standard_names, STANDARD_ARMS, "standard arm")
    arms = {name: STANDARD_ARMS[name] for name in standard_names}
    arms |= {name: arms.get(name, {}) | options for name, options in declared_arms.items()}
    if not arms:
        raise InputError("there are no arms")
    _require_known(selected_arms, arms, "arm")
    required_names = list(selected_arms or arms)
    for name in reversed(arms):
        if name in required_names and LAM_FROM in arms[name]:
            required_names.append(arms[name][LAM_FROM])
    return {name: options for name, options in arms.items() if name in required_names}


def _parse_cases(
    document: dict[str, Any], overrides: OptionValues
) -> tuple[str | None, dict[Any, OptionValues]]:
    """The heading of the cases' labels, and each case's options by label."""
    common_options = _normalize_keys(document.get("options", {})) | overrides
    vary = _normalize_keys(document.get("vary", {}))
    named_cases = _parse_option_tables(document, "cases")
    if len(vary) + bool(named_cases) > 1:
        raise InputError("vary one option, or else list cases that set several")
    if named_cases:
        return "case", {
            label: common_options | options | overrides for label, options in named_cases.items()
        }
    if not vary:
        return None, expand_sweep(common_options, None)
    ((option, values),) = vary.items()
    if option in overrides:
        raise InputError(f"the study varies {option}; change its values with --vary {option}=...")
    if not isinstance(values, list) or not values:
        raise InputError(f"vary.{option} must be a list of values, not {values!r}")
    return option, expand_sweep(common_options, Sweep(option, values))


def _parse_option_tables(document: dict[str, Any], key: str) -> dict[str, OptionValues]:
    for name, table in document.get(key, {}).items():
        if not isinstance(table, dict):
            raise InputError(f"{key}.{name} must be a table of options, not {table!r}")
    return {name: _normalize_keys(table) for name, table in document.get(key, {}).items()}


def _normalize_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    return {name.replace("-", "_"): value for name, value in table.items()}


def _require_known(names: Collection[Any], known_names: Collection[str], category: str) -> None:
    for name in names:
        if name not in list(known_names):  # `name` may be unhashable
            raise InputError(f"there is no {category} {name!r}, only {', '.join(known_names)}")
