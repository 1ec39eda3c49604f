"""Integration of second-order dynamics."""

from typing import Any

from rankone.kernels.jit import kernel


@kernel
def runge_kutta(
    acceleration: Any, position: float, rate: float, drive: float, params: Any
) -> tuple[float, float]:
    """One classical RK4 step of `params.dt`, for acceleration(position, rate, drive, params)."""
    step = params.dt
    half = 0.5 * step
    first = acceleration(position, rate, drive, params)
    rate2 = rate + half * first
    second = acceleration(position + half * rate, rate2, drive, params)
    rate3 = rate + half * second
    third = acceleration(position + half * rate2, rate3, drive, params)
    rate4 = rate + step * third
    fourth = acceleration(position + step * rate3, rate4, drive, params)
    return (
        position + step / 6 * (rate + 2 * rate2 + 2 * rate3 + rate4),
        rate + step / 6 * (first + 2 * second + 2 * third + fourth),
    )
