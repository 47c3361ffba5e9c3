"""Judge a plain answer against a key that does not contain the answer.

A number x with tolerance t is sealed by laying a grid of step 2t with a point on x. The key keeps the step,
the grid's offset from zero and a hash of which point it is, so a value matches when it is within t of x.
"""

import hashlib
import json
import math
from collections.abc import Iterable
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

from mlteach.course.exercises.master import Question
from mlteach.errors import MlteachError, listing

RELATIVE = 0.004  # rounded up to a power of two, so that the step does not give the number away
LOGLIK = 0.02


class Verdict(NamedTuple):
    state: str  # right, wrong, mistake (a listed one), form, blank, or recorded (to be marked later)
    message: str = ""


def key_entry(question: Question, right: list[Any], mistakes: list[tuple[Any, str]]) -> dict[str, Any]:
    """Seal the plain values of a question's right answers and listed mistakes."""
    form: dict[str, Any] = {}
    if question.kind == "table":
        columns, labels = right[0]["columns"], right[0]["labels"]
        rows = len(next(iter(columns.values()), []))
        form = {"columns": list(columns), "labels": [name for name, _ in labels], "rows": rows}
    if question.kind == "text":
        return {"form": form}
    return {
        "form": form,
        "right": [seal for value in right for seal in _seals(question, form, value)],
        "mistakes": [[_seals(question, form, value), hint] for value, hint in mistakes],
    }


def judge(question: Question, entry: dict[str, Any], answer: dict[str, Any]) -> Verdict:
    """The verdict on what `read_answer` returned. An entry with only a `form` confirms only that."""
    if "value" not in answer:
        return Verdict("form", str(answer["problem"])[:500]) if answer else Verdict("blank")
    form = entry["form"]
    try:
        cells = _cells(question, form, answer["value"])
    except MlteachError as error:
        return Verdict("form", str(error))
    readings = [cells]
    if len(form.get("labels", [])) == 1 and answer["value"].get("row_numbers"):  # they may be labels with no name
        with suppress(MlteachError):
            readings.append(
                _cells(question, form, answer["value"] | {"labels": [["", answer["value"]["row_numbers"]]]})
            )
    if any(_matches(seal, reading) for seal in entry.get("right", []) for reading in readings):
        return Verdict("right")
    for seals, hint in entry.get("mistakes", []):
        if any(_matches(seal, cells) for seal in seals):
            return Verdict("mistake", hint)
    if form and (rows := len(next(iter(_upright(form, answer["value"])["columns"].values())))) != form["rows"]:
        return Verdict("form", f"`{question.name}` has {rows:,} rows, and should have {form['rows']:,}.")
    return Verdict("wrong", question.hint) if "right" in entry else Verdict("recorded")


def _cells(question: Question, form: dict[str, Any], value: Any, labelled: bool = True) -> list[Any]:
    """An answer as a flat list of text and numbers, in an order that does not depend on how it was written."""
    match question.kind:
        case "table":
            return _table(question, form, _upright(form, value), labelled)
        case "model":
            size = f"{value['rows']} {value['variances']}"
            return [size, value["loglik"], *(estimate for estimate, _ in value["fixed"])]
        case "function":
            return [cell for result in value for cell in [*result, "|"]]
        case "choice" | "formula":
            return list(value)
    return [value]


