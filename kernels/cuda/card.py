"""The GPU that this thread uses: whether there is one, and what it has room for."""

from typing import Any

from numba import cuda

from rankone.kernels.cuda.porting import SIMULATED

_USUAL_SHARED = 48 * 1024  # A kernel must ask for more than this.


def trouble() -> str | None:
    """Why there is no GPU to use, if there is none."""
    if cuda.is_available():
        return None
    return " ".join(str(cuda.cuda_error() or "the driver reports no device").split())


def names() -> list[str]:
    """The GPUs that this process sees, by names that are the same in every process."""
    return [str((gpu.device if SIMULATED else gpu).uuid) for gpu in cuda.gpus]


def select(index: int) -> None:
    cuda.select_device(index)


def shared_bytes() -> int:
    """The shared memory that one block may have."""
    if SIMULATED:
        return _USUAL_SHARED
    return int(cuda.get_current_device().MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)


def free_bytes() -> float:
    context = cuda.current_context()
    if not SIMULATED:
        context.deallocations.clear()  # numba frees arrays in batches.
    return float(context.get_memory_info()[0])


def grant_shared(kernel: Any, size: int) -> None:
    """Let a compiled kernel be launched with `size` bytes of shared memory."""
    if size > _USUAL_SHARED:
        from numba.cuda.cudadrv.driver import binding, driver

        (compiled,) = kernel.overloads.values()
        attribute = binding.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        handle, device = compiled.library.get_cufunc().handle, cuda.get_current_device().id
        driver.cuKernelSetAttribute(attribute, size, handle, device)
