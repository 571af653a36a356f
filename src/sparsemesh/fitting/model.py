"""Builds the loss and the penalty that the settings name."""

from pkgutil import resolve_name

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.config.limits import MAX_DENSE_FEATURES
from sparsemesh.config.model import LOSSES
from sparsemesh.config.option import format_flag
from sparsemesh.config.penalty import PENALTIES
from sparsemesh.errors import InputError
from sparsemesh.fitting.user_files import load_user_class
from sparsemesh.objectives.loss import Loss
from sparsemesh.objectives.penalties import L1, Penalty


def load_loss(settings: Settings) -> Loss:
    if settings.objective not in LOSSES:
        return load_user_class("--objective", settings.objective, Loss, LOSSES)()
    target, *option_names = LOSSES[settings.objective]
    return resolve_name(f"sparsemesh.{target}")(*(getattr(settings, x) for x in option_names))


def make_penalty(settings: Settings, feature_count: int) -> Penalty:
    name = settings.penalty or "l1"
    if name not in PENALTIES:
        return load_user_class("--penalty", name, Penalty, PENALTIES)()
    if name == "slope":
        from sparsemesh.objectives.slope_penalty import SortedL1

        return SortedL1.from_options(settings, feature_count)
    if name == "group-lasso":
        from sparsemesh.objectives.group_lasso import GroupLasso

        if settings.group_size:
            return GroupLasso(np.arange(feature_count) // settings.group_size)
        return GroupLasso(_parse_feature_values(settings, "feature_groups", feature_count))
    if name == "l1" and not settings.penalty_weights:
        return L1()
    from sparsemesh.objectives.elastic_net import ElasticNet

    weights = np.ones(feature_count)
    if settings.penalty_weights:
        weights = _parse_feature_values(settings, "penalty_weights", feature_count)
    return ElasticNet(1.0 if name == "l1" else settings.l1_ratio, weights)


def check_feature_count(settings: Settings, feature_count: int) -> None:
    """Refuse the options that do not fit the data, once its width is known."""
    penalty = make_penalty(settings, feature_count)
    if feature_count > MAX_DENSE_FEATURES and (settings.confidence or not penalty.allows_subsets):
        cause = "--confidence" if settings.confidence else f"--penalty {settings.penalty}"
        raise InputError(
            f"{cause} sums all cross-products, so it takes at most {MAX_DENSE_FEATURES:,} "
            f"features, not {feature_count:,}"
        )
    signal_size = feature_count - bool(settings.threshold_column)
    if (shape := settings.parsed_signal_shape) and np.prod(shape) != signal_size:
        raise InputError(
            f"--signal-shape {settings.signal_shape} does not match the {signal_size:,} features"
        )


def _parse_feature_values(settings: Settings, name: str, feature_count: int) -> Floats:
    values = np.array(getattr(settings, name), dtype=float)
    if len(values) != feature_count or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(
            f"{format_flag(name)} needs {feature_count:,} non-negative numbers, one for each "
            f"feature; it has {len(values):,} values"
        )
    return values
