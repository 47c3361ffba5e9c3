"""How far a fit can be trusted: the influence of each group, and intervals for parameters and group effects."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlteach.engine.batched import Array, Codes
from mlteach.engine.likelihood import Solution
from mlteach.engine.moments import reduce, stack
from mlteach.engine.problem import Problem
from mlteach.errors import MlteachError, listing
from mlteach.inputs.design import Grouping
from mlteach.models.bands import target
from mlteach.models.base import Rows, check_level, t_quantile
from mlteach.models.multilevel import MultilevelFit
from mlteach.models.population import Seed
from mlteach.models.profile import profile_limits
from mlteach.models.refits import Refits, batches

MOST_WORK = 300_000_000  # groups left out, times the size of one refit


def checked_grouping(fit: Any, group: str | None = None) -> Grouping:
    """The named factor of an `lmer` fit, or else the one with the fewest groups, where each counts for most."""
    if not isinstance(fit, MultilevelFit):
        raise MlteachError("This check needs a multilevel fit, such as `mt.lmer('y ~ x + (1 | group)', data)`.")
    if fit.chosen:
        raise MlteachError("This model's SDs were chosen with `at`, not estimated. Check the fit that it came from.")
    return fit.design.groupings[-1] if group is None else fit.grouping(group)


def names(levels: pd.Index) -> list[str]:
    """Groups' labels as text. One that is a combination of columns keeps its parts apart."""
    return [", ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in levels]


def refit_rows(fit: MultilevelFit, subsets: Sequence[Any], y: Array | None = None) -> tuple[Refits, Array, Array]:
    """Refit to each mask of rows. Also returns their `parameters`, (parameters, batch), and Cook's distances.

    The columns stay those of the full fit, so every coefficient keeps its meaning. What the rows cannot tell is NaN.
    """
    problem, parts, blind = fit.problem, [], []
    for rows in subsets:
        part, x = reduce(problem, None if y is None else problem.standardise(y[:, None]), rows), problem.x[rows]
        sizes, axes = np.linalg.eigh(x.T @ x / problem.nobs)
        blind.append(unseen := axes[:, sizes < 1e-11])
        # One made-up row pins down each combination of fixed effects that lost its data, and changes nothing else.
        part.within[problem.xy, problem.xy][:-1, :-1, 0, 0] += unseen @ unseen.T
        parts.append(replace(part, nobs=part.nobs + unseen.shape[1] * fit.reml))
    refits = Refits(problem, stack(parts), fit.reml)
    values, distances = fit.tabulate(refits).to_numpy(copy=True).T, np.zeros(len(parts))
    moves = np.linalg.solve(problem.x_scale, refits.fixed - fit.fixed.to_numpy()[:, None]) / fit.sigma
    for member, unseen in enumerate(blind):
        # Cook's distance is the mean squared move, in standard errors, over the directions that can be estimated.
        seen = np.linalg.qr(unseen, mode="complete")[0][:, unseen.shape[1] :]
        move, covariance = moves[:, member] @ seen, seen.T @ fit.solution.fixed_covariance[:, :, 0, 0] @ seen
        distances[member] = move @ np.linalg.solve(covariance, move) / max(len(move), 1)
        lost = np.abs(problem.x_scale @ unseen).sum(1) > 1e-9 * np.abs(problem.x_scale).sum(1)
        values[: problem.p][lost, member] = np.nan
        if not _shows_variation(problem, subsets[member]):
            values[:, member] = distances[member] = np.nan
    return refits, values, distances


def _shows_variation(problem: Problem, rows: Any) -> bool:
    """Whether these rows leave every factor some differences that neither fixed effects nor noise could mimic."""
    for factor in problem.factors:
        codes = factor.codes[rows]
        present = np.flatnonzero(np.bincount(codes))
        if len(present) in (1, len(codes)):
            return False
        for column in factor.z[rows].T if len(present) <= problem.p else []:
            own = column[:, None] * (codes[:, None] == present)
            if np.allclose(problem.x[rows] @ np.linalg.lstsq(problem.x[rows], own, rcond=1e-8)[0], own):
                return False
    return True


def influence(fit: MultilevelFit, group: str | None = None, only: Sequence[Any] | None = None) -> pd.DataFrame:
    """Refit without each group in turn: a row for each, with its size, Cook's distance and the estimates without it.

    `group` names the factor, by default the one with the fewest groups. `only` lists some of its groups.
    Cook's distance is d'V⁻¹d / p, for the change d in the p fixed effects, whose covariance in the full fit is V.
    """
    grouping, problem = checked_grouping(fit, group), fit.problem
    codes = np.arange(len(grouping.levels)) if only is None else _find(grouping, only)
    work = fit.nobs + (len(fit.theta) + 1) * fit.moments.work * (1 + problem.crossed_count // 200)
    most = max(1, MOST_WORK // work)
    if len(codes) > most:
        raise MlteachError(
            f"Leaving out {len(codes):,} groups of `{grouping.name}` in turn would take too long: the limit for a "
            f"model of this size is {most:,}. Find extreme ones with `fit.group_effects()`, and list them in `only`."
        )
    parts, start = [], 0
    for count in batches(len(codes), problem, fit.moments):
        subsets = grouping.codes != codes[start : (start := start + count), None]
        _, values, distance = refit_rows(fit, list(subsets))
        parts.append(np.vstack([distance, values]))
    table = pd.DataFrame(np.hstack(parts).T, grouping.levels[codes], ["cooks_distance", *fit.parameters.index])
    essential = table.index[table.iloc[:, [*range(1, problem.p + 1), -1]].isna().any(axis=1)]
    if len(essential):
        warnings.warn(
            f"Without {listing(essential)} of `{grouping.name}`, part of the model cannot be estimated. "
            "Those estimates are blank: they rest wholly on that group.",
            stacklevel=2,
        )
    table.insert(0, "n_rows", np.bincount(grouping.codes)[codes], allow_duplicates=True)
    return table


def _find(grouping: Grouping, labels: Any) -> Codes:
    frame = pd.DataFrame(list(labels) if pd.api.types.is_list_like(labels) else [labels])
    if frame.shape[1] != len(grouping.columns):
        raise MlteachError(f"`only` is a list of groups of `{grouping.name}`, such as {grouping.levels[:2].tolist()}.")
    return grouping.locate({name: frame[place] for place, name in enumerate(grouping.columns)})


def confint(
    fit: MultilevelFit, level: float = 0.95, method: str = "profile", n: int = 1000, seed: Seed = 1
) -> pd.DataFrame:
    """An interval for every parameter, SDs and correlations included: `estimate`, `conf_low` and `conf_high`.

    "profile" keeps the values that a likelihood-ratio test would accept, with `tidy`'s intervals for fixed effects.
    "bootstrap" refits `n` simulated studies. SDs and correlations get the percentiles of their estimates, and fixed
    effects those of their t statistics. With few groups the percentiles of a group SD run low.
    """
    checked_grouping(fit)
    tails, p, tidy = [(1 - check_level(level)) / 2, (1 + level) / 2], len(fit.terms), fit.tidy(level)
    limits = tidy[["conf_low", "conf_high"]].to_numpy(copy=True)
    if method == "profile":
        limits[p:] = profile_limits(fit, level)
    elif method == "bootstrap":
        parts = []
        for responses in fit.simulations(n, seed):
            refits = fit.refit(responses)
            statistics = (fit.fixed.to_numpy()[:, None] - refits.fixed) / refits.tests[0]
            parts.append(np.vstack([statistics, fit.layout.values(refits.theta, refits.sigma)]))
        values = pd.DataFrame(np.hstack(parts).T)
        if (usable := values.iloc[:, -1].count()) * tails[0] < 1 - 1e-9:
            raise MlteachError(f"{usable:,} refits are too few to find the ends of this interval. Raise `n`.")
        if usable < n:
            warnings.warn(f"{n - usable:,} of {n:,} refits did not converge, and are left out.", stacklevel=2)
        limits[:] = values.quantile(tails).T
        limits[:p] = tidy[["estimate"]][:p].to_numpy() + limits[:p] * tidy[["std_error"]][:p].to_numpy()
    else:
        raise MlteachError(f"`method` is `profile` or `bootstrap`. Got {method!r}.")
    return fit.parameters.rename_axis("term").to_frame("estimate").assign(conf_low=limits[:, 0], conf_high=limits[:, 1])


def group_intervals(fit: MultilevelFit, group: str | None = None, level: float = 0.95) -> pd.DataFrame:
    """Each group's predicted effects, with standard errors and intervals: a row for each group and term.

    The errors are lme4's conditional SDs, which take the fixed effects and the variance components as known.
    """
    grouping, parts = checked_grouping(fit, group), []
    known = Problem(fit.problem.x[:, :0], fit.problem.y, fit.problem.factors)  # no fixed effects are left in doubt
    solution, size = Solution(known, reduce(known), fit.theta), len(grouping.levels)
    for term, effects in fit.group_effects(grouping.name).items():
        groupings = fit.design.groupings
        z = [np.tile([g is grouping and name == term for name in g.terms], (size, 1)) for g in groupings]
        rows = Rows(fit.data, None, np.empty((size, 0)), z, [np.arange(size) * (g is grouping) for g in groupings])
        error = np.sqrt(target(known, rows, False)(solution)[1][:, 0]) * fit.sigma / known.y_scale
        parts.append(pd.DataFrame({"term": term, "estimate": effects, "std_error": error}))
    table = pd.concat(parts)
    reach = t_quantile(np.inf, level) * table["std_error"].to_numpy()
    return table.assign(conf_low=table["estimate"] - reach, conf_high=table["estimate"] + reach)
