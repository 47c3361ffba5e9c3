"""Profile-likelihood intervals for SDs and correlations.

The ends of an interval are a parameter's least and greatest values over all the models whose deviance is within
a chi-square quantile of the best (Neale and Miller 1997). So each end is one constrained search.
"""

from functools import lru_cache

import numpy as np
from scipy import optimize, special

from mlteach.engine.batched import Array
from mlteach.engine.likelihood import Solution
from mlteach.engine.moments import condense
from mlteach.errors import MlteachError
from mlteach.models.multilevel import MultilevelFit


def profile_limits(fit: MultilevelFit, level: float) -> Array:
    """(SDs and correlations, 2), from the likelihood that the fit maximised: REML or ML."""
    problem, layout, moments = fit.problem, fit.layout, condense(fit.problem, fit.moments)
    allowed = special.chdtri(1, 1 - level) - 2 * fit.loglik
    # A point is theta and the log of sigma, in steps of very roughly a standard error from the fit.
    centre = np.append(fit.theta, np.log(fit.sigma))
    sizes = problem.natural_size(fit.theta)[:, 0] / np.sqrt(problem.factors[-1].size)
    step = np.append(sizes, fit.nobs**-0.5)

    @lru_cache(1)
    def slack(*point: float) -> tuple[float, Array]:
        """How much further the deviance may rise, and the gradient of that."""
        place = centre + step * point
        solution, variance = Solution(problem, moments, place[:-1, None]), np.exp(2 * place[-1:]) / problem.y_scale**2
        slope = np.append(solution.gradient(fit.reml, variance), 2 * solution.variance_gradient(fit.reml, variance))
        return allowed - solution.deviance(fit.reml, variance)[0], -slope * step

    def values(points: Array) -> Array:
        places = centre[:, None] + step[:, None] * points
        return layout.values(places[:-1], np.exp(places[-1]))

    def end(index: int, sign: int) -> float:
        nudges = 1e-5 * np.hstack([np.zeros((len(step), 1)), np.eye(len(step)), -np.eye(len(step))])
        power = 2 if sign < 0 and layout.names[index].startswith("sd") else 1  # an SD has a corner at zero
        unit = np.nanmax(np.ptp(values(1e5 * nudges)[index : index + 1] ** power, axis=1), initial=1e-300)

        def goal(point: Array) -> tuple[float, Array]:
            here, *around = -sign * values(point[:, None] + nudges)[index] ** power / unit
            return here, np.subtract(*np.split(np.array(around), 2)) / 2e-5

        inside = {"type": "ineq", "fun": lambda point: slack(*point)[0], "jac": lambda point: slack(*point)[1]}
        ends = []
        for start in np.random.default_rng(1).normal(0, 0.5, (3, len(step))):  # the region need not be convex
            found = optimize.minimize(goal, start, jac=True, method="SLSQP", constraints=inside, tol=1e-9)
            if slack(*found.x)[0] > -1e-4 and np.isfinite(found.fun):
                ends.append(0 if power == 2 and found.fun < 1e-5 else values(found.x[:, None])[index, 0])
        if not ends:
            raise MlteachError(f"The profile of `{layout.names[index]}` has no end in reach. Try `method='bootstrap'`.")
        return sign * max(sign * value for value in ends)

    limits = np.tile([-1.0, 1.0], (len(layout.names), 1))
    with np.errstate(all="ignore"):
        for index, (k, i, j) in enumerate([*layout.entries, (-1, 0, 0)]):
            # If an effect may not vary at all, its correlations may be anything.
            if i == j or all(limits[layout.entries.index((k, m, m)), 0] > 0 for m in (i, j)):
                limits[index] = end(index, -1), end(index, 1)
    return limits
