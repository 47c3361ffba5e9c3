"""Sliders, tick boxes and lists, in one look."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets as widgets

from mlteach.plot import style


def _look(label: str) -> dict[str, Any]:
    room = {"description_width": f"{max(9, 0.55 * len(label)):.1f}em"}
    return {"description": label, "style": room, "layout": {"flex": "1 1 40%", "min_width": "22em"}}


def steps(label: str, values: Iterable[float], value: float, show: Callable[[float], str] = style.number) -> Any:
    """A slider through any values, each written by `show`. One of its stops is exactly `value`."""
    stops = {show(number): number for number in [*values, value]}  # of stops written alike, the last stays
    options = sorted(stops.items(), key=lambda stop: stop[1])
    return widgets.SelectionSlider(options=options, value=value, **_look(label))


def toggle(label: str, value: bool = False) -> Any:
    """A tick box."""
    return widgets.Checkbox(value, description=label, indent=False, layout={"width": "auto"})


def choice(label: str, options: Iterable[str] | Mapping[str, Any], value: Any = None) -> Any:
    """A drop-down list, of values or of {label: value}. It starts at `value`, or at the first."""
    pairs = list(options.items()) if isinstance(options, Mapping) else [(name, name) for name in options]
    start = {} if value is None else {"value": value}
    return widgets.Dropdown(options=pairs, **start, **_look(label))
