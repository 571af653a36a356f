"""Rounds of whole jobs under `--graph-knowledge neighbors`, against `spectral`."""

from collections.abc import Iterator
from typing import Any

from common import (
    compute_mean_cost,
    format_iterates_share,
    format_ratio,
    print_table,
    run_seeds,
    select_cases,
)
from support import SHARED_DATA

from sparsemesh.config.graph import FAMILY_OPTIONS

SEED_COUNT, FIXED_LAM = 10, 0.035
GRAPH_FILES = {
    "topozoo_Abilene.json": {},
    "ieee14.edgelist": {},
    "intel_mote_locs.txt": {"radius": 6},
    "ieee118.edgelist": {},
    "topozoo_TataNld.json": {},
    "Cogentco.gml": {},
}


def iter_rows(graphs: dict[str, dict[str, Any]]) -> Iterator[list]:
    for name, options in select_cases(graphs.items(), 4):
        cells, all_results = [], []
        for lam in ("bic", FIXED_LAM):
            spectral, neighbors = (
                run_seeds(SEED_COUNT, **options, lam=lam, graph_knowledge=knowledge)
                for knowledge in ("spectral", "neighbors")
            )
            spectral_rounds, rounds = (compute_mean_cost(each)[0] for each in (spectral, neighbors))
            cells.append(f"{spectral_rounds:,.0f} → {rounds:,.0f}")
            cells.append(format_ratio(rounds / spectral_rounds))
            all_results += spectral + neighbors
        yield [name, len(all_results[0].nodes), *cells, format_iterates_share(all_results)]


def main() -> None:
    graphs = {family: {"topology": family} for family in FAMILY_OPTIONS}
    if SHARED_DATA.is_dir():
        for name, options in GRAPH_FILES.items():
            graphs[f"`{name}`"] = options | {"topology": SHARED_DATA / "topologies" / name}
    else:
        print("The graph files are skipped, because ../shared/data is missing.\n")
    columns = ["Nodes", "Default job", "Ratio", f"λ = {FIXED_LAM}", "Ratio", "By iterates"]
    print_table(["Rounds, `spectral` → `neighbors`", *columns], iter_rows(graphs))
