"""Work that the launcher does once before it forks, and that each node would otherwise repeat."""

import numpy as np

from sparsemesh.config import Settings
from sparsemesh.data.scaling import Moments
from sparsemesh.data.shard import Shard
from sparsemesh.fitting.calibration import Calibration, CalibrationSums
from sparsemesh.fitting.iterate_check import CheckSums
from sparsemesh.fitting.iterative_solver import CheckDecision
from sparsemesh.fitting.job import fit_shard_alone
from sparsemesh.fitting.path_scoring import PathSums, PathUpdate
from sparsemesh.fitting.refit_step import ExpansionSums, StepDecision
from sparsemesh.fitting.statistics import GlobalStatistics
from sparsemesh.node.control_messages import Command, Envelope
from sparsemesh.protocol.aggregation import Announcement
from sparsemesh.protocol.masking import MaskKeys
from sparsemesh.protocol.records import compile_records

_MIN_WARM_UP_NODE_COUNT = 10


def preload_node(settings: Settings, node_count: int) -> None:
    compile_records(Envelope, Command, Announcement, Moments, GlobalStatistics)
    compile_records(CheckSums, CheckDecision)
    if isinstance(settings.lam, str):
        compile_records(PathSums, PathUpdate, CalibrationSums, Calibration)
        compile_records(ExpansionSums, StepDecision)
    if settings.secure_aggregation:
        MaskKeys([0])  # imports the cipher library
    if node_count >= _MIN_WARM_UP_NODE_COUNT:
        _run_warm_up_job("bic" if isinstance(settings.lam, str) else 0.1)


def _run_warm_up_job(lam: float | str) -> None:
    """Fills the interpreter's and numpy's caches, which saves a tenth of each node's time."""
    X = np.sin(np.arange(1200.0) ** 2).reshape(100, 12)  # pseudo-random, without numpy.random
    shard = Shard(X[:, 1:], np.sign(X[:, :3].sum(axis=1)))
    fit_shard_alone(shard, Settings(lam=lam, polish=False), use_knots=False)
