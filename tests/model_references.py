"""Each loss and penalty, solved by scikit-learn or skglm on the pooled rows."""

import numpy as np
from sklearn.linear_model import ElasticNet, LogisticRegression

GROUP_SIZE = 5


def list_weights(feature_count):
    return np.resize([0.0, 0.5, 1, 2], feature_count)


def fit_skglm(X, y, datafit, penalty, solver):
    from skglm import GeneralizedLinearEstimator

    return GeneralizedLinearEstimator(datafit, penalty, solver).fit(np.asfortranarray(X), y)


def fit_elastic_net(X, y, lam):
    return ElasticNet(lam, l1_ratio=0.3, tol=1e-13, max_iter=10**6).fit(X, y)


def fit_logistic(X, y, lam, l1_ratio=1):
    options = {"solver": "saga", "tol": 1e-11, "max_iter": 10**5, "random_state": 0}
    if LogisticRegression().penalty == "l2":  # before scikit-learn 1.8
        options["penalty"] = "elasticnet"
    return LogisticRegression(C=1 / (len(y) * lam), l1_ratio=l1_ratio, **options).fit(X, y)


def fit_huber(X, y, lam):
    from skglm import datafits, penalties, solvers

    solver = solvers.AndersonCD(tol=1e-11, fit_intercept=True)
    return fit_skglm(X, y, datafits.Huber(0.8), penalties.L1(lam), solver)


def fit_weighted_lasso(X, y, lam):
    from skglm import WeightedLasso

    return WeightedLasso(lam, list_weights(X.shape[1]), tol=1e-11).fit(X, y)


def fit_group_lasso(X, y, lam):
    from skglm import GroupLasso

    weights = np.full(X.shape[1] // GROUP_SIZE, GROUP_SIZE**0.5)
    return GroupLasso(GROUP_SIZE, lam, weights, tol=1e-11, max_epochs=10**5).fit(X, y)


def list_models(feature_count):
    """By name: our options, and a function of `(X, y, lam)` that fits the reference."""
    elastic_net = {"penalty": "elastic-net", "l1_ratio": 0.3}
    return {
        "Elastic net": (elastic_net, fit_elastic_net),
        "Logistic": ({"objective": "logistic"}, fit_logistic),
        "Logistic elastic net": (
            {"objective": "logistic"} | elastic_net,
            lambda X, y, lam: fit_logistic(X, y, lam, 0.3),
        ),
        "Huber": ({"objective": "huber", "huber_delta": 0.8}, fit_huber),
        "Weighted lasso": ({"penalty_weights": list_weights(feature_count)}, fit_weighted_lasso),
        "Group lasso": ({"group_size": GROUP_SIZE}, fit_group_lasso),
    }
