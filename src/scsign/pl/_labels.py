"""Labels beside points, placed so that they do not overlap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import IdentityTransform

from scsign._types import Flags, Floats
from scsign.pl._italics import styled

# Lengths are in typographic points.
_DISTANCES = np.array([4, 9, 15, 22, 30, 40, 52, 66, 82, 100, 125])
_ANGLES = np.radians(np.arange(0, 360, 15))
_MARGIN, _CELL, _RADIUS = 1.5, 2.0, 2.5
_COST_OF_COVERING, _COST_OF_CROSSING = 40, 80


class PointLabels(LineCollection):
    """The leader lines of a set of labels. It places them whenever it is drawn, so they follow any change of layout.

    Labels take their turn in the order given. One that would cover a label or a labelled point anywhere is hidden.
    Other points are covered only where no place nearby is clear of them.
    """

    def __init__(self, ax: Axes, anchors: Floats, names: Sequence[str], points: Floats, weights: Floats) -> None:
        super().__init__([], colors="#707070", linewidths=0.5, zorder=2.5, transform=IdentityTransform())
        self._ax, self._anchors, self._points, self._weights = ax, anchors, points, weights
        style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center", "fontsize": "small"}
        style["bbox"] = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.3}  # fades the guide lines
        self._texts = [
            ax.annotate(xy=tuple(xy), xytext=(0, 0), gid="label", in_layout=False, **style, **styled(name))
            for name, xy in zip(names, anchors, strict=True)
        ]
        self.set_in_layout(False)
        ax.add_collection(self, autolim=False)
        self._place(None)

    def draw(self, renderer: Any) -> None:
        self._place(renderer)
        super().draw(renderer)

    def _place(self, renderer: Any) -> None:
        pixels = self._ax.figure.dpi / 72
        area = self._ax.bbox.get_points() / pixels
        anchors = self._ax.transData.transform(self._anchors) / pixels
        crowd = _Crowd(self._ax.transData.transform(self._points) / pixels, self._weights, area)
        boxes, leaders = np.empty((0, 2, 2)), np.empty((0, 2, 2))
        if (legend := self._ax.get_legend()) is not None:
            boxes = legend.get_window_extent(renderer).get_points()[None] / pixels
        markers = np.stack([anchors - _RADIUS, anchors + _RADIUS], axis=1)
        surroundings = np.stack([anchors - 6, anchors + 6], axis=1)
        directions = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_DISTANCES), 1))
        distances = np.repeat(_DISTANCES, len(_ANGLES))

        for text, anchor in zip(self._texts, anchors, strict=True):
            text.set(visible=True, annotation_clip=False)
            half = np.array(text.get_window_extent(renderer).size) / pixels / 2 + _MARGIN
            tips = anchor + directions * distances[:, None]
            centres = tips + half * directions / np.abs(directions).max(axis=1, keepdims=True)
            options = np.stack([centres - half, centres + half], axis=1)
            lines = np.stack([np.broadcast_to(anchor, tips.shape), tips], axis=1)
            free = (options[:, 0] >= area[0]).all(axis=1) & (options[:, 1] <= area[1]).all(axis=1)
            free &= ~_overlap(options, np.concatenate([boxes, markers])).any(axis=1)
            if not free.any() or (anchor < area[0]).any() or (anchor > area[1]).any():
                text.set_visible(False)
                continue
            crossings = _pierce(lines, boxes).sum(axis=1) + _pierce(leaders, options).sum(axis=0)
            cost = distances + _COST_OF_COVERING * crowd.under(options) + _COST_OF_CROSSING * crossings
            cost += 30 * _cross(lines, leaders).sum(axis=1) + 8 * _pierce(lines, markers).sum(axis=1) * (distances > 20)
            cost += 3 * np.abs(directions[:, 1])
            # A label without a line must not sit as near to another labelled point as to its own.
            cost += 12 * (distances == _DISTANCES[0]) * (_overlap(options, surroundings).sum(axis=1) > 1)
            best = np.where(free, cost.round(3), np.inf).argmin()
            text.xyann = tuple(centres[best] - anchor)
            boxes = np.concatenate([boxes, options[[best]]])
            if distances[best] > _DISTANCES[0]:
                leaders = np.concatenate([leaders, [[anchor + _RADIUS * directions[best], tips[best]]]])
        self.set_segments(list(leaders * pixels))


class _Crowd:
    """Running sums over a grid, which give the weight of the points under any box at once."""

    def __init__(self, points: Floats, weights: Floats, area: Floats) -> None:
        self._corner, self._shape = area[0], np.ceil((area[1] - area[0]) / _CELL).astype(int) + 1
        cells = np.ravel_multi_index(tuple(self._cells(points).T), tuple(self._shape))
        grid = np.bincount(cells, weights, self._shape.prod()).reshape(self._shape)
        self._sums = np.pad(np.minimum(grid, weights.max()).cumsum(axis=0).cumsum(axis=1), (1, 0))

    def under(self, boxes: Floats) -> Floats:
        (left, bottom), (right, top) = self._cells(boxes[:, 0] - 1).T, self._cells(boxes[:, 1] + 1).T + 1
        return self._sums[right, top] - self._sums[left, top] - self._sums[right, bottom] + self._sums[left, bottom]

    def _cells(self, points: Floats) -> Any:
        return np.clip((points - self._corner) / _CELL, 0, self._shape - 1).astype(int)


def _overlap(first: Floats, second: Floats) -> Any:
    """For each pair of boxes, given by two corners."""
    return ((first[:, None, 0] < second[:, 1]) & (first[:, None, 1] > second[:, 0])).all(axis=2)


def _pierce(lines: Floats, boxes: Floats) -> Flags:
    """For each line and box, whether the line cuts one of the box's diagonals."""
    mirrored = np.stack([boxes[:, :, 0], boxes[:, ::-1, 1]], axis=2)
    return _cross(lines, boxes) | _cross(lines, mirrored)


def _cross(first: Floats, second: Floats) -> Flags:
    """For each pair of lines, given by their ends."""
    return _straddle(first, second) & _straddle(second, first).T


def _straddle(lines: Floats, others: Floats) -> Flags:
    along = (lines[:, 1] - lines[:, 0])[:, None, None]
    ends = others[None] - lines[:, None, None, 0]
    return (along[..., 0] * ends[..., 1] - along[..., 1] * ends[..., 0]).prod(axis=2) < 0
