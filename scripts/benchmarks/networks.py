"""What asynchrony gains under stragglers, and what each kind of network costs."""

import numpy as np
from common import (
    BenchmarkProblem,
    compute_mean_cost,
    format_iterates_share,
    format_ratio,
    get_seeds,
    print_table,
    run_seeds,
    select_cases,
)
from support import compute_pooled_distance

SEED_COUNT, LAM, STRAGGLERS = 10, 0.035, "0.05:20"
SCHEDULES = "synchronous", "asynchronous"
GRAPHS = {
    "20 nodes": {},
    "50 nodes of degree 6": {"nodes": 50, "topology": "regular", "degree": 6},
    "A ring of 20": {"topology": "ring"},
}
NETWORKS = {
    "Perfect": {},
    "`--directed`": {"directed": True},
    "`--directed --method push-sum`": {"directed": True, "method": "push-sum"},
    "`--link-probability 0.4`": {"link_probability": 0.4},
    "Asynchronous, with stragglers": {"schedule": "asynchronous", "stragglers": STRAGGLERS},
    "`--mtu 100 --loss 0.05`": {"mtu": 100, "loss": 0.05},
}


def compare_schedules() -> None:
    rows = []
    for name, graph in select_cases(GRAPHS.items(), 1):
        problems = [BenchmarkProblem(**graph, lam=LAM, seed=x) for x in get_seeds(SEED_COUNT)]
        times = []
        for schedule in SCHEDULES:
            options = {"schedule": schedule, "stragglers": STRAGGLERS}
            runs = (
                [each.measure_cost(**options, seed=each.options["seed"]) for each in problems],
                run_seeds(SEED_COUNT, **graph, **options, lam=LAM),
                run_seeds(SEED_COUNT, **graph, **options),
            )
            times.append([1000 * np.mean([x.network_seconds for x in each]) for each in runs])
        cells = [f"{a:,.0f} → {b:,.0f} ({format_ratio(a / b)})" for a, b in np.transpose(times)]
        rows.append([name, *cells])
    jobs = "To 1e-4", f"The job at λ = {LAM}", "The default job"
    print_table(["Network time in ms, synchronous → asynchronous", *jobs], rows)


def compare_networks() -> None:
    rows = []
    for name, options in select_cases(NETWORKS.items(), 2):
        results = run_seeds(SEED_COUNT, **options, lam=LAM)
        distance = f"{max(map(compute_pooled_distance, results)):.0e}"
        rows.append([name, *compute_mean_cost(results), distance, format_iterates_share(results)])
    columns = "Rounds", "MB", "Worst distance from scikit-learn", "By iterates"
    print_table([f"The job at λ = {LAM}", *columns], rows)


def main() -> None:
    compare_schedules()
    compare_networks()
