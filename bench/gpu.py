"""The tests that need a card, then Dyna-LSTD-PA beside JAX on that card, in float64.

    pip install ".[dev]" "jax[cuda12]"
    python -m bench.gpu

Our time is a whole `learn` call, with the state's way to the card and back. JAX's state and its
random numbers are on the card before its clock starts, and it takes its best `unroll`.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The card is shared with numba.

CASES = ("pole", 16_384), ("pole", 128), ("pendulum", 4096), ("pendulum", 128)


def _rate(prepare, seconds):
    """Steps a second. prepare(steps) gives the call to time, and steps grow until it is long."""
    steps = 16
    while True:
        call = prepare(steps)
        began = time.perf_counter()
        call()
        taken = time.perf_counter() - began
        if taken >= seconds / 2:
            return steps / taken
        steps *= 4


def limits(size):
    """Measured: float64 operations a second outside the tensor cores, and bytes a second."""
    from numba import cuda

    @cuda.jit
    def multiply_add(values, rounds):
        i = cuda.grid(1)
        x = values[i]
        a, b, c, d = x, 2 * x, 3 * x, 4 * x
        for _ in range(rounds):
            for _ in range(16):
                a, b, c, d = a * x + x, b * x + x, c * x + x, d * x + x
        values[i] = 0.5 + 0.0 * (a + b + c + d)

    values = cuda.to_device(np.full(size, 0.5))

    def seconds(rounds):
        began = time.perf_counter()
        multiply_add[size // 256, 256](values, rounds)
        cuda.synchronize()
        return time.perf_counter() - began

    arithmetic, memory = (min(seconds(rounds) for _ in range(5)) for rounds in (64, 0))
    return 2 * 64 * 64 * size / arithmetic, 16 * size / memory


def compare(task, runs, seconds):
    """Steps a second for us and for JAX, and each step's operations and bytes of global memory."""
    import jax.numpy as jnp

    import rankone
    from bench.peers import jax_learners, online
    from rankone.algorithms.gpu import program_for
    from rankone.kernels.cuda import card

    one = online.plain_agent("dyna-lstd-pa", task)
    peers = {f"JAX x{unroll}": jax_learners.dyna_lstd_pa(one, unroll) for unroll in (1, 4)}
    online.check_peers("dyna-lstd-pa", task, peers, device="cuda")
    rng = np.random.default_rng(0)

    def theirs(peer, steps):
        noise = rng.uniform(-15, 15, (runs, steps)) * (task == "pole")
        given = jnp.asarray(rng.normal(size=(runs, steps, 1))), jnp.asarray(noise)
        peer(*given)  # Each length is compiled.
        return lambda: peer(*given)

    def ours(steps):
        agent = rankone.DynaLSTDPA(task, runs=runs)
        agent.learn(steps=1, device="cuda", progress=False)
        return lambda: agent.learn(steps=steps, device="cuda", progress=False)

    best = max(_rate(lambda n, peer=peer: theirs(peer, n), seconds) for peer in peers.values())
    job = one.rollout(steps=1).pinned.job
    outside = program_for(job, one.problem.task, one.features, card.shared_bytes()).outside
    # Three multiply-adds for each element of two whole matrices and of two halves.
    return runs * _rate(ours, 4 * seconds), runs * best, 18 * one.features.size**2, 2 * outside


def table(cases=CASES, seconds=2.0, size=1 << 27):
    arithmetic, bandwidth = limits(size)
    print(f"Limits: {arithmetic / 1e12:.1f} TFLOP/s, {bandwidth / 1e12:.2f} TB/s")
    print("| Task | Runs | rankone, steps/s | JAX | Ratio | Of arithmetic | Of bandwidth |")
    print("|---|---|---|---|---|---|---|")
    for task, runs in cases:
        ours, theirs, operations, moved = compare(task, runs, seconds)
        rates = f"{ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f}x"
        shares = f"{ours * operations / arithmetic:.1%} | {ours * moved / bandwidth:.1%}"
        print(f"| {task} | {runs:,} | {rates} | {shares} |", flush=True)


def main(*, tests: bool = True) -> None:
    import jax
    from numba import config, cuda

    import rankone
    from rankone.algorithms.devices import check_gpu

    try:
        check_gpu()
    except rankone.DeviceError as error:
        sys.exit(str(error))
    if config.ENABLE_CUDASIM or jax.default_backend() != "gpu":
        sys.exit('Both sides need the card: unset NUMBA_ENABLE_CUDASIM, and install "jax[cuda12]".')
    folder = Path(__file__).parent.parent / "tests" / "gpu"
    if tests and subprocess.call([sys.executable, "-m", "pytest", "-m", "card", folder]):
        sys.exit("The tests failed.")
    print(cuda.get_current_device().name)
    table()


if __name__ == "__main__":
    import cyclopts

    cyclopts.run(main)
