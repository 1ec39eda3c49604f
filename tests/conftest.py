import math

from hypothesis import HealthCheck, settings

from rankone.algorithms import loops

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
