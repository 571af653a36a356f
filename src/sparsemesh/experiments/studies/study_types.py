"""The registry of study types. A study file selects one with the key `kind`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sparsemesh.experiments.studies import amp, eeg, simulated
from sparsemesh.experiments.studies.arms import validate_arms
from sparsemesh.experiments.studies.scores import ESTIMATE_SCORE_AXES, RUN_SCORE_AXES, Axis, Record
from sparsemesh.experiments.task import Arms, OptionValues, Task


class StudyType(NamedTuple):
    measure_task: Callable[[Task], list[Record]]
    validate_case: Callable[[OptionValues, Arms], None]
    score_axes: dict[str, Axis]  # by score name; the first two are the default `scores`
    x_axis: Axis | None = None  # of `Record.x`, if one repetition yields a curve
    accepts_arms: bool = True
    load_windows: Callable[[OptionValues, Sequence[int]], eeg.Windows] | None = None


STUDY_TYPES = {
    "recovery": StudyType(simulated.measure_recovery, validate_arms, RUN_SCORE_AXES),
    "convergence": StudyType(
        simulated.measure_scores_by_round,
        validate_arms,
        ESTIMATE_SCORE_AXES,
        Axis("round", log_scale=True),
    ),
    "eeg": StudyType(
        eeg.measure_eeg_recovery,
        eeg.validate_eeg_case,
        RUN_SCORE_AXES,
        load_windows=eeg.load_windows,
    ),
    "eigenvalues": StudyType(
        simulated.measure_eigenvalues,
        lambda options, _: validate_arms(options, {"default": {}}),
        {"smallest": Axis("smallest eigenvalue"), "largest": Axis("largest eigenvalue")},
        accepts_arms=False,
    ),
    "amp-iterations": StudyType(
        amp.measure_iterations,
        amp.validate_gaussian_case,
        {"iterations": Axis("iterations")},
        Axis("mean squared distance", log_scale=True),
        accepts_arms=False,
    ),
    "state-evolution": StudyType(
        amp.measure_state_evolution,
        amp.validate_gaussian_case,
        {"mse": Axis("mean squared error")},
        Axis("iteration"),
        accepts_arms=False,
    ),
}
