"""The matplotlib style and plotting helpers that all figures share."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from sparsemesh.arrays import Floats

FIGURE_FORMATS = ("png", "svg", "pdf")
# Above this many markers an artist is rasterized: as vectors it would be larger and slow to open.
MAX_VECTOR_MARKERS = 600

BLACK, GRAY, LIGHT_GRAY = "#1f2933", "#7b8794", "#e4e7eb"
# The Okabe–Ito palette, which is distinguishable with color vision deficiency.
BLUE, RED, GREEN, PINK, ORANGE, SKY = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
)
COLORS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK, GRAY)

_FIGURE_WIDTH_INCHES = 10.0
_MAX_LABEL_LENGTH = 28
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_STYLE = {
    "text.parse_math": False,  # a name such as $x$ is text
    "svg.fonttype": "none",
    "svg.hashsalt": "sparsemesh",
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "figure.constrained_layout.use": True,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "text.color": BLACK,
    "axes.labelcolor": BLACK,
    "axes.edgecolor": GRAY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": LIGHT_GRAY,
    "figure.constrained_layout.wspace": 0.05,
    "xtick.minor.pad": 5,
    "ytick.minor.pad": 5,
    "xtick.color": GRAY,
    "ytick.color": GRAY,
    "xtick.labelcolor": BLACK,
    "ytick.labelcolor": BLACK,
    "legend.frameon": False,
    "lines.markersize": 4,
}


@contextlib.contextmanager
def use_report_style() -> Iterator[None]:
    """Figures must be drawn and saved in this context. It restores the caller's `rcParams`."""
    with (
        matplotlib.style.context(["default", _STYLE]),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),  # a diverged run holds infinities
    ):
        # SVG text is rendered with the browser's fonts, so missing glyphs do not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def create_figure(height: float) -> Figure:
    return Figure(figsize=(_FIGURE_WIDTH_INCHES, height))


def save_figure(figure: Figure, target: Path | IO[Any], suffix: str) -> None:
    """Save without timestamps, so that the output is reproducible byte for byte."""
    removed_keys = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",)}
    figure.savefig(target, format=suffix, metadata=dict.fromkeys(removed_keys.get(suffix, ())))


def truncate_label(name: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Replace unprintable characters in `name` and limit it to `max_length` characters."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= max_length else f"{name[: max_length - 1]}…"


def mask_unplottable(values: Any, log: bool = False) -> Floats:
    """Replace None, overflowed values and, if `log`, non-positive values by NaN (a gap)."""
    values = np.array(values, dtype=float)
    return np.where((np.abs(values) < 1e100) & (values > 0 if log else True), values, np.nan)


def set_integer_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter("{x:,.0f}")


def set_log_scale(axes: Axes, axis_name: str) -> None:
    """Call before plotting, so that an empty axis keeps valid limits. `axis_name` is x or y."""
    axes.set(**{f"{axis_name}scale": "log"})
    axis = getattr(axes, f"{axis_name}axis")
    axis.set_major_formatter(_PlainTextLogFormatter())
    axis.set_minor_formatter(_PlainTextLogFormatter(minor_thresholds=(1.5, 0.4)))


class _PlainTextLogFormatter(LogFormatter):
    """The default formatter emits mathtext, which `_STYLE` disables."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        if not super().__call__(x, pos):
            return ""
        if 1e-3 <= x < 1e6:
            return f"{x:,g}"
        mantissa, exponent = f"{x:.2e}".split("e")
        return f"{float(mantissa):g}×10".removeprefix("1×") + str(int(exponent)).translate(
            _SUPERSCRIPTS
        )
