"""What nodes keep of their last job, so that those who remain after a change can continue it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Ints
from sparsemesh.fitting.job import Job
from sparsemesh.protocol.discovery import Standing


class JobRecord(NamedTuple):
    job: Job
    original_node_count: int  # of the job whose progress it inherited, or else its own
    start_round: int  # 0 for the planned job, even if this process joined it later

    def get_standing(self, node: int, round: int) -> Standing:
        network, constants = self.job.network, self.job.network.links.constants
        job_id = self.start_round << 32 | constants.first_node
        index = int(network.links.nodes.searchsorted(node))
        return Standing(
            round,
            job_id,
            job_id,
            self.job.count_milestones(index),
            self.original_node_count,
            constants.spectral_gap,
        )

    def pass_on_progress(self, job: Job, standing: Standing) -> None:
        rows: Ints = self.job.network.links.nodes.searchsorted(job.network.links.nodes)
        if count := standing.min_milestone_count:
            job.log.inherit_entries(self.job.log, count, rows)
            job.has_lost_rows = job.network.links.constants.node_count < self.original_node_count


def get_standings(records: Sequence[JobRecord | None], nodes: Ints, round: int) -> list[Standing]:
    pairs = zip(records, np.asarray(nodes).tolist(), strict=True)
    return [
        record.get_standing(node, round) if record else Standing(round) for record, node in pairs
    ]
