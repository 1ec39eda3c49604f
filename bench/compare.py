"""rankone beside its peers, in one run, on one core and in float64.

    pip install ".[peers]"
    python -m bench.compare [WORD ...]

Words choose the cases whose names contain one. The result is a Markdown table, and a plot
with --plot FILE. The deep learners take about half an hour, and all the rest a few minutes.
"""

import os
from pathlib import Path

# Set before the libraries load: one thread each, and the BLAS kernels that suit the processor.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)
if os.environ.get("NUMBA_CPU_NAME") == "haswell":  # Hold the peers to AVX2 as well.
    os.environ.update(OPENBLAS_CORETYPE="Haswell", XLA_FLAGS="--xla_cpu_max_isa=AVX2")
os.environ.pop("OPENBLAS_L2_SIZE", None)

# A case with one of these ways is not a race with a peer, or is off the plot's scale.
BESIDES = {"dgemm", "one core", "general", "built in", "CartPole's step", "PPO"}


def main(*words: str, plot: Path | None = None) -> None:
    from bench.peers import machine

    machine.pin(1)
    from bench.peers import deep, offline, online

    ratios = {}
    print("| Case | rankone, ns | Peers, ns | Over the best peer |\n|---|---|---|---|")
    for case, sizes in (machine.CASES | online.CASES | offline.CASES | deep.CASES).items():
        for size in sizes:
            name = f"{case.__name__.replace('_', ' ')} {size or ''}".strip()
            if words and not any(word in name for word in words):
                continue
            times = case(size) if size else case()
            ours = times.pop("rankone", None)
            peers = ", ".join(f"{way} {nanoseconds(time)}" for way, time in times.items())
            if ours is None:
                print(f"| {name} | | {peers} | |", flush=True)
                continue
            ratio = min(times.values()) / ours
            print(f"| {name} | {nanoseconds(ours)} | {peers} | {ratio:,.2f}x |", flush=True)
            if not times.keys() & BESIDES:
                ratios[name] = ratio
    if plot:
        draw(ratios, plot)


def nanoseconds(seconds: float) -> str:
    return f"{seconds * 1e9:,.0f}" if seconds >= 1e-7 else f"{seconds * 1e9:.3g}"


def draw(ratios: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 0.8 + 0.19 * len(ratios)), dpi=90, layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Speed over the best peer")
    colours = ["#2a6fbb" if ratio >= 1 else "#e08214" for ratio in ratios.values()]
    axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.axvline(2, color="grey", linestyle=":")
    axes.set_xticks([0.5, 1, 2, 4, 8], ["0.5x", "1x", "2x", "4x", "8x"])
    axes.set(ylim=(len(ratios), -1), xlim=(0.4, 13))
    axes.minorticks_off()
    axes.tick_params(axis="y", labelsize=8)
    figure.savefig(path)


if __name__ == "__main__":
    import cyclopts

    cyclopts.run(main)
