"""Settings that every test shares."""

from hypothesis import HealthCheck, settings

# The same examples on every run. `--hypothesis-profile thorough` searches further, at random.
_UNTIMED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=25, derandomize=True, **_UNTIMED)
settings.register_profile("thorough", max_examples=1000, derandomize=False, **_UNTIMED)
settings.load_profile("quick")
