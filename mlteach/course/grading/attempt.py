"""Mark one notebook: run it in a worker, then judge the plain values that it reported."""

import re
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from mlteach.course.exercises.answers import LONGEST_TEXT
from mlteach.course.exercises.master import Master, Question
from mlteach.course.exercises.seals import Verdict, judge
from mlteach.course.grading import GIGABYTES, SECONDS
from mlteach.course.grading.pool import Pool
from mlteach.errors import MlteachError

RESTARTS = 6
MOVED = "cells were moved"


@dataclass(frozen=True)
class Limits:
    seconds: float = SECONDS  # for each statement; a whole notebook gets RESTARTS + 2 times as long
    memory: int = GIGABYTES * 10**9
    rules: list[tuple[str, int]] | None = None  # what confined code may read; None runs it unconfined


@dataclass
class Attempt:
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # the written answers
    guides: dict[str, str] = field(default_factory=dict)  # the master's written answers
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # choices that were made right only after their check
    complete: bool = True


def attempt(
    pool: Pool, master: Master, cells: list[tuple[str, str]], solved: dict[str, Any], limits: Limits
) -> Attempt:
    """Run the cells on the data of `solved`. After a statement that hangs or crashes, start again without it."""
    code = [(f"cell {n}", source) for n, (kind, source) in enumerate(cells, 1) if kind == "code" and source.strip()]
    notes, restored = _rearrangements(master, [source.strip() for _, source in code])
    job: dict[str, Any] = {
        "exercise": master.name,
        "handle": master.handle,
        "variant": solved["variant"],
        "questions": list(map(asdict, master.questions)),
        "varies": master.varies,
        "cells": code,
        "restored": restored,
        "rearranged": bool(restored) or MOVED in notes,
        "skip": [],
        "memory": limits.memory,
        "rules": limits.rules,
    }
    deadline = time.monotonic() + (RESTARTS + 2) * limits.seconds + 30  # with time for a worker to start
    while True:
        events, ending = pool.run(job, limits.seconds, deadline - time.monotonic(), master.files)
        steps = [event for event in events if "step" in event]
        if not steps:
            raise MlteachError(f"the notebook could not be started: {events or ending}")
        if not ending:
            break
        notes.append(f"{steps[-1]['place']} {ending} (that statement was skipped)")
        job["skip"].append(steps[-1]["step"])
        if len(job["skip"]) > RESTARTS or time.monotonic() > deadline:
            break

    errors = {event["cell"]: event["error"] for event in events if "cell" in event}
    notes += [f"{place} raised {error}" for place, error in errors.items() if error][:5]
    notes += [event["note"] for event in events if "note" in event][:10]
    result = Attempt(notes=[str(note)[:300] for note in dict.fromkeys(notes)], complete=not ending)
    for question in master.questions:
        name = question.name
        _mark(result, question, solved["key"][name], [event for event in events if event.get("name") == name])
        setting = re.compile(rf"(?m)^{name}\s*=(?!\s*\.\.\.)")
        failed = [place for place, source in code if errors.get(place) and setting.search(source)]
        if failed and result.verdicts[name].state == "blank":
            cause = f"`{name}` was not set: {failed[-1]} raised {errors[failed[-1]]}"
            result.verdicts[name] = Verdict("form", cause[:300])
        if question.kind == "text":
            result.guides[name] = solved["solutions"][name]["right"][0]
    return result


def _mark(result: Attempt, question: Question, entry: dict[str, Any], readings: list[dict[str, Any]]) -> None:
    """Judge the value at the last check, then the first and final values. A choice gets one try."""
    usable = [reading for reading in readings if "value" in reading["answer"]]
    checked = [reading for reading in usable if reading["when"] == "check"]
    tries = [reading["answer"] for reading in [*checked[-1:], *usable[:1], *usable[-1:]]]
    one_try = question.kind in ("choice", "text")
    changed = one_try and bool(tries) and tries[0] != tries[-1]
    both_kept = changed and question.kind == "text"  # a draft, or a variable used again
    if changed and question.kind == "choice" and judge(question, entry, tries[-1]).state == "right":
        result.doubts.append(question.name)
    if both_kept:
        tries = [{"value": f"{tries[0]['value']}\n\n[Further down the notebook:] {tries[-1]['value']}"}]
    elif one_try:
        tries = tries[:1]
    tries = tries or [reading["answer"] for reading in readings if reading["answer"]][-1:] or [{}]
    verdicts = [judge(question, entry, answer) for answer in tries]
    best = verdicts.index(Verdict("right")) if Verdict("right") in verdicts else 0
    result.verdicts[question.name] = verdicts[best]
    if verdicts[best].state == "recorded":
        result.texts[question.name] = str(tries[best]["value"])[:LONGEST_TEXT]
    if both_kept:
        return
    if usable and repr(readings[-1]["answer"]) != repr(tries[best]):
        result.notes.append(f"`{question.name}` was reused later; its earlier value was marked")
    elif len({repr(reading["answer"]) for reading in usable}) > 1:
        result.notes.append(f"`{question.name}` had several values; its final one was marked")


def _rearrangements(master: Master, sources: list[str]) -> tuple[list[str], list[str]]:
    """Notes on how the cells differ from those handed out, and the given cells that are gone."""
    position, gone = 0, []
    for cell in master.cells:
        if cell.type != "code" or (cell.role == "work" and not cell.answers):
            continue
        stubs = [sign for name in cell.answers for sign in (f"{name} =", f"{name}=", f"{name},", f"def {name}(")]
        signs = ["mt.exercise("] if cell.role == "setup" else stubs or [cell.blank, cell.source]
        found = [index for index, source in enumerate(sources) if any(s.strip() in source for s in signs)]
        if found:
            position = min((index for index in found if index >= position), default=len(sources))
        else:
            gone.append(cell)
    seen = {
        "checks were deleted or edited": any(cell.role == "check" for cell in gone),
        "cells were deleted or edited": any(cell.role != "check" for cell in gone),
        "cells were duplicated": len(set(sources)) < len(sources),
        MOVED: 0 < position == len(sources),
    }
    return [note for note in seen if seen[note]], [cell.blank for cell in gone if cell.role in ("setup", "given")]
