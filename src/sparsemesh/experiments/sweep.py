"""Parses sweeps over options, and expands them into the options of each case."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sparsemesh.errors import InputError
from sparsemesh.experiments.task import OptionValues


class Sweep(NamedTuple):
    option: str
    values: Sequence[Any]


def parse_assignment(flag: str, text: str, syntax: str = "OPTION=VALUE") -> tuple[str, str]:
    """Split `text` at its first `=`. `flag` and `syntax` appear in the error message."""
    name, _, value = (part.strip() for part in text.lstrip("-").partition("="))
    if not (name and value):
        raise InputError(f"{flag} must be {syntax}, not {text!r}")
    return name, value


def parse_sweep(flag: str, text: str) -> Sweep:
    """Parse `OPTION=V1,V2`. The values remain strings."""
    option, values = parse_assignment(flag, text, "OPTION=VALUE,VALUE,...")
    return Sweep(option, [value.strip() for value in values.split(",")])


def expand_sweep(options: OptionValues, sweep: Sweep | None) -> dict[Any, OptionValues]:
    """The options of each case, by label; without a sweep, one case labeled None.

    Duplicate values are merged. If all values are numbers, they are the labels, in ascending
    order. Otherwise the labels are their strings, in the given order.
    """
    if sweep is None:
        return {None: options}
    if all(type(value) in (int, float) for value in sweep.values):
        return {value: options | {sweep.option: value} for value in sorted(sweep.values)}
    return {str(value): options | {sweep.option: value} for value in sweep.values}


def expand_sweeps(options: OptionValues, sweeps: Sequence[Sweep]) -> dict[tuple, OptionValues]:
    """The options of every combination, by a label that has a value for each of `sweeps`."""
    if len({sweep.option.replace("-", "_") for sweep in sweeps}) < len(sweeps):
        raise InputError("--sweep names an option twice; list all its values in one")
    cases: dict[tuple, OptionValues] = {(): options}
    for sweep in sweeps:
        cases = {
            (*label, value): expanded
            for label, case in cases.items()
            for value, expanded in expand_sweep(case, sweep).items()
        }
    return cases
