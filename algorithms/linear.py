"""Solving the linear systems of policy evaluation, singular ones included."""

import numpy as np

from rankone.kernels.jit import Array, Matrix, Vector

_ROUNDING = 2.0**-52
_MOST_DOUBLINGS = 40


class DivergenceError(ValueError):
    """The weights grow without bound."""


def symmetric(lower: Matrix) -> Matrix:
    """The symmetric matrix that agrees with `lower` on and below the diagonal."""
    return np.where(np.tri(len(lower), dtype=np.bool_), lower, lower.T)


def solve(matrix: Matrix, target: Array) -> Array:
    """x with matrix x = target, by LU; if that is singular, the least-squares x of least length.

    The matrix is first scaled to a unit diagonal, so the features' units do not decide which.
    """
    from scipy.linalg import lapack

    if not (np.isfinite(matrix).all() and np.isfinite(target).all()):
        raise DivergenceError("the sums overflowed. Lower lam, or clip the importance ratios")
    diagonal = np.sqrt(np.abs(matrix.diagonal()))
    scales = 1 / np.where(diagonal > 1e-150, diagonal, 1.0)
    scaled = matrix * scales
    scaled *= scales[:, None]
    target = (target.T * scales).T
    # LAPACK reads a C-ordered matrix as its transpose.
    factors, pivots, _ = lapack.dgetrf(scaled.T, overwrite_a=True)
    sizes = np.abs(factors.diagonal())
    if sizes.min() > 16 * len(matrix) * _ROUNDING * sizes.max():
        solution = lapack.dgetrs(factors, pivots, target, trans=1)[0]
    else:
        solution = np.linalg.lstsq(
            matrix * scales * scales[:, None], target, 16 * len(matrix) * _ROUNDING
        )[0]
    return np.asarray((solution.T * scales).T)


def lspe(
    gram: Matrix,
    matrix: Matrix,
    target: Vector,
    start: Vector,
    step_size: float = 1.0,
    iterations: int | None = None,
) -> Vector:
    """Repeat w <- w + step_size * gram^-1 (target - matrix w) from `start` (Bertsekas and Ioffe).

    Without `iterations`, it goes on until w settles. The map is then composed with itself, so
    2^k iterations cost k matrix products.
    """
    solved = step_size * solve(gram, np.column_stack([matrix, target]))
    contraction, shift, weights = np.eye(len(gram)) - solved[:, :-1], solved[:, -1], start
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(iterations or _MOST_DOUBLINGS):
            weights, change = contraction @ weights + shift, weights
            change = weights - change
            if not np.abs(weights).max() < 1e100:
                break
            if iterations is None:
                if abs(change @ gram @ change) <= 1e-20 * abs(weights @ gram @ weights):
                    return weights
                contraction, shift = contraction @ contraction, contraction @ shift + shift
        else:
            if iterations:
                return weights
    raise DivergenceError(
        "LSPE does not converge on these samples, which can happen when they are few or "
        "off-policy. LSTD solves the same equations directly"
    )
