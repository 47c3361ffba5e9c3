"""Helpers for a course on multilevel linear models. Each is imported when it is first used."""

from importlib import import_module
from typing import Any

from mlteach.errors import MlteachError

_HOMES = {
    "load": "inputs.datasets",
    "read": "inputs.files",
    "lmer": "models.multilevel",
    "model": "models.population",
    "pooled": "models.least_squares",
    "separate": "models.least_squares",
    "two_stage": "models.two_stage",
    "last_value": "models.two_stage",
    "compare": "models.compare",
    "table": "models.table",
    "anova": "models.anova",
    "pseudo_r2": "models.explained",
    "group_center": "inputs.centring",
    "posterior": "models.posterior",
    "r2": "models.explained",
    "influence": "models.influence",
    "confint": "models.intervals",
    "power": "models.power",
    "exercise": "course.exercises.checks",
}
__all__ = ["MlteachError", "explore", "plot", *_HOMES]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name in ("plot", "explore"):
        return import_module(f"mlteach.{name}")
    if name in _HOMES:
        return getattr(import_module(f"mlteach.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'mlteach' has no attribute {name!r}")
