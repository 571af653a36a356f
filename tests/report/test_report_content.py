import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner

import sparsemesh
from sparsemesh.cli.report import command
from sparsemesh.report import export_figures, write_report
from sparsemesh.report.layout import compute_layout
from sparsemesh.report.page import render_page
from sparsemesh.report.run_content import build_run_content
from sparsemesh.report.style import use_report_style

pytestmark = pytest.mark.filterwarnings("error")
SMALL = {"nodes": 6, "rows": 40, "features": 12, "sparsity": 3, "runtime": "inline"}


def run_small_job(**options):
    return sparsemesh.run(**SMALL | options)


def build_sections(result):
    with use_report_style():
        return {section.name: section for section in build_run_content(result).sections}


def render_result(result):
    with use_report_style():
        return render_page(build_run_content(result))


def get_column(table, name):
    return [row[table.columns.index(name)] for row in table.rows]


def test_links_carry_all_the_traffic():
    result = run_small_job(lam=0.05)
    links = build_sections(result)["network"].figure.axes[0].collections[0]
    assert len(links.get_segments()) == len(result.edges)
    assert links.get_array().sum() == result.bytes


def test_the_error_curve_ends_at_the_final_score_and_totals():
    result = run_small_job(lam=0.05, trace=True)
    *_, by_rounds, by_bytes = build_sections(result)["progress"].figure.axes
    error = result.score["error"]
    assert by_rounds.lines[0].get_xydata()[-1] == pytest.approx([result.rounds, error])
    assert by_bytes.lines[0].get_xydata()[-1] == pytest.approx([result.bytes, error])


def test_each_criterion_of_the_path_is_drawn_with_the_choice():
    path = {"lam": [0.4, 0.2, 0.1], "degrees_of_freedom": [0, 2, 5]}
    path |= {"cv": [3, 1, 2], "bic": [2, 1, None]}
    result = replace(run_small_job(lam=0.2), details={"path": path})
    panels = build_sections(result)["path"].figure.axes
    drawn = [axes.lines[0].get_ydata() for axes in panels]
    np.testing.assert_array_equal(drawn, [[2, 1, np.nan], [3, 1, 2], [0, 2, 5]])
    assert [axes.lines[1].get_xdata()[0] for axes in panels] == [0.2] * 3


def test_false_and_true_positives_are_drawn_separately():
    result = run_small_job(lam=0.01)
    lines = build_sections(result)["signal"].figure.axes[0].lines
    drawn = {line.get_label(): set(np.subtract(line.get_xdata(), 1)) for line in lines}
    support, true_support = set(np.flatnonzero(result.consensus)), set(np.flatnonzero(result.truth))
    assert (drawn["truth"], drawn["found"], drawn["false"]) == (
        true_support,
        support & true_support,
        support - true_support,
    )


def test_a_signal_that_is_sparse_in_another_basis_is_a_curve():
    result = run_small_job(lam=0.05, basis="dct")
    lines = build_sections(result)["signal"].figure.axes[0].lines
    drawn = {line.get_label(): line.get_ydata() for line in lines}
    np.testing.assert_array_equal(drawn["estimate"], result.consensus)


def test_a_high_flip_rate_is_reported_even_without_a_stored_warning():
    result = replace(run_small_job(rows=100, reversed=0.2), warnings=[])
    (reversed_node,) = [node["id"] for node in result.nodes if node["flip_rate"] > 0.5]
    with use_report_style():
        assert build_run_content(result).warnings == [
            f"Sensors that look broken or reversed: '{reversed_node}'."
        ]


def test_warnings_are_escaped_above_the_figures_and_set_the_health_of_their_nodes():
    result = run_small_job(lam=0.05, refit="none")
    result.nodes[4]["flip_rate"] = 0.9
    result.warnings = [
        {"code": "stuck_sensor", "nodes": ["2"], "message": "node '2' has one sign"},
        {"code": "reversed_labels", "nodes": ["4"], "message": "node '4' is reversed"},
        {"code": "other", "nodes": ["1", "2"], "message": "column <b> & more"},
    ]
    header = render_result(result).partition("</header>")[0]
    assert re.findall('<p class="warning">(.*)</p>', header) == [
        "stuck_sensor: node &#39;2&#39; has one sign",
        "reversed_labels: node &#39;4&#39; is reversed",
        "other: column &lt;b&gt; &amp; more",
    ]
    table = build_sections(result)["nodes"]
    assert get_column(table, "node")[:4] == ["2", "4", "1", "0"]
    assert get_column(table, "health")[:4] == [*["suspect"] * 2, "has a warning", "healthy"]


@pytest.mark.parametrize("solved_by", ["iterates", "aggregation", None])
def test_solved_by_is_shown_if_known(solved_by):
    page = render_result(replace(run_small_job(lam=0.05), solved_by=solved_by))
    assert re.findall("<dt>solved by</dt><dd>(.*?)</dd>", page) == (
        [solved_by] if solved_by else []
    )


@pytest.mark.parametrize(
    ("scales", "expected_order", "expected_lengths"),
    [
        (None, ["flag", "dose", "income"], [3, -0.5, 0.001]),
        (np.array([4000, 2, 0.1, 7]), ["income", "dose", "flag"], [4, -1, 0.3]),
    ],
)
def test_bars_and_table_are_ranked_by_effect(scales, expected_order, expected_lengths):
    result = run_small_job(features=4, lam=0.05)
    result.schema["features"] = ["income", "dose", "flag", "unused"]
    result.coef[:] = [0.001, -0.5, 3, 0]
    sections = build_sections(replace(result, truth=None, feature_scales=scales))
    axes = sections["signal"].figure.axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()][::-1] == expected_order
    assert [bar.get_width() for bar in axes.patches][::-1] == pytest.approx(expected_lengths)
    rows = sections["coefficients"].rows
    assert [row[0] for row in rows] == expected_order
    assert [row[-1] for row in rows] == pytest.approx(expected_lengths)
    assert {row[0]: row[1] for row in rows} == {"income": 0.001, "dose": -0.5, "flag": 3}


