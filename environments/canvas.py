"""A square picture that tasks draw on, in their own coordinates."""

import math
from collections.abc import Sequence

import numpy as np

from rankone.kernels.jit import Array

INK, BLUE, ORANGE, GREEN, GREY = "#222222", "#2a6fbb", "#e08214", "#4daf6a", "#b8b8b8"
_PIXELS, _OVERSAMPLING = 320, 2
Point = Sequence[float]


class Canvas:
    """Call `frame` first, then the shapes."""

    def __init__(self) -> None:
        from PIL import Image, ImageDraw

        self._image = Image.new("RGB", (_PIXELS * _OVERSAMPLING,) * 2, "white")
        self._pen = ImageDraw.Draw(self._image)
        self.frame((0.0, 0.0), 2.0)

    def frame(self, centre: Point, width: float) -> None:
        """Show a square of this width around `centre`. The y axis points up."""
        self._centre, self._zoom = centre, self._image.width / width

    def _pixel(self, point: Point) -> tuple[float, float]:
        middle, (x, y) = self._image.width / 2, self._centre
        return middle + (point[0] - x) * self._zoom, middle - (point[1] - y) * self._zoom

    def line(self, points: Sequence[Point], width: float, colour: str = INK) -> None:
        self._pen.line([self._pixel(p) for p in points], colour, max(1, round(width * self._zoom)))

    def disc(self, centre: Point, radius: float, colour: str = INK) -> None:
        self._pen.circle(self._pixel(centre), radius * self._zoom, colour)

    def box(self, left: float, right: float, bottom: float, top: float, colour: str = INK) -> None:
        self._pen.rectangle([self._pixel((left, top)), self._pixel((right, bottom))], colour)

    def rod(self, pivot: Point, angle: float, length: float) -> None:
        """A weighted rod, at `angle` clockwise from upright."""
        tip = pivot[0] + length * math.sin(angle), pivot[1] + length * math.cos(angle)
        self.line([pivot, tip], 0.05 * length, ORANGE)
        self.disc(tip, 0.08 * length, ORANGE)
        self.disc(pivot, 0.04 * length)

    def pixels(self) -> Array:
        """The picture as uint8 (height, width, 3)."""
        return np.array(self._image.reduce(_OVERSAMPLING))
