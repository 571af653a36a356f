"""What to compare with: each node alone, the mean of those, and all rows at one node."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.data.shard import Shard
from sparsemesh.fitting.fit_result import FitResult
from sparsemesh.protocol.aggregation import Aggregator

LocalFitCache = dict[tuple[str, int], FitResult]  # by settings and node
_local_fit_cache: ContextVar[LocalFitCache] = ContextVar("local_fit_cache")


class Fitter(NamedTuple):
    """Fits rows that are all at one node."""

    settings: Settings
    # The flag selects the finer path along exact knots, in place of the network's grid.
    fit_shard: Callable[[Shard, Settings, bool], FitResult]


class ModelSums(NamedTuple):
    coef: Floats
    intercept: float


class GatheredRows(NamedTuple):
    shards: list[tuple[Any, Floats]]


@contextmanager
def use_local_fit_cache(cache: LocalFitCache) -> Iterator[None]:
    """Runs that are given the same `cache` must have the same rows, and fit each node only once."""
    token = _local_fit_cache.set(cache)
    try:
        yield
    finally:
        _local_fit_cache.reset(token)


class Baseline(ABC):
    """Replaces the whole job, so it has no set-up, check or refit."""

    def __init__(self, aggregator: Aggregator, fitter: Fitter) -> None:
        self.aggregator, self.fitter = aggregator, fitter

    @abstractmethod
    def fit_shards(self, shards: Sequence[Shard]) -> FitResult: ...


class LocalBaseline(Baseline):
    def fit_shards(self, shards: Sequence[Shard]) -> FitResult:
        cache, (settings, fit_shard), fits = _local_fit_cache.get({}), self.fitter, []
        settings_key = repr(settings)
        for node, shard in zip(self.aggregator.network.links.nodes.tolist(), shards, strict=True):
            if (settings_key, node) not in cache:
                cache[settings_key, node] = fit_shard(shard, settings, True)
            fits.append(cache[settings_key, node])
        coef = np.concatenate([fit.coef for fit in fits])
        intercept = np.concatenate([fit.intercept for fit in fits])
        lams = np.array([fit.lam for fit in fits])
        return FitResult("converged", None, coef, intercept, node_details={"lam": lams})


class AverageBaseline(LocalBaseline):
    def fit_shards(self, shards: Sequence[Shard]) -> FitResult:
        fit = super().fit_shards(shards)
        sums = self.aggregator.all_reduce(
            "solve",
            lambda node: ModelSums(fit.coef[node], fit.intercept[node]),
            lambda total: total,
            ModelSums,
        )
        node_count = self.aggregator.network.links.constants.node_count
        fit.coef[:], fit.intercept[:] = sums.coef / node_count, sums.intercept / node_count
        return fit


class PooledBaseline(Baseline):
    def fit_shards(self, shards: Sequence[Shard]) -> FitResult:
        fit = self.aggregator.all_reduce(
            "solve",
            lambda node: GatheredRows([shards[node]]),
            self._fit_gathered,
            FitResult,
            lambda left, right: GatheredRows(left.shards + right.shards),
        )
        fit.coef, fit.intercept = fit.coef.repeat(len(shards), 0), fit.intercept.repeat(len(shards))
        fit.node_warnings = {}
        return fit

    def _fit_gathered(self, gathered: GatheredRows) -> FitResult:
        matrices, responses = zip(*gathered.shards, strict=True)
        if all(isinstance(matrix, np.ndarray) for matrix in matrices):
            X = np.concatenate(matrices)
        else:
            from scipy import sparse

            X = sparse.vstack(list(map(sparse.csr_array, matrices)), format="csr")
        return self.fitter.fit_shard(
            Shard(X, np.concatenate(responses)), self.fitter.settings, False
        )
