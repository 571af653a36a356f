"""A batch job: the coordinator runs in the batch step, and each node is one task."""

import shlex

from sparsemesh.coordinator.deploy.deployment import Deployment, SchedulerFiles, SchedulerLimits

LIMITS = SchedulerLimits()
_SPARSEMESH = '"${SPARSEMESH:-sparsemesh}"'


def render_files(deployment: Deployment) -> SchedulerFiles:
    coordinator = shlex.join(deployment.coordinator.arguments)
    batch = [
        "#!/bin/bash",
        "#SBATCH --job-name=sparsemesh",
        f"#SBATCH --ntasks={len(deployment.nodes)}",
        "#SBATCH --no-kill",
        f"cd {shlex.quote(str(deployment.directory))} || exit 2",
        "# Jobs that share a host need different ports.",
        "port=$((20000 + SLURM_JOB_ID % 10000))",
        "# The other nodes continue if one exits or its host fails.",
        'srun --no-kill --kill-on-bad-exit=0 --wait=0 bash node.sh "$(hostname):$port" &',
        f'{_SPARSEMESH} {coordinator} --bind="0.0.0.0:$port" &&',
        "  wait",
    ]
    addresses = '--bind=0.0.0.0 --coordinator="$1"'
    task = ["#!/bin/bash", "case $SLURM_PROCID in"]
    task += [
        f"{index}) exec {_SPARSEMESH} {shlex.join(node.arguments)} {addresses} ;;"
        for index, node in enumerate(deployment.nodes)
    ]
    files = {"job.sbatch": batch, "node.sh": [*task, "esac"]}
    texts = {name: "\n".join(lines) + "\n" for name, lines in files.items()}
    return SchedulerFiles(texts, "sbatch job.sbatch")
