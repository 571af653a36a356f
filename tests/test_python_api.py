import multiprocessing
import subprocess
import sys

import pytest
from click.shell_completion import BashComplete

from sparsemesh.cli import sparsemesh as commands

UNGUARDED_SCRIPT = """
import sys
import networkx as nx, numpy as np, pandas as pd, sparsemesh

print("top")
X = np.random.default_rng(0).normal(size=(90, 4))
y, sites = np.sign(X[:, 1]), np.repeat(["a", "b", "c"], 30)
options = {"lam": 0.2, "topology": nx.path_graph("abc"), "start_method": sys.argv[1]}
frame = pd.DataFrame(X).assign(y=y, site=sites)
for data in ({"X": X, "y": y, "groups": sites}, {"data": frame, "node_column": "site"}):
    result = sparsemesh.run(**data, **options)
    processes = len({node["pid"] for node in result.nodes})
    print(result.status, processes, np.flatnonzero(result.consensus))
"""


@pytest.mark.parametrize(
    "start_method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_a_script_needs_no_main_guard(start_method, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED_SCRIPT)
    process = subprocess.run(
        [sys.executable, script, start_method], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.stdout.splitlines() == ["top", "converged 3 [1]", "converged 3 [1]"]
    assert (process.returncode, process.stderr) == (0, "")
    assert list(tmp_path.iterdir()) == [script]


@pytest.mark.parametrize(
    ("arguments", "prefix", "expected"),
    [
        ([], "pre", ["predict"]),
        (["run"], "--topo", ["--topology"]),
        (["run", "--penalty"], "s", ["slope"]),
        (["report"], "--fi", ["--figures"]),
    ],
)
def test_shell_completion(arguments, prefix, expected):
    shell = BashComplete(commands, {}, "sparsemesh", "_SPARSEMESH_COMPLETE")
    assert [item.value for item in shell.get_completions(arguments, prefix)] == expected
