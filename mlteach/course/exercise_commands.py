"""The `release`, `grade`, `check` and `gradescope` commands."""

import argparse
import sys
from pathlib import Path
from typing import Any

from mlteach.course.grading import GIGABYTES, SECONDS
from mlteach.errors import MlteachError


def add_commands(commands: Any) -> None:
    shared = argparse.ArgumentParser(add_help=False)
    add = shared.add_argument
    add("--roster", type=Path, metavar="CSV", help="the class list; each student gets their own data")
    add("--masters", type=Path, metavar="PATH", help="your own master, or a folder of them")
    add("--exercise", action="append", metavar="NAME", help="only this exercise (may be repeated)")
    add("--secret", type=Path, metavar="FILE", help="the variants' secret (default: in your settings folder)")
    add("--jobs", type=int, default=0, metavar="N", help="notebooks at once (default: one for each core)")

    running = argparse.ArgumentParser(add_help=False)
    add = running.add_argument
    add(
        "--timeout",
        type=_positive,
        default=SECONDS,
        metavar="SECONDS",
        help="for each statement (default: %(default)s)",
    )
    add("--memory", type=_positive, default=GIGABYTES, metavar="GB", help="for each notebook (default: %(default)s)")
    add("--unconfined", action="store_true", help="where confinement is missing, run student code without it")

    command = commands.add_parser("release", parents=[shared], help="write student copies of the exercises")
    command.add_argument("out", type=Path, metavar="OUT", help="the folder to write")
    command.set_defaults(run=_release)

    command = commands.add_parser("grade", parents=[shared, running], help="grade a folder or zip of notebooks")
    command.add_argument("submissions", type=Path, metavar="SUBMISSIONS", help="a folder, zip or notebook")
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    command.set_defaults(run=_grade)

    command = commands.add_parser("gradescope", parents=[shared, running], help="build a Gradescope autograder")
    command.add_argument("out", type=Path, metavar="ZIP", help="the zip file to write")
    command.set_defaults(run=_gradescope)

    command = commands.add_parser("check", help="try out a master exercise notebook")
    command.add_argument("masters", type=Path, nargs="?", metavar="PATH", help="a master, or a folder of them")
    command.set_defaults(run=_check)


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError("give a number above zero")
    return float(text)


def _inputs(arguments: argparse.Namespace) -> tuple[Any, Any, Path]:
    from mlteach.course.exercises.master import read_masters
    from mlteach.course.grading.release import secret_file
    from mlteach.course.grading.roster import Roster

    roster = Roster(arguments.roster) if arguments.roster else None
    return read_masters(arguments.masters, arguments.exercise), roster, secret_file(arguments.secret)


def _release(arguments: argparse.Namespace) -> None:
    from mlteach.course.grading.pool import Pool
    from mlteach.course.grading.release import release

    masters, roster, secret = _inputs(arguments)
    with Pool(arguments.jobs) as pool:
        print(f"Wrote {release(pool, masters, arguments.out, roster, secret)} notebooks to {arguments.out}.")
    if roster:
        print(f"Give each student their own folder. Keep {secret} private, and back it up: grading needs it.")


def _grade(arguments: argparse.Namespace) -> None:
    from mlteach.course.grading.batch import Settings, grade
    from mlteach.course.grading.pool import Pool
    from mlteach.course.grading.reports import write_results
    from mlteach.course.grading.submissions import collect

    source, out = arguments.submissions, arguments.out
    if source.resolve() == out.resolve():
        raise MlteachError("The results would be taken for submissions next time. Give --out a folder of its own.")
    options = (arguments.timeout, arguments.memory, arguments.unconfined)
    settings = Settings(*_inputs(arguments), *options, chosen=bool(arguments.exercise))
    limits = settings.limits(source, out)
    own = filter(None, [out, arguments.roster, arguments.secret])
    rows = collect(
        source, settings.masters, [path for path in own if not source.resolve().is_relative_to(path.resolve())]
    )
    try:
        with Pool(arguments.jobs) as pool:
            rows = grade(pool, rows, settings, limits, out / ".runs")
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to go on from here.", file=sys.stderr)
        raise
    print(write_results(rows, settings.masters, out))


def _gradescope(arguments: argparse.Namespace) -> None:
    from mlteach.course.grading.batch import Settings
    from mlteach.course.grading.gradescope import build

    build(arguments.out, Settings(*_inputs(arguments), arguments.timeout, arguments.memory, arguments.unconfined))
    print(f"Wrote {arguments.out}. It holds the solutions: upload it to Gradescope, and give it to nobody else.")


def _check(arguments: argparse.Namespace) -> None:
    from mlteach.course.exercises.master import read_masters
    from mlteach.course.grading.audit import report

    report(read_masters(arguments.masters))
