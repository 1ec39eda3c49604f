"""Compiled kernels. Those named here work from Python and inside your own njit code."""

from rankone.kernels.dense import rbf, sherman_morrison, update_root, update_trace
from rankone.kernels.doors import SizeError
from rankone.kernels.elementary import clip, sincos, wrap
from rankone.kernels.inverse import Update
from rankone.kernels.random import integer, normal, streams, uniform
from rankone.kernels.tracking import (
    to_array,
    track_inverse,
    update_inverse,
    update_inverse_batch,
    update_symmetric,
    update_symmetric_batch,
)

__all__ = [
    "SizeError",
    "Update",
    "clip",
    "integer",
    "normal",
    "rbf",
    "sherman_morrison",
    "sincos",
    "streams",
    "to_array",
    "track_inverse",
    "uniform",
    "update_inverse",
    "update_inverse_batch",
    "update_root",
    "update_symmetric",
    "update_symmetric_batch",
    "update_trace",
    "wrap",
]
