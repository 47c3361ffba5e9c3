"""Run a student's cells, statement by statement, and report their answers as plain values.

This is the code inside the confined process. It holds no solution and gives no mark.
"""

import ast
import builtins
import io
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

import mlteach
from mlteach.course.exercises.answers import read_answer
from mlteach.course.exercises.checks import STAND_IN, Exercise
from mlteach.course.exercises.master import Question

MOST_OUTPUT = 1_000_000
_INSTALL = re.compile(r"^([ \t]*)[!%]?(\S+ -m )?(pip3?|conda|mamba|uv) +(pip +|-\S+ +)*install\b.*", re.MULTILINE)


class Recorder(Exercise):
    """Stands in for the notebook's `ex`. `report` sends one event to the grader."""

    def __init__(self, job: dict[str, Any], report: Callable[..., None]) -> None:
        super().__init__(job["exercise"], job["variant"])
        self.questions = {question["name"]: Question(**question) for question in job["questions"]}
        self.job, self.report, self.varies = job, report, job["varies"]
        self.shell = InteractiveShell.instance()
        self.variables = self.shell.user_ns
        self.due: set[str] = set()  # checked by the statement that is running
        self.seen: dict[str, tuple[Any, str]] = {}  # each answer's object, and the step to skip if reading it hangs
        self.noted: set[str] = set()

    def check(self, name: str) -> None:
        self.due |= {name} & self.questions.keys()

    def question(self, name: str, kind: str, **options: Any) -> None:
        self.check(name)

    def progress(self) -> None:
        pass

    def note(self, text: str) -> None:
        if text not in self.noted:
            self.noted.add(text)
            self.report(note=text)

    def run(self) -> None:
        """Run every cell. Those that may lack something run again, after any given cells that were deleted."""
        self._furnish()
        waiting = [cell for cell in self.job["cells"] if not self._run_cell(*cell)]
        for attempt in range(len(waiting)):
            for source in self.job["restored"] if attempt == 0 else []:
                self._run_cell(f"a restored cell ({self.job['restored'].index(source) + 1})", source)
            before, waiting = waiting, [cell for cell in waiting if not self._run_cell(*cell)]
            if len(waiting) in (0, len(before)):
                break
        for name in self.questions:
            self._read(name, "last", "the end")
        if "check" in vars(self) or self.variables.get(self.job["handle"]) is not self:
            self.note("the checks were replaced; the grader's own were used")
        for name in sorted(self.builtins.keys() & self.variables.keys() - self.furnished):
            if callable(self.variables[name]) and self.variables[name] is not self.builtins[name]:
                self.note(f"the built-in `{name}` was redefined; the grader's own was used")

    def _furnish(self) -> None:
        """Replace what needs a person, a screen or the network."""
        recorder = self

        class Discard(io.TextIOBase):
            size = 0

            def write(self, text: str) -> int:
                self.size += len(text)
                if self.size > MOST_OUTPUT:
                    recorder.note("output past 1 MB was discarded")
                return len(text)

        def refuse_input(prompt: object = "") -> str:
            raise EOFError("input() has nobody to answer it")

        STAND_IN.set(self)
        sys.stdout = sys.stderr = Discard()
        warnings.showwarning = lambda *_, **__: self.note("warnings were ignored")
        vars(self.shell).update(system=lambda command: self.note("a shell command was skipped"))
        self.shell.register_magic_function(lambda line: None, magic_name="matplotlib")
        vars(builtins).update(input=refuse_input, display=print, get_ipython=lambda: self.shell)
        self.builtins = dict(vars(builtins))
        self.variables.update({"mt": mlteach, self.job["handle"]: self})
        self.furnished = {*self.variables, "display"}

    def _run_cell(self, place: str, source: str) -> bool:
        """Run one cell. An error costs only its own statement.

        False if it may have failed for want of another cell: by a missing name or, after cells were deleted or moved,
        in any way.
        """
        errors: list[BaseException] = []
        source, installs = _INSTALL.subn(r"\1pass", source)
        if installs:
            self.note("a pip install line was skipped")
        try:
            statements = ast.parse(self.shell.transform_cell(source)).body if self._begin(place, place) else []
        except (SyntaxError, ValueError, RecursionError) as error:
            statements, errors = [], [error]
        built_ins, as_they_were = vars(builtins), self.builtins
        for statement in statements:
            if not self._begin(f"{place}:{statement.lineno}:{statement.col_offset}", place):
                continue
            try:
                try:
                    exec(compile(ast.Module([statement], []), place, "exec"), self.variables)
                finally:
                    changed = [key for key in as_they_were if built_ins.get(key) is not as_they_were[key]]
                    built_ins.update(as_they_were)
            except MemoryError:
                raise  # the grader starts again without this statement, and with the memory free
            except BaseException as error:
                errors.append(error)
            if changed:
                self.note("redefined built-ins were put back")
            while self.due:
                self._read(self.due.pop(), "check", place)
        for name in self.questions:
            if self.variables.get(name) is not self.seen.get(name, [None])[0]:
                self._read(name, "set", place)
        said = f"{type(errors[0]).__name__}: {errors[0]}".partition("\n")[0][:150] if errors else ""
        self.report(cell=place, error=said)
        return not any(self.job["rearranged"] or isinstance(error, NameError) for error in errors)

    def _begin(self, step: str, place: str) -> bool:
        """Announce a step, so that it can be left out next time if it never ends."""
        self.report(step=step, place=place)
        return step not in self.job["skip"]

    def _read(self, name: str, when: str, place: str) -> None:
        value = self.variables.get(name)
        if name not in self.seen or value is not self.seen[name][0]:
            self.seen[name] = (value, f"{name} at {place}")
        if self._begin(self.seen[name][1], f"`{name}`"):
            answer = read_answer(self.questions[name], value)
        else:
            answer = {"problem": f"`{name}` did not finish."}
        self.report(name=name, when=when, answer=answer)
