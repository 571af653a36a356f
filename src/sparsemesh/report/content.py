"""The content of a report, independent of its source and of HTML."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from sparsemesh.results.findings import Table


class FigureSection(NamedTuple):
    name: str  # stem of its image files
    title: str
    caption: str
    figure: Figure


@dataclass
class ReportContent:
    title: str
    description: str
    sections: list[FigureSection | Table]  # in page order
    settings: dict[str, Any]
    key_metrics: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def figures(self) -> list[FigureSection]:
        return [section for section in self.sections if isinstance(section, FigureSection)]
