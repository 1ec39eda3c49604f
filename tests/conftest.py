import math

import pytest
from hypothesis import HealthCheck, settings

from rankone.algorithms import loops
from rankone.algorithms.devices import DeviceError, check_gpu

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# Which loop a test gets must not depend on how busy the machine is.
loops.WORTH_LOADING = math.inf


def pytest_runtest_setup(item):
    if item.get_closest_marker("card"):
        try:
            check_gpu()
        except DeviceError as error:
            pytest.skip(str(error))
