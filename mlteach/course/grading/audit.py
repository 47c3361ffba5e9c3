"""Try a master as a class would, before anyone else sees it."""

import json
import time
from collections.abc import Iterator

from mlteach.course.exercises.copies import student_copy
from mlteach.course.exercises.master import Master, notebook_cells
from mlteach.course.exercises.seals import judge
from mlteach.course.exercises.variants import draws
from mlteach.course.grading import confine
from mlteach.course.grading.attempt import Limits, attempt
from mlteach.course.grading.pool import Pool
from mlteach.errors import MlteachError


def leaks(master: Master, copy: str) -> Iterator[str]:
    """Lines of solutions that a student can also read somewhere in their copy."""
    for cell in master.cells:
        for line in set(cell.source.splitlines()) - set(cell.blank.splitlines()):
            if cell.role == "work" and len(line.strip()) > 15 and line.strip() in copy:
                yield line.strip()


def audit(pool: Pool, master: Master, students: int = 3) -> tuple[list[str], dict[str, bool]]:
    """The master's faults, and for each question whether its answer differs between students."""
    limits = Limits(rules=None if confine.obstacle() else confine.readable([master.path]))
    copy = notebook_cells(json.loads(student_copy(master)))
    filled = [(cell.type, cell.source if cell.role == "work" else cell.blank) for cell in master.cells]
    shown = leaks(master, "".join(source for _, source in copy))
    faults = [f"The student's copy shows the solution line `{line}`." for line in shown]
    common = pool.solve(master)
    blank = attempt(pool, master, copy, common, limits)
    faults += [f"In a blank copy, {note}." for note in blank.notes if "raised" in note]
    faults += [f"In a blank copy, `{name}` has an answer." for name, v in blank.verdicts.items() if v.state != "blank"]

    variants = [pool.solve(master, draws("audit", master.name, f"s{n:02}")) for n in range(students)]
    for solved, where in [(common, "With the solutions typed in"), (variants[0], "In a variant")]:
        full = attempt(pool, master, filled, solved, limits)
        failed = [name for name, verdict in full.verdicts.items() if verdict.state not in ("right", "recorded")]
        faults += [f"{where}, `{name}` loses its marks. Is all randomness seeded?" for name in failed]
        faults += [f"{where}, {note}." for note in full.notes if failed or "raised" in note]

    differs = {}
    for question in master.questions:
        first = {"value": variants[0]["solutions"][question.name]["right"][0]}
        verdicts = [judge(question, other["key"][question.name], first).state for other in variants[1:]]
        differs[question.name] = not {"right", "recorded"}.issuperset(verdicts)
        if differs[question.name] and question.kind in ("choice", "formula"):
            faults.append(f"The right {question.kind} for `{question.name}` depends on the variant.")
    return faults, differs


def report(masters: dict[str, Master]) -> None:
    """Print what `audit` finds, and refuse if any master has a fault."""
    faulty = 0
    with Pool(1) as pool:
        for master in masters.values():
            faults, differs = audit(pool, master)
            start = time.monotonic()
            solutions = pool.solve(master)["solutions"]
            points = sum(question.points for question in master.questions)
            print(f"{master.name}: {points:g} points; runs in {time.monotonic() - start:.1f} s")
            for number, question in enumerate(master.questions, 1):
                solution = solutions[question.name]
                print(
                    f"  q{number} {question.name} ({question.kind}, {question.points:g}): "
                    f"{len(solution['mistakes'])} listed mistakes; "
                    f"{'differs between' if differs[question.name] else 'the same for all'} students; "
                    f"answer {solution['right'][0]!r:.60}"
                )
            print("\n".join(f"  FAULT: {fault}" for fault in faults) or "  No faults.")
            faulty += bool(faults)
    if faulty:
        raise MlteachError(f"{faulty} of {len(masters)} masters have faults.")
