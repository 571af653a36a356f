"""Large sparse solutions and wide tables, against the pooled solvers; and many nodes on workers."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from common import FIRST_SEED, format_ratio, print_table, select_cases
from scipy import sparse
from selection_problems import run_inline
from sklearn.linear_model import Lasso, LassoCV
from sortedl1 import Slope
from support import compute_distance

import sparsemesh

SOLUTION_SIZES = {2000: 5e-4, 9000: 1e-5}  # with their λ
METHODS = {"`admm`": {}, "`--polish`": {"polish": True}, "`tree`": {"method": "tree"}}


def time_call(function: Callable[[], Any]) -> tuple[float, Any]:
    start_time = time.process_time()
    value = function()
    return time.process_time() - start_time, value


def compare_methods(
    name: str, run: Callable[..., Any], fit_rival: Callable[[], Any]
) -> Iterator[list]:
    rival_seconds, rival = min((time_call(fit_rival) for _ in range(3)), key=lambda pair: pair[0])
    pooled_bytes = run(method="pooled", lam=1e3).bytes
    for method, options in METHODS.items():
        seconds, result = time_call(partial(run, **options))
        assert result.status == "converged"
        assert not isinstance(rival, Lasso) or compute_distance(result.coef, rival.coef_) < 1e-4
        ratios = map(format_ratio, (seconds / rival_seconds, result.bytes / pooled_bytes))
        yield [name, method, result.solved_by, result.rounds, seconds, *ratios]


def iter_input_rows() -> Iterator[list]:
    rng = np.random.default_rng(FIRST_SEED)
    X = sparse.random_array(
        (20_000, 10_000), density=0.003, rng=rng, data_sampler=rng.standard_normal
    )
    for size, lam in select_cases(SOLUTION_SIZES.items(), 1):
        y = X.tocsc()[:, :size] @ rng.choice([-1.0, 1], size) + 0.1 * rng.standard_normal(20_000)
        run = partial(run_inline, X=X.tocsr(), y=y, lam=lam, intercept=False, standardize=False)
        fit_rival = partial(Lasso(lam, fit_intercept=False, tol=1e-8).fit, X.tocsc(), y)
        yield from compare_methods(f"Sparse, {size:,} non-zeros", run, fit_rival)
    X = rng.standard_normal((200, 2000))
    y = X[:, :10].sum(axis=1) + rng.standard_normal(200)
    run = partial(run_inline, X=X, y=y)
    yield from compare_methods(
        "Wide, `--lam cv`", partial(run, lam="cv"), partial(LassoCV().fit, X, y)
    )
    yield from compare_methods(
        "Wide, SLOPE", partial(run, penalty="slope"), partial(Slope().path, X, y)
    )


def iter_worker_rows() -> Iterator[list]:
    for node_count in select_cases((100, 1000, 10_000), 1):
        options = {"nodes": node_count, "topology": "regular", "lam": 0.035, "seed": FIRST_SEED}
        inline, workers = run_inline(**options), sparsemesh.run(**options, workers=2)
        assert workers.solved_by == "iterates" and np.array_equal(inline.coef, workers.coef)
        yield [node_count, workers.rounds, inline.seconds, workers.seconds]


def main() -> None:
    columns = ["Solved by", "Rounds", "CPU seconds", "÷ pooled solver's", "Bytes ÷ `pooled`"]
    print_table(["20 nodes inline", "Method", *columns], iter_input_rows())
    print_table(
        ["Nodes of degree 4", "Rounds", "Inline, s", "`--workers 2`, s"], iter_worker_rows()
    )
