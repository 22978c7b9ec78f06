"""Plots of `pl` as images in the page."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt

from scsign._messages import holding_warnings


@dataclass(frozen=True)
class Picture:
    """`source` is empty if it could not be drawn, and `description` then says why."""

    description: str
    source: str = ""
    width: int = 0


def picture(description: str, plot: Callable[..., Any], *arguments: Any, **options: Any) -> Picture:
    """An image cannot run what a name may hold, and looks the same whatever the user's own style."""
    # The page says once if the object has changed.
    with plt.ioff(), plt.style.context(["default", {"svg.hashsalt": "scsign"}]), holding_warnings():
        try:
            figure = plot(*arguments, **options).figure
        except (ValueError, KeyError) as error:
            return Picture(f"Not drawn: {error.args[0]}")
        plt.close(figure)
        image = BytesIO()
        figure.canvas.print_figure(
            image, format="svg", dpi=150, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    return Picture(description, source, round(90 * figure.get_figwidth()))
