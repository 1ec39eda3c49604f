"""A user's own feature map."""

from collections.abc import Callable
from typing import Any

from rankone.environments import checks
from rankone.environments.features.base import FeatureMap, checked_size
from rankone.environments.records import record
from rankone.environments.user_code import compile_user
from rankone.kernels import features
from rankone.kernels.jit import Vector
from rankone.kernels.pointers import VECTOR


class CustomFeatures(FeatureMap):
    """`function(x, out)`, plain or njit, which writes `size` features into the zeros of `out`.

    If `inputs` is given, observations of another size are refused.
    """

    kind, kernel, may_raise = "custom", features.custom, True

    def __init__(
        self, function: Callable[[Vector, Vector], None], size: int, inputs: int | None = None
    ) -> None:
        size = checked_size(checks.whole("size", size))
        inputs = None if inputs is None else checks.whole("inputs", inputs)
        self._function = compile_user(function, "the feature map", "f(x, out)", (VECTOR, VECTOR))
        if str(self._function.nopython_signatures[0].return_type) != "none":
            raise TypeError("the feature map must write its features into `out`, not return them")
        super().__init__(inputs, size, record(size=size))
        self._arguments["size"] = size

    def _parts(self) -> dict[str, Any]:
        return {"user_map": self._function}
