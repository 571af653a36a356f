"""`sparsemesh.run` as scikit-learn estimators."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsemesh.api import run
from sparsemesh.arrays import Array, Floats, Matrix
from sparsemesh.config import Settings
from sparsemesh.config.problem import DEFAULT_NODES
from sparsemesh.data.names import normalize_name
from sparsemesh.errors import InputError, ResultWarning, RunError
from sparsemesh.objectives.probability import compute_probabilities
from sparsemesh.results.summary import STATUS_DESCRIPTIONS, format_warning

# These select rows, columns and the response, which the caller of `fit` has already done.
_DATA_OPTIONS = {
    "data",
    "target",
    "node_column",
    "drop",
    "columns",
    "positive_above",
    "threshold_column",
}


class _DecentralizedEstimator(BaseEstimator):
    # With metadata routing on, `groups` is routed to `fit` without `set_fit_request`.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        lam: float | str = Settings.lam,
        *,
        penalty: str | None = Settings.penalty,
        slope_q: float = Settings.slope_q,
        refit: str = Settings.refit,
        fit_intercept: bool = True,
        standardize: bool = True,
        method: str = Settings.method,
        tol: float = Settings.tol,
        max_rounds: int = Settings.max_rounds,
        nodes: int | None = None,
        topology: Any = Settings.topology,
        seed: int = Settings.seed,
        runtime: str = "inline",
        options: dict[str, Any] | None = None,
    ) -> None:
        self.lam = lam
        self.penalty = penalty
        self.slope_q = slope_q
        self.refit = refit
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.method = method
        self.tol = tol
        self.max_rounds = max_rounds
        self.nodes = nodes
        self.topology = topology
        self.seed = seed
        self.runtime = runtime
        self.options = options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_coefficients(
        self, X: Matrix, y: Floats, groups: Any, code_labels: bool
    ) -> tuple[Floats, float]:
        """Returns the coefficients and the intercept."""
        options = self._build_run_options(code_labels)
        has_node_count = groups is not None or not isinstance(self.topology, str)
        if self.nodes is None and not has_node_count and len(y) < DEFAULT_NODES:
            options["nodes"] = len(y)
        result = run(self._restore_feature_names(X), y, groups=groups, **options)
        if result.status == "diverged":
            raise RunError(result.failure or "the iterates diverged")
        if result.status != "converged":
            warnings.warn(STATUS_DESCRIPTIONS[result.status], ConvergenceWarning, stacklevel=3)
        for warning in result.warnings:
            warnings.warn(format_warning(warning), ResultWarning, stacklevel=3)
        self.result_, self.lam_, self.n_iter_ = result, result.lam, result.rounds
        return result.consensus, result.consensus_intercept

    def _build_run_options(self, code_labels: bool) -> dict[str, Any]:
        options = self.get_params(deep=False) | {"code_labels": code_labels}
        options["intercept"], extra_options = (
            options.pop("fit_intercept"),
            options.pop("options") or {},
        )
        if conflicts := sorted(extra_options.keys() & (options.keys() | _DATA_OPTIONS)):
            raise InputError(f"options: {conflicts[0]!r} is set by the estimator or its parameters")
        if self.max_rounds == Settings.max_rounds:  # the default grows with the graph's depth
            del options["max_rounds"]
        return options | extra_options

    def _restore_feature_names(self, X: Matrix) -> Any:
        """Wrap `X` in a data frame with `feature_names_in_`, if `run` accepts those names."""
        names = getattr(self, "feature_names_in_", ())
        if (
            not isinstance(X, np.ndarray)
            or len(set(map(normalize_name, names)) - {""}) < X.shape[1]
        ):
            return X
        from pandas import DataFrame

        return DataFrame(X, columns=names, copy=False)

    def _compute_scores(self, X: Any) -> Floats:
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        return X @ self.coef_.ravel() + self.intercept_


class DecentralizedRegressor(RegressorMixin, _DecentralizedEstimator):
    """The lasso or SLOPE, fitted by nodes that each hold some of the rows.

    The parameters are the options of `sparsemesh.run`; `options` is a dict of any others. With a
    number for `lam` and `standardize=False`, this is `sklearn.linear_model.Lasso(alpha=lam)`.
    Fitting sets `coef_`, `intercept_`, `lam_`, `n_iter_` (rounds) and `result_`.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names the node of each row. Without it, each node gets consecutive rows."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
        self.coef_, self.intercept_ = self._fit_coefficients(
            X, y.astype(float), groups, code_labels=False
        )
        return self

    def predict(self, X: Any) -> Floats:
        return self._compute_scores(X)


class OneBitClassifier(ClassifierMixin, _DecentralizedEstimator):
    """A sparse linear rule for two classes, taken as the signs of noisy measurements.

    The parameters and fitted attributes are those of `DecentralizedRegressor`, and `classes_`,
    of which the second is +1. As in scikit-learn's linear classifiers, `coef_` has one row.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names the node of each row. Without it, each node gets consecutive rows."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        classes, class_indices = np.unique(y, return_inverse=True)
        if len(classes) != 2:
            # The first sentence is the one that scikit-learn prescribes.
            description = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
            raise InputError(f"Only binary classification is supported. y has {description}.")
        coef, intercept = self._fit_coefficients(
            X, 2.0 * class_indices - 1, groups, code_labels=True
        )
        self.classes_, self.coef_, self.intercept_ = classes, coef[None], np.array([intercept])
        return self

    def decision_function(self, X: Any) -> Floats:
        """Positive for `classes_[1]`."""
        return self._compute_scores(X)

    def predict_proba(self, X: Any) -> Floats:
        """One column for each of `classes_`."""
        scores = self._compute_scores(X)
        return compute_probabilities(np.column_stack([-scores, scores]), self.result_.details)

    def predict(self, X: Any) -> Array:
        is_positive = self._compute_scores(X) > 0
        return self.classes_[is_positive.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
