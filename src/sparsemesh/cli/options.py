"""Command-line options made from the settings' declarations, with help grouped by topic."""

from collections.abc import Callable, Collection
from dataclasses import Field, fields
from typing import Any

import click
from click.shell_completion import CompletionItem

from sparsemesh.config import Settings
from sparsemesh.config.graph import FAMILY_OPTIONS
from sparsemesh.config.model import LOSSES
from sparsemesh.config.option import Options, OptionSpec, format_flag, get_field_types
from sparsemesh.config.penalty import PENALTIES
from sparsemesh.config.solver import SOLVERS

ALL_GROUPS: tuple[type[Options], ...] = Settings.__bases__
_PATH_METAVARS = ("PATH", "FILE", "DIR")
_NAMES_OR_FILE = {
    "method": tuple(SOLVERS),
    "topology": tuple(FAMILY_OPTIONS),
    "objective": tuple(LOSSES),
    "penalty": PENALTIES,
}


class SettingOption(click.Option):
    """The value is a string, or None if omitted. `Settings` converts it and applies defaults."""

    topic = ""


class TopicCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        topics: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                topics.setdefault(getattr(param, "topic", "Options"), []).append(record)
        for topic, records in topics.items():
            with formatter.section(topic):
                formatter.write_dl(records)


def add_setting_options(
    *groups: type[Options], without: Collection[str] = ()
) -> Callable[[click.Command], click.Command]:
    """A decorator that adds --config and the fields of `groups`, except those in `without`."""

    def add_options(command: click.Command) -> click.Command:
        for group in groups:
            command.params += [
                _build_option(option_field, group)
                for option_field in fields(group)
                if option_field.name not in without
            ]
            if any(option_field.name == "crash" for option_field in fields(group)):
                command.params.append(
                    _build_file_option("scenario", "Faults from a TOML file.", group)
                )
        command.params.append(_build_file_option("config", "Options from a TOML file.", None))
        return command

    return add_options


def filter_given_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != ()}


def _build_option(option_field: Field[Any], group: type[Options]) -> SettingOption:
    spec: OptionSpec = option_field.metadata["spec"]
    types, default = get_field_types(option_field), option_field.default
    name = format_flag(option_field.name)
    if bool in types:
        default_note = "  [default: on]" if default else ""
        flag_pair = f"{name}/--no-{name[2:]}"
        option = SettingOption([flag_pair], default=None, help=spec.help + default_note)
    else:
        names = tuple(spec.choices) or _NAMES_OR_FILE.get(option_field.name)
        choices = [*spec.choices, *(["NUMBER"] if float in types else [])]
        is_path = any(word in (spec.metavar or "") for word in _PATH_METAVARS)
        option = SettingOption(
            [name],
            multiple=tuple in types,
            metavar=spec.metavar or "|".join(choices) or ("N" if int in types else "TEXT"),
            help=spec.help + ("" if default in (None, ()) else f"  [default: {default}]"),
            type=click.Path() if is_path else None,
            shell_complete=_build_completer(names, allow_files=not spec.choices) if names else None,
        )
    option.topic = group.__doc__ or ""
    return option


def _build_file_option(name: str, help: str, group: type[Options] | None) -> SettingOption:
    option = SettingOption([format_flag(name)], metavar="FILE", help=help, type=click.Path())
    option.topic = (group and group.__doc__) or "Options"
    return option


def _build_completer(
    names: tuple[str, ...], allow_files: bool
) -> Callable[..., list[CompletionItem]]:
    def list_completions(
        ctx: click.Context, param: click.Parameter, prefix: str
    ) -> list[CompletionItem]:
        matches = [CompletionItem(name) for name in names if name.startswith(prefix)]
        return matches or ([CompletionItem(prefix, type="file")] if allow_files else [])

    return list_completions
