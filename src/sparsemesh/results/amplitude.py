"""`--threshold-column`: the job fits the threshold as its last feature, which sets the scale."""

import numpy as np

from sparsemesh.errors import RunWarning
from sparsemesh.objectives.probability import DEFAULT_LOGIT_SLOPE
from sparsemesh.results.result import Result


def rescale_to_thresholds(result: Result) -> None:
    """Divide the model so that the threshold's coefficient is −1, and remove that feature."""
    weight = -float(result.consensus[-1])
    if not weight > 0:
        message = (
            "The signs do not fall as the threshold rises, so the amplitude is unknown and only "
            "the direction is right. Thresholds must vary; give --no-intercept if they do not."
        )
        if result.coef.any():  # an empty model has its own warning
            result.warnings.append(RunWarning("unknown_amplitude", [], message)._asdict())
        result.details["threshold_coefficient"], weight = -weight, 1.0
    result.coef, result.intercept = result.coef[:, :-1] / weight, result.intercept / weight
    if result.trace is not None:
        result.trace = np.ascontiguousarray(result.trace[..., :-1]) / weight
    if result.feature_scales is not None:
        result.feature_scales = result.feature_scales[:-1]
    if link := result.details.get("link"):
        link["gain"] *= weight
    else:
        result.details["logit_slope"] = weight * result.details.get(
            "logit_slope", DEFAULT_LOGIT_SLOPE
        )
