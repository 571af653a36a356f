"""Separates the options of a study type from the options of `sparsemesh run`."""

from dataclasses import fields
from typing import TypeVar

from sparsemesh.config.option import Options
from sparsemesh.experiments.task import OptionValues

Group = TypeVar("Group", bound=Options)


def split_options(group_class: type[Group], options: OptionValues) -> tuple[Group, OptionValues]:
    """The validated options that `group_class` declares, and the remaining options."""
    names = {field.name for field in fields(group_class)}
    group = group_class(**{name: value for name, value in options.items() if name in names})
    return group, {name: value for name, value in options.items() if name not in names}