def test_health_follows_faults_and_flip_rates():
    result = run_small_job(topology="line", lam=0.05, crash="1@4", sleep="3@2:4")
    result.warnings = []
    result.nodes[5] |= {"flip_rate": 0.5, "weight": 0.0}
    sections = build_sections(result)
    table = sections["nodes"]
    assert list(zip(get_column(table, "node"), get_column(table, "health"), strict=True)) == [
        ("1", "lost"),
        ("0", "cut off"),
        ("5", "suspect"),
        ("3", "hit by a fault"),
        ("2", "healthy"),
        ("4", "healthy"),
    ]
    bars = sections["faults"].figure.axes[0].patches
    spans = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in bars]
    assert spans == [(2, 4), (4, result.rounds)]
    assert sections["sensors"].figure.axes[0].patches[5].get_height() == 0.5


def test_many_events_are_grouped_by_kind():
    kinds = ["crash", "sleep", "cut", "partition", "died", "joined", "absent"]
    events = [
        {"kind": kind, "nodes": [str(node)], "start": node, "end": None}
        for node in range(30)
        for kind in kinds
    ]
    axes = build_sections(replace(run_small_job(lam=0.05), events=events))["faults"].figure.axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == [f"{k} × 30" for k in kinds]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"nodes": 1, "lam": 0.05}, "There are no links"),
        ({"nodes": 2, "lam": 9}, "0 of 12 coefficients"),
        ({"method": "local"}, "converged"),
        ({"max_rounds": 1}, "Out of rounds"),
        ({"tol": 0, "max_rounds": 20, "lam": 0.05, "topology": "geometric"}, "budget"),
        ({"method": "nids", "step": 50, "lam": 0.05, "trace": True}, "Diverged"),
        ({"topology": "line", "crash": "2@3", "lam": 0.05}, "split into 2 parts"),
    ],
)
@pytest.mark.slow_cases
def test_every_kind_of_run_has_a_page(options, expected):
    assert expected in render_result(run_small_job(**options))


def test_estimates_that_are_not_finite_are_counted():
    result = replace(
        run_small_job(lam=0.05), status="interrupted", score={"error": None, "f1": None}
    )
    result.coef[:, :3] = [np.nan, np.inf, 1e300]
    assert "3 have overflowed" in render_result(result)


@pytest.mark.slow
def test_the_page_stays_small_for_many_nodes_and_features():
    large_result = run_small_job(
        nodes=3000, rows=1, topology="regular", lam=0.05, tol=0, max_rounds=20
    )
    page = render_result(large_result)
    assert "busiest 5,000 of 6,000 links" in page and "Nodes: 200 of 3,000" in page
    assert len(page) < 2_500_000

    dense = np.tile(np.random.default_rng(0).normal(size=100_000), (6, 1))
    schema = (small := run_small_job(lam=0.05)).schema | {"feature_count": dense.shape[1]}
    page = render_result(replace(small, coef=dense, schema=schema, truth=None))
    assert "largest 2,000 are drawn" in page and len(page) < 1_000_000


@pytest.mark.parametrize("size", [3, 20, 200])
@pytest.mark.parametrize("family", [nx.cycle_graph, nx.star_graph, nx.complete_graph])
def test_layout_positions_are_distinct(family, size):
    graph = family(size)
    positions = compute_layout(len(graph), np.array(graph.edges))
    assert len(np.unique(positions.round(4), axis=0)) == len(graph)


def test_exported_figures_are_valid_and_keep_names_as_text(special_findings, special_names):
    paths = export_figures(special_findings, ["png", "svg", "pdf"])
    magic_bytes = {".png": b"\x89PNG", ".svg": b"<?xml", ".pdf": b"%PDF"}
    assert {path.name for path in paths} == {
        name + suffix for name in ("curves", "dots", "blank") for suffix in magic_bytes
    }
    assert all(path.read_bytes().startswith(magic_bytes[path.suffix]) for path in paths)
    drawing = ElementTree.parse(special_findings / "figures" / "curves.svg").getroot()
    assert set(special_names) <= set(drawing.itertext())


def test_a_report_is_reproducible_and_restores_rcparams(tmp_path):
    run_small_job(lam=0.05, out=tmp_path)
    first = write_report(tmp_path).read_bytes()
    with matplotlib.rc_context({"font.size": 30, "text.parse_math": True}):
        assert write_report(tmp_path).read_bytes() == first
        assert matplotlib.rcParams["font.size"] == 30


def test_the_command_lists_what_it_wrote(special_run):
    written = CliRunner().invoke(command, [str(special_run), "--figures", "SVG"]).output.split()
    figures = ("signal", "network", "sensors", "faults", "progress", "path")
    expected = ["report.html", *(f"figures/{name}.svg" for name in figures)]
    assert written == [str(special_run / name) for name in expected]


def test_bad_input_is_named(tmp_path, special_run):
    with pytest.raises(sparsemesh.InputError, match="missing: holds no readable result"):
        write_report(tmp_path / "missing")
    with pytest.raises(sparsemesh.InputError, match=r"--figures .* not 'gif'"):
        export_figures(special_run, ["gif"])