def _upright(form: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Where one column is wanted, the same values laid out as one row become that column."""
    columns = table["columns"]
    if form["columns"] == [""] and len(columns) > 1 and list(map(len, columns.values())) == [1] * form["rows"]:
        return {"columns": {"": [values[0] for values in columns.values()]}, "labels": [["", list(columns)]]}
    return table


def _table(question: Question, form: dict[str, Any], table: dict[str, Any], labelled: bool) -> list[Any]:
    """Rows in the order of their labels, where both sides have labels, and otherwise as they stand."""
    columns, levels = table["columns"], table["labels"]
    named = dict(levels) | columns
    labels = [values for _, values in levels]
    if form["labels"] and all(name and name in named for name in form["labels"]):  # the labels, by their names
        labels = [named[name] for name in form["labels"]]
        columns = {name: values for name, values in columns.items() if name not in form["labels"]}
    elif not labels and len(columns) == len(form["labels"]) + len(form["columns"]):  # after `reset_index`
        names = [name for name in columns if name not in form["columns"]][: len(form["labels"])]
        labels = [columns[name] for name in names]
        columns = {name: values for name, values in columns.items() if name not in names}
    unnamed = all(name.isdigit() for name in columns) or all(name.isdigit() for name in form["columns"])
    if form["columns"] != [""] and all(name in named for name in form["columns"]):  # the columns, by their names
        chosen = [named[name] for name in form["columns"]]
    elif len(columns) == len(form["columns"]) and (unnamed or len(columns) == 1):  # or by their places
        chosen = list(columns.values())
    else:
        wanted = "one column of values" if form["columns"] == [""] else f"the columns {listing(form['columns'])}"
        raise MlteachError(f"`{question.name}` should have {wanted}.")
    rows = [list(row) for row in zip(*chosen, strict=True)]
    if labelled and labels and form["labels"]:
        # Unnamed levels may come in any order. The order of their parts only tells (1, 2) from (2, 1).
        tags = [[str(part).removesuffix(".0") for part in tag] for tag in zip(*labels, strict=True)]
        tagged = [(str(sorted(tag)), tag, row) for tag, row in zip(tags, rows, strict=True)]
        rows = [[tag, *row] for tag, _, row in sorted(tagged, key=lambda item: item[:2])]
    return [cell for row in rows for cell in row]


def _split(cells: list[Any]) -> tuple[list[Any], list[Any]]:
    """The text, with None in the place of each finite number, and those numbers."""
    words = [None if isinstance(cell, int | float) and abs(cell) < 1e100 else str(cell) for cell in cells]
    return words, [cell for cell, word in zip(cells, words, strict=True) if word is None]


def _hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _exactly(words: list[Any], numbers: Iterable[float]) -> str:
    return _hash(words, [f"{number + 0.0:.10g}" for number in numbers])


def _seals(question: Question, form: dict[str, Any], value: Any) -> list[dict[str, Any]]:
    """A table with labels is sealed twice, because an answer may have them or only the values in order."""
    seals = []
    for labelled in {bool(form.get("labels")), False}:
        words, numbers = _split(_cells(question, form, value, labelled))
        typical = median([abs(x) for x in numbers if x] or [1e-4])
        floors = [typical / 50] * len(numbers)  # a smaller number gets the tolerance of this one
        hashes = []
        if question.kind == "model":  # optimisers differ by a small part of a standard error
            floors = [0, *(5 * error for estimate, error in value["fixed"] if math.isfinite(estimate))]
        elif question.tolerance is None:  # rounded to whole numbers, two digits or two decimals, or finer
            fewest_decimals = 2 if 0.01 <= typical < 0.1 else max(0, 1 - math.floor(math.log10(typical)))
            hashes = [
                _exactly(words, (round(x, d) for x in numbers)) for d in range(fewest_decimals, fewest_decimals + 5)
            ]
            if max(map(abs, numbers), default=0) < 100:
                hashes += [_exactly(words, (float(f"{x:.{digits}g}") for x in numbers)) for digits in (2, 3)]
        within = [
            1e-6 if isinstance(x, int) else 2.0 ** math.ceil(math.log2(RELATIVE * max(abs(x), floor, 1e-90)))
            for x, floor in zip(numbers, floors, strict=True)
        ]
        if question.kind == "model":
            within[0] = question.tolerance or LOGLIK
        elif question.tolerance is not None:
            within = [max(question.tolerance, 1e-9)] * len(numbers)
        grid = [(2 * t, round(x / (2 * t) % 1, 3)) for x, t in zip(numbers, within, strict=True)]
        seals.append({"grid": grid, "hashes": [_on_grid(grid, words, numbers), *hashes]})
    return seals


def _on_grid(grid: list[tuple[float, float]], words: list[Any], numbers: list[float]) -> str:
    return _hash(words, [round(x / step - offset) for x, (step, offset) in zip(numbers, grid, strict=True)])


def _matches(seal: dict[str, Any], cells: list[Any]) -> bool:
    words, numbers = _split(cells)
    if len(numbers) != len(seal["grid"]):
        return False
    return _on_grid(seal["grid"], words, numbers) in seal["hashes"] or _exactly(words, numbers) in seal["hashes"]
