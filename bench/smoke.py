"""Run each asv benchmark once, with the first of its parameters, to check that it still works.

    python -m bench.smoke

asv's own quick run starts a process for each case, which takes far longer.
"""

import contextlib
import subprocess
import sys
from pathlib import Path

from asv_runner.discovery import disc_benchmarks


def main() -> None:
    count = 0
    for benchmark in disc_benchmarks(str(Path(__file__).parent)):
        benchmark.set_param_idx(0)
        if benchmark.do_setup():  # It asked to be skipped.
            continue
        with contextlib.ExitStack() as stack:
            stack.callback(benchmark.do_teardown)
            result = benchmark.func(*benchmark._current_params)
            if "timeraw_" in benchmark.name:
                code = result if isinstance(result, str) else "\n".join(reversed(result))
                subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)
        count += 1
    if not count:
        sys.exit("asv found no benchmarks")
    print(f"Ran {count} benchmarks")


if __name__ == "__main__":
    main()
