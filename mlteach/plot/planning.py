"""Power or precision against a study's design."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mlteach.errors import MlteachError, listing
from mlteach.plot import style

INPUTS = {"groups": "Groups (count)", "size": "Rows in each group (count)", "effect": "True effect"}
ERRORS = {"power": "mc_error", "margin": "margin_error"}
_KEYS = {"groups": "{:,} groups", "size": "{:.4g} rows each", "effect": "effect {:.3g}"}


def power_axis(ax: Axes) -> None:
    """A vertical axis of power, with the customary target of 80%."""
    ax.axhline(0.8, color=style.FAINT, linewidth=1, zorder=0)
    ax.set(ylim=(0, 1.03), ylabel="Power (share of studies)")
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def power(table: pd.DataFrame, x: str | None = None, y: str = "power", ax: Axes | None = None) -> Axes:
    """Draw a table from `mt.power`, with bars of two Monte Carlo errors each way.

    `y` is "power" or "margin". `x` is "groups", "size" or "effect": by default the one with most values.
    Each combination of the others gets a line.
    """
    if y not in ERRORS or x not in (None, *INPUTS):
        raise MlteachError(f"`x` is one of {listing(INPUTS)}, and `y` one of {listing(ERRORS)}.")
    if not isinstance(table, pd.DataFrame) or table.empty or not {"term", *INPUTS, y, ERRORS[y]} <= set(table):
        raise MlteachError("Pass the table that `mt.power` returns, as in `mt.power(fit, groups=[10, 20, 40])`.")
    counts = table.groupby("term")[list(INPUTS)].nunique().max()
    x = x or counts.idxmax()
    by = [name for name in INPUTS if name != x and counts[name] > 1 and (name, y) != ("effect", "margin")]
    several = table["term"].nunique() > 1
    ax, lines = style.axes(ax), table.sort_values(x).groupby(["term", *by])
    drawn = []
    for (key, rows), series, marker in zip(lines, cycle(style.SERIES), cycle("os^Dv<>")):
        names = [style.plain(key[0])] * several + [_KEYS[name].format(rows[name].iloc[0]) for name in by]
        look: dict[str, Any] = {**series, "marker": marker, "markersize": 4, "capsize": 2}
        drawn.append((ax.errorbar(rows[x], rows[y], 2 * rows[ERRORS[y]], **look), ", ".join(names)))
    if several or by:
        ax.legend(*zip(*drawn, strict=True), frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    if y == "power":
        power_axis(ax)
    else:
        ax.set(ylim=(0, None), ylabel="Margin of error (units of the effect)")
    if x != "effect":
        ax.set_xlim(left=0)
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    terms = ", ".join(table["term"].unique())
    ax.set(xlabel=INPUTS[x], title="" if several else f"Effect of {style.plain(terms)}")
    show = "{:.0%}".format if y == "power" else style.number
    return style.finish(
        ax,
        f"Simulated {y} for {terms} against {INPUTS[x].removesuffix(' (count)').lower()}"
        f"{', with a line for each ' + ' and '.join(by) if by else ''}. "
        f"It ranges from {show(table[y].min())} to {show(table[y].max())}.",
    )
