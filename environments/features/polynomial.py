"""Polynomial features."""

import itertools
import math

from numpy.typing import ArrayLike

from rankone.environments import checks
from rankone.environments.features.base import FeatureMap, box, checked_size
from rankone.environments.records import record
from rankone.kernels import features


class Polynomial(FeatureMap):
    """Every monomial of total degree up to `degree`, in x scaled from [low, high] to [-1, 1].

    They come in order of degree: 1, x0, x1, x0^2, x0 x1, x1^2, ...
    """

    kind, kernel = "polynomial", features.monomials

    def __init__(self, low: ArrayLike, high: ArrayLike, degree: int = 2) -> None:
        lower, upper = box(low, high)
        degree, axes = checks.whole("degree", degree, 0), range(len(lower))
        size = checked_size(math.comb(len(lower) + degree, degree))
        terms = [
            t for n in range(degree + 1) for t in itertools.combinations_with_replacement(axes, n)
        ]
        index = {term: i for i, term in enumerate(terms)}
        params = record(
            parents=[index[term[:-1]] for term in terms],
            axes=[term[-1] if term else 0 for term in terms],
            centre=(lower + upper) / 2,
            reciprocals=2 / (upper - lower),
        )
        super().__init__(len(lower), size, params, low=lower, high=upper, degree=degree)
