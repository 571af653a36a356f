import numpy as np
import pandas as pd
import pytest

import sparsemesh
from sparsemesh.results.files import write_result
from sparsemesh.results.findings import Chart, Findings, Series, Table


@pytest.fixture(scope="session")
def special_names():
    return ["<b>x</b>", "$x$", "=1+1", r"$\frac$", "_hidden", "東京", "</svg><script>"]


@pytest.fixture(scope="session")
def special_run(tmp_path_factory, special_names):
    """Node and feature names have special characters. One node crashes and one is reversed."""
    directory, count = tmp_path_factory.mktemp("run"), len(special_names)
    X = np.random.default_rng(0).normal(size=(80 * count, count))
    result = sparsemesh.run(
        pd.DataFrame(X, columns=special_names),
        np.sign(X.sum(axis=1)),
        groups=np.repeat(special_names, 80),
        topology="complete",
        crash="$x$@3",
        runtime="inline",
    )
    for node in result.nodes:
        node |= {"flip_rate": 0.9 if node["id"] == "<b>x</b>" else 0.05, "weight": 1.0}
    write_result(result, directory)
    return directory


@pytest.fixture(scope="session")
def special_findings(tmp_path_factory, special_names):
    directory = tmp_path_factory.mktemp("findings")
    curves = [
        Series(name, [0, 10, 100], [1.0, None, 0.0], [0.5, None, 0.0], [2.0, None, 0.1])
        for name in special_names
    ]
    dots = [Series("only", special_names, [1.0] * len(special_names))]
    charts = [
        Chart("curves", "<i>curves</i>", "$rounds$", "error", curves, log_x=True, log_y=True),
        Chart("dots", "Dots", "method", "bytes", dots),
        Chart("blank", "Blank", "x", "y", [Series("none", [1], [None])], log_y=True),
    ]
    rows = [[name, 1234, None] for name in special_names]
    tables = [Table("all", "All", ["<u>name</u>", "n", "gap"], rows), Table("no", "No", ["a"], [])]
    Findings("<b>title</b>", "a & b", tables, charts, {"method": "<b>m</b>"}).write_files(directory)
    return directory
