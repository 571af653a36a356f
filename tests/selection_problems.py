"""Problems and independent answers for model selection, for tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, lars_path
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import stack_shards

import sparsemesh
from sparsemesh.config import Settings
from sparsemesh.data.generate import generate_shard

BIC_TOLERANCE = 1e-9
SENSOR_COUNT = 54
TEST_ROW_COUNT = 5000
# Training rows, features, non-zeros, the true score's standard deviation, and the intercept.
WEAK_SIGNALS = {
    "200 rows, 3 of 10 features": (200, 10, 3, 0.6, 0.0),
    "500 rows, 5 of 50 features": (500, 50, 5, 0.6, 0.0),
    "400 rows, 20 of 20 features": (400, 20, 20, 0.7, 0.0),
    "1,000 rows, 30 of 100 features": (1000, 100, 30, 0.8, 0.0),
    "1,000 rows, 5 of 40 features, 10% cases": (1000, 40, 5, 0.7, -2.4),
}
_TABLE_LOADERS = {
    "diabetes": datasets.load_diabetes,
    "breast cancer": datasets.load_breast_cancer,
    "wine": datasets.load_wine,
    "digits": datasets.load_digits,
}
BUNDLED_TABLES = tuple(_TABLE_LOADERS)


def run_inline(**options):
    return sparsemesh.run(runtime="inline", **options)


def get_warned_nodes(result):
    """Maps each warning's code to the set of node ids that it names."""
    return {warning["code"]: set(warning["nodes"]) for warning in result.warnings}


def split_rows(X, y, node_count):
    return [(X[node::node_count], y[node::node_count]) for node in range(node_count)]


def generate_suppressor_pair(seed, feature_count, correlation, is_binary):
    """The response follows the difference of columns 0 and 1, whose correlation is given."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rng.choice([200, 500, 1000]), feature_count))
    X[:, 1] = correlation * X[:, 0] + np.sqrt(1 - correlation**2) * X[:, 1]
    difference = X[:, 0] - X[:, 1]
    y = difference / difference.std() + 0.3 * rng.standard_normal(len(X))
    return X, np.sign(y) if is_binary else y


def generate_correlated_design(seed, feature_count, correlation, is_binary):
    """All columns share one factor, so each pair has the given correlation."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((rng.choice([200, 500, 1000]), 1 + feature_count))
    X = np.sqrt(correlation) * noise[:, :1] + np.sqrt(1 - correlation) * noise[:, 1:]
    score = X[:, :6] @ [1, -1, 0.5, -0.5, 0.25, -0.25]
    y = score / score.std() + 0.5 * rng.standard_normal(len(X))
    return X, np.sign(y) if is_binary else y


def load_bundled_table(name):
    """`(X, y)` of a table in scikit-learn. Classes become ±1, by the parity of their index."""
    X, y = _TABLE_LOADERS[name](return_X_y=True)
    return X, y if name == "diabetes" else np.where(y % 2, 1.0, -1.0)


def compute_reference_bic(X, y):
    """The 61 values of λ, and the BIC of the standardized lasso at each, by `lars_path`."""
    row_count, is_binary = len(y), np.isin(y, (-1, 1)).all()
    X, y = StandardScaler().fit_transform(X), y - y.mean()
    lams = np.abs(y @ X).max() / row_count * np.geomspace(1, 1e-5, 61)
    scale = 1 / lams[-1]  # `lars_path` compares λ with an absolute tolerance
    knots, _, knot_coef = lars_path(X, scale * y, method="lasso", alpha_min=0.5, max_iter=10_000)
    coef = np.array([np.interp(-scale * lams, -knots, row) for row in knot_coef]) / scale
    coef[np.abs(coef) < 1e-12 * np.abs(coef).max()] = 0  # rounding error where a feature leaves
    residuals, support_sizes = y[:, None] - X @ coef, np.count_nonzero(coef, axis=0)
    is_eligible = support_sizes <= row_count / 2
    max_gradients = np.abs(X.T @ residuals).max(axis=0) / row_count
    np.testing.assert_allclose(max_gradients[is_eligible], lams[is_eligible], rtol=1e-3)
    unexplained = np.mean(residuals**2, axis=0) / y.var()
    misfit = unexplained if is_binary else np.log(unexplained)
    bic = misfit + support_sizes * np.log(row_count) / row_count
    return lams, np.where(is_eligible, bic, np.inf)


