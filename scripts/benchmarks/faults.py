"""Rounds of a whole fixed-λ job under message loss, and its final distance."""

from common import compute_mean_cost, format_iterates_share, format_ratio, print_table, run_seeds
from support import compute_pooled_distance

SEED_COUNT = 10


def main() -> None:
    rows = []
    for polish in (None, True):
        options = {"lam": 0.035, "polish": polish}
        lossless_rounds, _ = compute_mean_cost(run_seeds(SEED_COUNT, **options))
        for on_loss in ("retry", "skip"):
            cells, all_results = [], []
            for loss in (0.1, 0.3, 0.5):
                results = run_seeds(SEED_COUNT, **options, loss=loss, on_loss=on_loss)
                rounds, _ = compute_mean_cost(results)
                cells.append(f"{rounds:.0f} ({format_ratio(rounds / lossless_rounds)})")
                all_results += results
            cells.append(f"{max(map(compute_pooled_distance, all_results)):.0e}")
            name = f"`{on_loss}`" + (", `--polish`" if polish else "")
            rows.append([name, round(lossless_rounds), *cells, format_iterates_share(all_results)])
    print_table(["Policy", "No loss", "10%", "30%", "50%", "Worst distance", "By iterates"], rows)
