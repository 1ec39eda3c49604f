"""Self-contained HTML pages. All text in them is escaped."""

import base64
import io
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rankone.algorithms.storage import atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"


def png(figure: "Figure") -> bytes:
    # Saving would lay the figure out in a pass of its own, which takes as long as drawing it.
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    FigureCanvasAgg(figure).print_png(data := io.BytesIO())  # type: ignore[no-untyped-call]
    return data.getvalue()


def number(value: Any) -> str:
    """A figure for reading: four digits, or a whole number with commas."""
    if value is None or math.isnan(value):
        return ""
    if math.isinf(value):
        return "never" if value > 0 else "diverged"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def interval(low: float, high: float) -> str:
    if math.isnan(low) or (math.isinf(low) and low == high):
        return ""
    return f"{number(low)} to {number(high)}"


def write_page(path: Path, template: str, **context: Any) -> None:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["number"] = number
    pages.filters["inline"] = lambda data: (
        "data:image/png;base64," + base64.b64encode(data).decode()
    )
    text = pages.get_template(template).render(interval=interval, **context)
    with atomically(path) as file:
        file.write_text(text, encoding="utf-8")