def compute_excess_bic(result, X, y):
    """The reference BIC at `result.lam`, which must be on the grid, minus the grid's minimum."""
    lams, bic = compute_reference_bic(X, y)
    (index,) = np.flatnonzero(np.isclose(lams, result.lam, rtol=1e-6, atol=0))
    return bic[index] - bic.min()


def generate_weak_signal(name, seed):
    """Four training shards and a test `(X, y)`, from the logistic model `WEAK_SIGNALS[name]`."""
    row_count, feature_count, support_size, score_deviation, intercept = WEAK_SIGNALS[name]
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count + TEST_ROW_COUNT, feature_count))
    coef = rng.choice([-1, 1], support_size) * score_deviation / np.sqrt(support_size)
    y = np.sign(X[:, :support_size] @ coef + intercept + rng.logistic(size=len(X)))
    return split_rows(X[:row_count], y[:row_count], 4), (X[row_count:], y[row_count:])


def split_train_test(shards, seed):
    """Holds out 30% of each node's rows. Returns the training shards and the test `(X, y)`."""
    rng, train, test = np.random.default_rng(seed), [], []
    for X, y in shards:
        is_test = rng.permutation(len(y)) < round(0.3 * len(y))
        train.append((X[~is_test], y[~is_test]))
        test.append((X[is_test], y[is_test]))
    return train, stack_shards(test)


def fit_l1_logistic(shards):
    """L1 logistic regression on the pooled, standardized rows, tuned by 5-fold log-loss."""
    # A large `intercept_scaling` leaves liblinear's intercept nearly unpenalized.
    logistic = LogisticRegression(
        l1_ratio=1, solver="liblinear", intercept_scaling=10, random_state=0
    )
    search = GridSearchCV(logistic, {"C": np.logspace(-2.5, 0.5, 10)}, scoring="neg_log_loss")
    return make_pipeline(StandardScaler(), search).fit(*stack_shards(shards))


def compute_auc(model, X, y):
    return roc_auc_score(y, model.decision_function(X))


def compute_log_loss(result, X, y):
    """The mean log-loss of a refitted result, under its typical node's link function."""
    flip_rate, gain = result.details["link"]["flip_rate"], result.details["link"]["gain"]
    return log_loss(y, flip_rate + (1 - 2 * flip_rate) * ndtr(gain * result.decision_function(X)))


def generate_sensors(seed, stuck_signs):
    """The default problem on SENSOR_COUNT nodes, of which one is stuck at each of `stuck_signs`.

    Returns the clean shards, the faulty shards, the ids of the stuck nodes and a test `(X, y)`.
    """
    clean = [generate_shard(Settings(seed=seed), node) for node in range(SENSOR_COUNT)]
    stuck_nodes = np.random.default_rng(seed).permutation(SENSOR_COUNT)[: len(stuck_signs)]
    faulty = list(clean)
    for node, sign in zip(stuck_nodes, stuck_signs, strict=True):
        faulty[node] = (clean[node].X, np.full_like(clean[node].y, sign))
    test = generate_shard(Settings(seed=seed, rows=TEST_ROW_COUNT), SENSOR_COUNT)
    return clean, faulty, set(map(str, stuck_nodes)), test


def load_heart(directory):
    """Each hospital's complete rows without `slope`, `ca` and `thal`, by the hospital's name."""
    shards = {}
    for path in sorted((directory / "heart").glob("processed.*.data")):
        frame = pd.read_csv(path, header=None, na_values="?").drop(columns=[10, 11, 12])
        table = frame.dropna().to_numpy(float)
        shards[path.name.split(".")[1]] = table[:, :-1], np.where(table[:, -1] > 0, 1.0, -1.0)
    return shards
