"""The EEG experiments: nodes measure a window of a recording, and recover the mean over nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.config.option import Options, define_option
from sparsemesh.data.names import split_names
from sparsemesh.errors import InputError
from sparsemesh.experiments.studies.arms import run_arms, validate_arms
from sparsemesh.experiments.studies.channels import select_across_subjects, select_within_subjects
from sparsemesh.experiments.studies.options import split_options
from sparsemesh.experiments.studies.recording import Channel, read_subjects
from sparsemesh.experiments.studies.scores import Record, score_run
from sparsemesh.experiments.task import Arms, OptionValues, Task

_WINDOW_RNG_STREAM = 12
_MAX_DRAWS = 100


@dataclass(frozen=True, kw_only=True)
class EegOptions(Options):
    recording: tuple[str, ...] = define_option((), "Files, or directories of them.")
    array: str = define_option("*", "A pattern for the array's name; the largest match is read.")
    channel: int | str | None = define_option(
        None, "Nodes are the subjects, at this channel. Otherwise they are one subject's channels."
    )
    skip_channels: tuple[str, ...] = define_option((), "Channels to exclude from the nodes.")
    measured: str = define_option(
        "mean", "The signal that each node measures.", choices=("mean", "own")
    )


class Windows(NamedTuple):
    # For each seed, (nodes, features). Each row has mean 0, and the mean row has norm 1.
    signals: list[Floats]
    warnings: list[str]


def validate_eeg_case(options: OptionValues, arms: Arms) -> None:
    _, run_options = _split_eeg_options(options)
    if "nodes" in run_options:
        raise InputError("nodes cannot be set, because the recording determines the node count")
    validate_arms(run_options, arms)


def load_windows(options: OptionValues, seeds: Sequence[int]) -> Windows:
    """Read the recording, and draw a window of `features` samples for each seed."""
    eeg, run_options = _split_eeg_options(options)
    if not eeg.recording:
        raise InputError("specify an EEG recording with --recording FILE (EDF, MAT or npz)")
    window_length = Settings.from_options(run_options).features
    subjects = read_subjects(eeg.recording, eeg.array)
    if eeg.channel is None:
        networks, warnings = select_within_subjects(subjects, split_names(eeg.skip_channels))
        first_channels = [channels[0] for channels in networks]
    else:
        networks, warnings = select_across_subjects(subjects, str(eeg.channel))
        first_channels = networks[0]
    for subject, channel in zip(subjects, first_channels, strict=True):
        if (sample_count := channel.trials.shape[1]) < window_length:
            raise InputError(
                f"{subject.path}: channel {channel.name!r} has {sample_count} samples per trial, "
                f"but features is {window_length}; an array's last two axes must be "
                "channels × samples"
            )
    signals = [_draw_window(networks, window_length, seed, eeg.recording[0]) for seed in seeds]
    return Windows(signals, warnings)


def measure_eeg_recovery(task: Task) -> list[Record]:
    assert task.signals is not None
    eeg, run_options = _split_eeg_options(task.run_options)
    run_options["nodes"] = len(task.signals)
    node_signals = list(task.signals) if eeg.measured == "own" else None
    runs = run_arms(run_options, task.arms, task.signals.mean(axis=0), node_signals)
    return [Record(arm, None, score_run(result, truth)) for arm, result, truth in runs]


def _split_eeg_options(options: OptionValues) -> tuple[EegOptions, OptionValues]:
    eeg, run_options = split_options(EegOptions, options)
    # The generated signal is unused, but its default sparsity may exceed `features`.
    return eeg, {"sparsity": 1} | run_options


def _draw_window(networks: list[list[Channel]], length: int, seed: int, path: str) -> Floats:
    """Draw a network, trial and offset until the mean over nodes is not constant."""
    rng = np.random.default_rng([seed, _WINDOW_RNG_STREAM])
    for _ in range(_MAX_DRAWS):
        channels = networks[rng.integers(len(networks))]
        trial_count, sample_count = np.min([channel.trials.shape for channel in channels], axis=0)
        trial, start = rng.integers(trial_count), rng.integers(sample_count - length + 1)
        window = np.array(
            [channel.trials[trial, start : start + length] for channel in channels], dtype=float
        )
        amplitude = np.abs(window).max()
        window -= window.mean(axis=1, keepdims=True)
        if (norm := np.linalg.norm(window.mean(axis=0))) > 1e-5 * amplitude:
            return window / norm
    raise InputError(
        f"{path}: the mean over nodes is constant in {_MAX_DRAWS} random windows; if the channels "
        "are referenced to their average, exclude some with skip_channels"
    )
