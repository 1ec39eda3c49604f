"""exp, sine, cosine and arctangent as polynomials: they inline and vectorise, where libm's cannot."""

import math
from typing import Any

import numpy as np

from rankone.kernels.jit import kernel
from rankone.kernels.lanes import larger, ldexp, rounded

_EXP = tuple(1 / math.factorial(n) for n in range(14))
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(1, 9))
_ATAN = tuple(tuple((-1) ** n / (2 * n + 1) for n in range(k, k + 8)) for k in (0, 8, 16))
_TAN_SIXTEENTH = math.tan(math.pi / 8)  # Of a turn.
# Each constant is split in two (Cody and Waite 1980). The first part is short, so that its
# product with a whole number is exact.
_LN2, _LN2_REST = 0.6931471803691238, 1.9082149292705877e-10
_QUARTER_TURN, _QUARTER_TURN_REST = 1.5707963267341256, 6.077100506506192e-11


@kernel
def exp(x: Any) -> Any:
    """exp of each lane, to 2 ulp, for x up to 709. It is exactly 0 below -709; NaN stays NaN."""
    x = larger(-709.2, x)
    whole = rounded(x * (1 / _LN2))
    r = x - whole * _LN2 - whole * _LN2_REST
    c, square = _EXP, r * r
    fourth = square * square
    low = c[2] + c[3] * r + (c[4] + c[5] * r) * square
    middle = c[6] + c[7] * r + (c[8] + c[9] * r) * square
    high = c[10] + c[11] * r + (c[12] + c[13] * r) * square
    return ldexp(1.0 + (r + square * (low + fourth * (middle + fourth * high))), whole)


@kernel
def _septic(c: tuple[float, ...], x: float) -> float:
    square = x * x
    high = c[4] + c[5] * x + (c[6] + c[7] * x) * square
    return c[0] + c[1] * x + (c[2] + c[3] * x) * square + high * (square * square)


@kernel
def sincos(x: float) -> tuple[float, float]:
    """(sin x, cos x), within 4e-16 for |x| up to a million."""
    quarters = np.rint(x * (2 / math.pi))
    r = x - quarters * _QUARTER_TURN - quarters * _QUARTER_TURN_REST
    square = r * r
    sine, cosine = r * _septic(_SIN, square), 1.0 + square * _septic(_COS, square)
    quadrant = quarters - 4.0 * np.rint(0.25 * quarters)  # One of -2, -1, 0, 1, 2.
    odd, sign = abs(quadrant) == 1.0, -1.0 if abs(quadrant) == 2.0 else 1.0
    return (quadrant * cosine if odd else sign * sine), (-quadrant * sine if odd else sign * cosine)


@kernel
def atan2(y: float, x: float) -> float:
    """The angle of the point (x, y), within 9e-16, for coordinates that are finite."""
    short, long = min(abs(x), abs(y)), max(abs(x), abs(y))
    turned = short > _TAN_SIXTEENTH * long  # Then measure from the diagonal.
    t = (short - long if turned else short) / (short + long if turned else long or 1.0)
    square = t * t
    eighth = (square * square) * (square * square)
    sixteenth = eighth * eighth
    rest = _septic(_ATAN[1], square) + sixteenth * _septic(_ATAN[2], square)
    angle = t * (_septic(_ATAN[0], square) + sixteenth * rest) + (math.pi / 4 if turned else 0.0)
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0.0 else angle, y)


@kernel
def clip(x: float, low: float, high: float) -> float:
    """`x`, kept within [low, high]. NaN stays NaN."""
    x = low if x < low else x
    return high if x > high else x


@kernel
def wrap(angle: float) -> float:
    """`angle`, moved by whole turns into [-pi, pi]."""
    return float(angle - 2 * math.pi * np.rint(angle * (0.5 / math.pi)))
