"""Running a sweep's batches on Dask distributed. Workers need rankone, and nothing of the user's."""

import contextlib
import functools
import pickle
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from rankone.algorithms import devices
from rankone.experiments.sweeps.batches import DIVERGENCE, Batch, Outcome, work
from rankone.experiments.sweeps.dispatch import Workers
from rankone.experiments.sweeps.fingerprint import is_users, versions
from rankone.experiments.sweeps.gpus import use_own_gpu
from rankone.experiments.sweeps.plan import Plan

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise ImportError('a cluster needs Dask: pip install "rankone[cluster]"') from error

_CONNECT_SECONDS = 10
_GPU = threading.Lock()  # A worker's threads take turns on it.
_unpacked = functools.lru_cache(4)(pickle.loads)  # So that a worker compiles a user's task once.


@contextlib.contextmanager
def remote(plan: Plan, scheduler: Any) -> Iterator[Workers]:
    """The workers of a scheduler's address, or of a `Client`, which stays open."""
    shapes, ours = _packed(plan), versions()
    with contextlib.ExitStack() as stack:
        client: Any = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            stack.enter_context(client)
        if not client.nthreads():
            warnings.warn("the scheduler has no workers yet; waiting for some", stacklevel=2)
        # Unlike scattered data, a task's result is made again if its worker dies.
        shared, sent = client.submit(bytes, shapes), dict[Any, str | None]()

        def slots() -> int:
            threads = client.nthreads().values()
            return max(1, len(threads) if plan.on_gpu else sum(threads))

        def submit(batch: Batch, _: Any) -> Any:
            worker = None
            if plan.on_gpu:  # The scheduler counts threads, so it would pile batches on one GPU.
                worker = min(client.nthreads(), key=list(sent.values()).count, default=None)
            where = {"workers": [worker], "allow_other_workers": True} if worker else {}
            pool = client.get_executor(pure=False, **where)
            future = pool.submit(_work, ours, shared, functools.partial(Batch, *batch))
            sent[future] = worker
            future.add_done_callback(sent.pop)
            return future

        try:
            yield Workers(submit, slots)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise ConnectionError(
                f"the cluster lost a batch ({error!r}). Finished runs are kept: the same command "
                "goes on from there"
            ) from error


def _packed(plan: Plan) -> bytes:
    """The shapes, with the code of the user's own modules in place of their names."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if str(getattr(module, "__file__", "")).endswith(".py")
        and module.__name__ == name
        and is_users(name)
        and name not in registered
    ]
    with contextlib.ExitStack() as stack:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(plan.shapes))


def _work(wanted: dict[str, str], shapes: bytes, batch: Any) -> tuple[Outcome, float]:
    """On a worker. `batch` is wrapped in a call, or Dask would search it for tasks."""
    if (found := versions()) != wanted:
        raise ValueError(f"a worker has {found}, but the sweep was started with {wanted}")
    warnings.filterwarnings("ignore", DIVERGENCE, RuntimeWarning)
    given: Batch = batch()
    if not devices.is_gpu(given.device):
        return work(_unpacked(shapes), given)
    with _GPU:
        use_own_gpu()
        return work(_unpacked(shapes), given)
