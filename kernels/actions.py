"""Between an environment's actions and the real-valued outputs of a linear policy.

An action is a vector of components, each described by a `COMPONENT` record:

    REAL     one output u; the action is centre + scale * u, within [low, high]
    WHOLE    the same, rounded
    HEADING  two outputs, its cosine and sine, because an angle wraps
    CHOICE   a preference for each of `count` values from `low` on; the largest wins
"""

import math

import numpy as np

from rankone.kernels.elementary import atan2, clip, sincos
from rankone.kernels.jit import Array, Vector, kernel

REAL, WHOLE, HEADING, CHOICE = range(4)
COMPONENT = np.dtype(
    [(name, np.int64) for name in ("kind", "first", "count")]
    + [(name, np.float64) for name in ("centre", "scale", "low", "high")]
)


@kernel
def project(components: Array, overshoot: float, outputs: Vector) -> None:
    """Move `outputs` onto the action set, in place. A real one may pass its bounds by a factor."""
    for part in components:
        i = part.first
        if part.kind == HEADING:
            square = outputs[i] * outputs[i] + outputs[i + 1] * outputs[i + 1]
            if square > 1.0:
                shrink = 1.0 / math.sqrt(square)
                outputs[i], outputs[i + 1] = shrink * outputs[i], shrink * outputs[i + 1]
        elif part.kind == CHOICE:
            for k in range(i, i + part.count):
                outputs[k] = clip(outputs[k], -1.0, 1.0)
        else:
            reach = overshoot / part.scale
            low, high = (part.low - part.centre) * reach, (part.high - part.centre) * reach
            outputs[i] = clip(outputs[i], low, high)


@kernel
def _preferred(outputs: Vector, first: int, count: int) -> int:
    best = 0
    for k in range(1, count):
        if outputs[first + k] > outputs[first + best]:
            best = k
    return best


@kernel
def decode(components: Array, outputs: Vector, action: Vector) -> None:
    """action <- what `outputs` stand for."""
    for j in range(len(components)):
        part = components[j]
        if part.kind == HEADING:
            action[j] = atan2(outputs[part.first + 1], outputs[part.first])
        elif part.kind == CHOICE:
            action[j] = part.low + _preferred(outputs, part.first, part.count)
        else:
            value = clip(part.centre + part.scale * outputs[part.first], part.low, part.high)
            action[j] = np.rint(value) if part.kind == WHOLE else value


@kernel
def explain(components: Array, applied: Vector, action: Vector, outputs: Vector) -> None:
    """Where the `applied` action is not the proposed `action`, change `outputs` to stand for it."""
    for j in range(len(components)):
        part, i = components[j], components[j].first
        # An environment may take its actions in float32.
        if np.float32(applied[j]) == np.float32(action[j]):
            continue
        if part.kind == HEADING:
            sine, cosine = sincos(applied[j])
            length = max(1.0, math.sqrt(outputs[i] ** 2 + outputs[i + 1] ** 2))
            outputs[i], outputs[i + 1] = length * cosine, length * sine
        elif part.kind == CHOICE:
            proposed, taken = i + int(action[j] - part.low), i + int(applied[j] - part.low)
            outputs[taken], outputs[proposed] = outputs[proposed], outputs[taken]
        else:
            outputs[i] = (applied[j] - part.centre) / part.scale
        action[j] = applied[j]
