"""Reads EEG recordings, with all their channels."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.failures import translate_read_errors
from sparsemesh.data.names import format_names
from sparsemesh.errors import InputError

_SUFFIXES = (".edf", ".mat", ".npz")


class Channel(NamedTuple):
    name: str
    trials: Floats  # (trials, samples)
    sampling_rate: float | None = None  # in Hz; only EDF files declare it


class Subject(NamedTuple):
    path: Path
    channels: list[Channel]


def read_subjects(paths: Sequence[str], array_pattern: str) -> list[Subject]:
    """`paths` are files or directories. `array_pattern` is a glob for a MAT or npz array's name."""
    files = [file for path in paths for file in _list_recording_files(Path(path))]
    return [subject for file in files for subject in _read_recording(file, array_pattern)]


def _list_recording_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES):
        return files
    raise InputError(f"{path}: contains no {', '.join(_SUFFIXES)} files")


def _read_recording(path: Path, array_pattern: str) -> list[Subject]:
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"{path}: expected a directory or a {', '.join(_SUFFIXES)} file")
    with translate_read_errors(path, "a recording"):
        subjects = [_read_edf(path)] if suffix == ".edf" else _read_array_file(path, array_pattern)
    for subject in subjects:
        for channel in subject.channels:
            if not np.isfinite(channel.trials).all():
                raise InputError(f"{path}: channel {channel.name!r} has missing or infinite values")
    return subjects


def _read_edf(path: Path) -> Subject:
    from edfio import read_edf

    channels = [
        Channel(signal.label, signal.data[None], signal.sampling_frequency)
        for signal in read_edf(path).signals
    ]
    if not channels:
        raise InputError(f"{path}: has annotations but no channels")
    return Subject(path, channels)


def _read_array_file(path: Path, array_pattern: str) -> list[Subject]:
    arrays = _load_arrays(path)
    candidates = [
        array
        for name, array in arrays.items()
        if fnmatchcase(name, array_pattern) and _is_signal_array(array)
    ]
    if not candidates:
        raise InputError(
            f"{path}: no array matching {array_pattern!r} is channels × samples; "
            f"it contains {format_names(arrays) or 'none'}"
        )
    signals = max(candidates, key=np.size)
    channel_count, sample_count = signals.shape[-2:]
    names = [str(name).strip() for name in np.ravel(arrays.get("channels", [])).astype(str)]
    names = names or [str(index + 1) for index in range(channel_count)]
    if len(names) != channel_count:
        raise InputError(
            f"{path}: has {len(names)} channel names for {channel_count} channels; "
            "the last two axes must be channels × samples"
        )
    subject_count = len(signals) if signals.ndim > 2 else 1
    return [
        Subject(path, [Channel(name, trials[:, index]) for index, name in enumerate(names)])
        for trials in signals.reshape(subject_count, -1, channel_count, sample_count)
    ]


def _load_arrays(path: Path) -> Mapping[str, Any]:
    with path.open("rb") as file:
        if path.suffix.lower() == ".npz":
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        from scipy.io import loadmat

        variables = loadmat(file, squeeze_me=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _is_signal_array(value: Any) -> bool:
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "fiu"
    return is_numeric and value.ndim >= 2 and value.size > 0
