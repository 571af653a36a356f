"""Draws docs/images/report.png: the default run's network and recovered signal."""

from pathlib import Path

import sparsemesh
from sparsemesh.report.coefficients import draw_signal
from sparsemesh.report.network import draw_network
from sparsemesh.report.style import create_figure, save_figure, use_report_style

OUTPUT_PATH = Path(__file__).parents[1] / "docs" / "images" / "report.png"


def main() -> None:
    result = sparsemesh.run(runtime="inline")
    row_count = sum(node["rows"] for node in result.nodes)
    titles = (
        f"{len(result.nodes)} nodes hold {row_count:,} noisy signs",
        f"{result.rounds} rounds later, each has the signal",
    )
    with use_report_style():
        figure = create_figure(3.7)
        panels = figure.subfigures(1, 2, wspace=0.03)
        for panel, draw, title in zip(panels, (draw_network, draw_signal), titles, strict=True):
            draw(panel.add_subplot(), result)
            panel.suptitle(title, weight="bold")
        OUTPUT_PATH.parent.mkdir(exist_ok=True)
        save_figure(figure, OUTPUT_PATH, "png")
    print(OUTPUT_PATH)


if __name__ == "__main__":
    main()
