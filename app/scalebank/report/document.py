"""The linking report: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Template
from markupsafe import Markup

from scalebank.contract.banks import Bank
from scalebank.contract.bootstrap import Bootstrap
from scalebank.contract.calibration import Calibration
from scalebank.contract.conversions import RoutedTransformation
from scalebank.contract.datasets import Dataset
from scalebank.contract.graph import Node
from scalebank.contract.link import Link
from scalebank.contract.metrics import ReleaseSummary
from scalebank.contract.review import LinkRecord
from scalebank.report import comparison, markup
lazy from scalebank.report import link_plots

_STYLE = markup.STYLE + (files("scalebank.report") / "print.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

POLICY = f"default-src 'none'; img-src data:; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'"
"""The report's content security policy, which the file itself carries."""


@dataclass(frozen=True, kw_only=True)
class Side:
    """One end of the link: a calibration, or a metric's release with the calibration that founded it."""

    scale: str
    calibration: Calibration
    release: ReleaseSummary | None = None
    has_later_anchors: bool = False
    """Whether the release's value of an anchor in use comes from another calibration than the base."""
    strategy: str | None = None
    datasets: Sequence[Dataset] = ()
    settings: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Dossier:
    """All that a report says. A link between two files has no record, bank or route."""

    link: Link
    source: Side
    target: Side
    record: LinkRecord | None = None
    bank: Bank | None = None
    route: RoutedTransformation | None = None
    node: Node | None = None
    bootstrap: Bootstrap | None = None
    seed: int | None = None
    checksums: Mapping[str, str] = field(default_factory=dict)
    command: str | None = None


def render(dossier: Dossier) -> str:
    return _template().render(
        vars(dossier),
        plots=_plots(dossier.link),
        style=Markup(_STYLE),
        policy=POLICY,
        software=f"scalebank {version('scalebank')}",
        now=datetime.now(UTC),
    )


@cache
def _template() -> Template:
    return markup.environment().get_template("report.html")


def _plots(link: Link) -> dict[str, str]:
    if not link.anchors:
        return {}
    drawn = {name: draw(link) for name, draw in link_plots.OF_A_LINK.items()}
    drawn |= {f"sheet-{n}": link_plots.curve_sheet(link, n) for n in range(comparison.sheets(link))}
    return {
        name: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" for name, svg in drawn.items()
    }
