"""The widgets: figures that follow their sliders."""

from mlteach.explore.composite import terms
from mlteach.explore.estimators import ml_reml
from mlteach.explore.false_positives import clustering
from mlteach.explore.fan import covariance
from mlteach.explore.layouts import layout
from mlteach.explore.outlier import influence
from mlteach.explore.planning import power
from mlteach.explore.pooling import shrinkage
from mlteach.explore.prior_scale import prior
from mlteach.explore.targets import bands
from mlteach.explore.two_slopes import within_between

__all__ = [
    "bands",
    "clustering",
    "covariance",
    "influence",
    "layout",
    "ml_reml",
    "power",
    "prior",
    "shrinkage",
    "terms",
    "within_between",
]
