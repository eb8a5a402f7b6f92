"""One look for every plot. Importing this loads matplotlib, so import it when a plot is first asked for."""

import io
import threading
import warnings
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from matplotlib.typing import RcKeyType


# From Okabe and Ito's palette. A marker or a dash always repeats what a colour says.
BLUE, ORANGE, GREY, INK, RULE = "#0072b2", "#d55e00", "#7a8594", "#1c2733", "#dfe4ea"
SERIES = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
DASHES = ("-", "--", "-.", ":")
HALF, WIDE = (5.4, 3.7), (11.0, 3.5)

_STYLE: dict[RcKeyType, object] = {
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#eef1f5",
    "xtick.color": "#566273",
    "ytick.color": "#566273",
    "legend.frameon": False,
    "legend.columnspacing": 1.3,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",
    "svg.hashsalt": "scalebank",
}
_drawing = threading.Lock()  # matplotlib's settings and font cache belong to the whole process


def plot[**Given](draw: Callable[Given, Figure]) -> Callable[Given, bytes]:
    """Makes a function that builds a figure into one that returns SVG, and that any thread may call."""

    @wraps(draw)
    def svg(*given: Given.args, **named: Given.kwargs) -> bytes:
        written = io.BytesIO()
        with _drawing, matplotlib.rc_context(_STYLE):
            # The browser draws the text, and has fonts for scripts that matplotlib lacks.
            warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not")
            unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            draw(*given, **named).savefig(written, format="svg", metadata=unsigned)
        return written.getvalue()

    return svg


def frame(x: str, y: str, size: tuple[float, float] = HALF, below: float = 0.55) -> tuple[Figure, Axes]:
    """Margins are fixed, in inches, since measuring them would double the time of a plot."""
    figure, (width, height) = Figure(size), size
    axes = figure.add_axes((0.7 / width, below / height, 1 - 0.85 / width, 1 - (below + 0.35) / height))
    axes.set(xlabel=x, ylabel=y)
    return figure, axes


def legend(axes: Axes, columns: int = 4) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.2, borderpad=0)


def label(text: str, most: int = 24) -> str:
    """A user's name, cut in the middle to fit, and without the characters that XML cannot hold."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text)
    half = (most - 1) // 2
    return shown if len(shown) <= most else f"{shown[:half]}\N{HORIZONTAL ELLIPSIS}{shown[-half:]}"


def theta_on(scale: str) -> str:
    return f"\N{GREEK SMALL LETTER THETA} on {label(scale, 40)}"


def name_points(axes: Axes, points: Iterable[tuple[str, float, float]], diagonal: bool = False) -> None:
    """Write each name beside its point, away from any `diagonal`, unless it would cover an earlier name."""
    axes.autoscale_view()
    (left, right), taken = axes.get_xlim(), list[tuple[float, float, float]]()
    for name, x, y in points:
        text, along = label(name, 16), (x - left) / (right - left)
        side = -1 if along > 0.8 or (diagonal and y > x and along > 0.2) else 1
        across, up = axes.transData.transform((x, y))
        start, end = sorted((across, across + side * (10 + 8 * len(text))))
        if all(end < begin or stop < start or abs(up - level) > 13 for begin, stop, level in taken):
            taken.append((start, end, up))
            align = "left" if side > 0 else "right"
            written = axes.annotate(text, (x, y), (7 * side, -3), textcoords="offset points", ha=align)
            written.set(fontsize=8.5, bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.8})
