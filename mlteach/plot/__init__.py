"""Figures of a fit, each in one call. A figure with one panel takes `ax=`."""

from mlteach.plot.arrows import plane
from mlteach.plot.diagnostics import caterpillar, influence, quantiles, residuals
from mlteach.plot.intervals import coefficients
from mlteach.plot.lines import average, panels, strips
from mlteach.plot.planning import power
from mlteach.plot.posterior import densities, predictive_check, traces
from mlteach.plot.style import COLOURS, LINES, describe, figure, labels, large_type
from mlteach.plot.uncertainty import effects, prediction, spaghetti

__all__ = [
    "COLOURS",
    "LINES",
    "average",
    "caterpillar",
    "coefficients",
    "densities",
    "describe",
    "effects",
    "figure",
    "influence",
    "labels",
    "large_type",
    "panels",
    "plane",
    "power",
    "prediction",
    "predictive_check",
    "quantiles",
    "residuals",
    "spaghetti",
    "strips",
    "traces",
]
