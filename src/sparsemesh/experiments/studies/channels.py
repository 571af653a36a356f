"""Selects the channels of a recording that become the nodes of a network."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sparsemesh.data.names import format_names, normalize_name
from sparsemesh.errors import InputError
from sparsemesh.experiments.studies.recording import Channel, Subject


class ChannelSelection(NamedTuple):
    networks: list[list[Channel]]  # each has a channel for each node, all at one sampling rate
    warnings: list[str]  # they name every channel that was excluded without being requested


def select_across_subjects(subjects: Sequence[Subject], channel_name: str) -> ChannelSelection:
    """One network, with a node for each subject."""
    channels = []
    for subject in subjects:
        channel, *duplicates = _find_channels(subject, channel_name)
        if duplicates:
            raise InputError(
                f"{subject.path}: {1 + len(duplicates)} channels are named {channel_name!r}"
            )
        channels.append(channel)
    paths_by_rate = {
        channel.sampling_rate: subject.path
        for subject, channel in zip(subjects, channels, strict=True)
        if channel.sampling_rate
    }
    if len(paths_by_rate) > 1:
        rates = ", ".join(f"{rate:g} Hz in {path}" for rate, path in paths_by_rate.items())
        raise InputError(
            f"channel {channel_name!r} must have one sampling rate in all subjects, but has {rates}"
        )
    return ChannelSelection([channels], [])


def select_within_subjects(
    subjects: Sequence[Subject], skipped_names: Sequence[str]
) -> ChannelSelection:
    """A network for each subject, with a node for each channel that is not in `skipped_names`.

    If those differ in sampling rate, the rate with the most samples over all its channels is used.
    """
    networks, files_by_warning = [], defaultdict(list)
    for subject in subjects:
        skipped = {
            channel.name for name in skipped_names for channel in _find_channels(subject, name)
        }
        candidates = [channel for channel in subject.channels if channel.name not in skipped]
        if not candidates:
            raise InputError(f"{subject.path}: skip_channels leaves no channel")
        sample_counts: dict[float | None, int] = defaultdict(int)
        for channel in candidates:
            sample_counts[channel.sampling_rate] += channel.trials.size
        rate = max(sample_counts, key=sample_counts.__getitem__)
        networks.append([channel for channel in candidates if channel.sampling_rate == rate])
        if excluded := [channel for channel in candidates if channel.sampling_rate != rate]:
            names = ", ".join(
                f"{channel.name!r} ({channel.sampling_rate:g} Hz)" for channel in excluded
            )
            warning = (
                f"only the channels sampled at {rate:g} Hz are nodes, which excludes {names}; "
                "choose the channels with skip_channels"
            )
            files_by_warning[warning].append(subject.path.name)
    warnings = [f"{format_names(files)}: {warning}" for warning, files in files_by_warning.items()]
    return ChannelSelection(networks, warnings)


def _find_channels(subject: Subject, name: str) -> list[Channel]:
    if matches := [
        channel
        for channel in subject.channels
        if normalize_name(channel.name) == normalize_name(name)
    ]:
        return matches
    names = format_names(channel.name for channel in subject.channels)
    raise InputError(f"{subject.path}: has no channel {name!r}; it has {names}")
