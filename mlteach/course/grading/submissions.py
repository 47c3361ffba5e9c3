"""Find the notebooks in a folder or a zip, and read from each its code, its exercise and who sent it.

Nothing is unpacked: an entry is read into memory, and its name is only ever text.
"""

import io
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from mlteach.course.exercises.master import FORMAT, notebook_cells
from mlteach.course.grading.attempt import Attempt
from mlteach.course.grading.roster import Student
from mlteach.errors import MlteachError

LARGEST_FILE = 200_000_000
MOST_CODE = 2_000_000
_CANVAS = re.compile(r"(?P<name>[^_]+?)(?P<late>_LATE|_late)?_(?P<number>\d+)_\d+_")
_MOODLE = re.compile(r"(?P<name>[^_]+)(?P<late>)_(?P<number>\d+)_assignsubmission_")
_CALL = re.compile(r"""^[^#\n]{0,200}?\.exercise\(\s*["']([\w-]+)["']((?:"[^"\n]*"|[^)"]){0,2000})\)""", re.MULTILINE)
_NOT_A_NAME = r"\.(ipynb|zip)\b.*|\.(pdf|html|py|json|txt|csv)$| ?\(\d+\)|-Copy\d+|^[Ll]ate$"
_CLUTTER = re.compile(r"(^|/)(\.[^/.][^/]*|__MACOSX|Thumbs\.db|desktop\.ini)(/|$)")


@dataclass
class Submission:
    """One row of `grades.csv`, filled in as grading goes on."""

    file: str
    student: str = ""
    label: str = ""  # the student as the file's name has them, before any roster
    clues: list[tuple[str, str]] = field(default_factory=list)  # what `Roster.find` can try, best first
    sender: dict[str, str] = field(default_factory=dict)  # as Canvas, Moodle or Gradescope name them
    listed: Student | None = None

    cells: list[tuple[str, str]] = field(default_factory=list)
    exercise: str = ""
    copy: dict[str, str] = field(default_factory=dict)  # the student, variant and edition that it was released with
    praised: set[str] = field(default_factory=set)  # the questions that its saved outputs call right

    problem: str = ""  # why it is not graded
    flags: list[str] = field(default_factory=list)  # why a person must look before the score counts
    notes: list[str] = field(default_factory=list)
    attempt: Attempt = field(default_factory=Attempt)
    points: dict[str, float | None] = field(default_factory=dict)  # None for a written answer that awaits its mark
    comments: dict[str, str] = field(default_factory=dict)

    @property
    def status(self) -> str:
        if self.problem:
            return "not graded" if self.file else "missing"
        return "flagged" if self.flags else "graded"

    @property
    def score(self) -> float | None:
        return None if self.problem else sum(filter(None, self.points.values()))


def collect(source: Path, exercises: Iterable[str], skip: Iterable[Path] = ()) -> list[Submission]:
    """Every notebook under `source`, and any other file from a student who sent no notebook."""
    if not source.exists():
        raise MlteachError(f"There is no folder or file {source}.")
    if source.suffix.lower() == ".zip" and source.is_file() and not zipfile.is_zipfile(source):
        raise MlteachError(f"{source} is not a whole zip file. Download it again.")
    found = list(_on_disk(source, [path.resolve() for path in skip]))
    if not found:
        raise MlteachError(f"There are no submissions in {source}.")
    paths = [PurePosixPath(submission.file).parts for submission in found]
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    shared = len(list(takewhile(lambda level: len(level) > 1 and len(set(level)) == 1, levels)))  # outer folders
    names = "|".join(map(re.escape, sorted({*exercises, *(s.exercise for s in found)} - {""}, key=len, reverse=True)))
    for submission, parts in zip(found, paths, strict=True):
        _name_sender(submission, parts, shared, names)
        submission.label = submission.student
    notebooks = {id(s): s.student for s in found if s.cells or s.file.lower().endswith(".ipynb")}
    return [s for s in found if id(s) in notebooks or s.student not in notebooks.values()]


def _on_disk(source: Path, skip: list[Path]) -> Iterator[Submission]:
    if not source.is_dir():
        yield from _opened("" if zipfile.is_zipfile(source) else source.name, partial(source.open, "rb"), zips=2)
    for path in sorted(source.rglob("*")):
        name = os.fsencode(path.relative_to(source).as_posix()).decode(errors="replace")
        if _CLUTTER.search(name) or any(map(path.resolve().is_relative_to, skip)):
            continue
        if path.is_symlink():
            yield Submission(name, problem="it is a link, not a file")
        elif path.is_file():
            yield from _opened(name, partial(path.open, "rb"), zips=2)


def _opened(name: str, opener: Callable[[], Any], zips: int) -> Iterator[Submission]:
    """The submission in one file, or those in a zip. `zips` says how deeply zips may still be nested."""
    try:
        with opener() as file:
            if zips and (not name or name.lower().endswith(".zip")):
                archive = zipfile.ZipFile(file if isinstance(file, io.BufferedReader) else io.BytesIO(_capped(file)))
                for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                    inner = "/".join(filter(None, [name, entry.filename.replace("\\", "/")]))
                    if not inner.endswith("/") and not _CLUTTER.search(inner):
                        yield from _opened(inner or "unnamed", partial(archive.open, entry), zips - 1)
            else:
                yield _read(name, _capped(file))
    except Exception as error:  # zipfile and its decompressors raise errors of many kinds
        said = str(error) if isinstance(error, MlteachError) else f"the file cannot be opened ({type(error).__name__})"
        yield Submission(name or "the zip", problem=said)


def _capped(file: IO[bytes]) -> bytes:
    content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise MlteachError(f"the file is larger than {LARGEST_FILE // 10**6} MB")
    return content


def _read(name: str, content: bytes) -> Submission:
    if not content.strip():
        raise MlteachError("the file is empty")
    try:
        notebook = json.loads(content)
        cells = [(kind, source if kind == "code" else "") for kind, source in notebook_cells(notebook)]
    except (ValueError, LookupError, TypeError, RecursionError):
        damaged = name.lower().endswith(".ipynb")
        raise MlteachError("the file is not valid notebook JSON" if damaged else "it is not a notebook") from None
    code = "\n".join(source for _, source in cells)
    if len(code) > MOST_CODE:
        raise MlteachError(f"its code is longer than {MOST_CODE // 10**6} MB")

    # The first cell is trusted before the metadata, which some editors drop.
    stored = _part(notebook, "metadata", "mlteach")
    copy = {key: str(_part(stored, key) or "") for key in ("exercise", "student", "variant", "edition", "format")}
    if call := _CALL.search(code):
        copy = copy if copy["exercise"] == call[1] else dict.fromkeys(copy, "") | {"exercise": call[1]}
        for key, text in re.findall(r'(student|variant)\s*=\s*("(?:\\.|[^"\\])*")', call[2]):
            with suppress(ValueError):
                copy[key] = json.loads(text)
    result = Submission(name, cells=cells, exercise=copy["exercise"][:100], copy=copy)
    if copy["format"] not in ("", str(FORMAT)):
        result.problem = f"it is in format {copy['format']:.9}, and this mlteach reads format {FORMAT}: upgrade it"
    if (kernel := _part(notebook, "metadata", "kernelspec", "name")) not in (None, "python3"):
        result.notes.append(f"it names the kernel `{kernel!s:.40}`; Python was used")
    for cell in notebook["cells"]:
        result.praised.update(re.findall(r"✓ `(\w+)` is right", str(_part(cell, "outputs"))[:5000]))
    return result


def _part(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _name_sender(submission: Submission, parts: tuple[str, ...], shared: int, exercises: str) -> None:
    """Canvas and Moodle put the sender first. Elsewhere a folder names the student, or else the file does."""
    for depth, part in enumerate(parts):
        common = depth < shared and not part.lower().endswith(".zip")  # such as `stat_301_2025_fall`, round them all
        patterns = {"moodle": _MOODLE} if common else {"moodle": _MOODLE, "canvas": _CANVAS}
        for system, pattern in patterns.items():
            if found := pattern.match(part):
                name, number = found["name"], found["number"]
                submission.student, submission.sender = f"{name}_{number}", {"name": name, system: number}
                submission.clues = [(system, number), ("name", name), ("own", name)]
                submission.notes += ["Canvas marked it late"] * bool(found["late"])
                return
    extras = rf"{_NOT_A_NAME}|(?<![^\W_])({exercises})(?![^\W_])"
    labels = [re.sub(extras, "", part).strip(" _-./") for part in parts]
    labels = list(filter(None, labels[shared:] + labels[:shared][::-1])) or [PurePosixPath(submission.file).stem]
    words = [word for label in labels for word in re.split(r"[\s_-]+", label)]
    submission.student = labels[0]
    submission.clues = [(kind, label) for label in labels for kind in ("own", "id", "name")]
    submission.clues += [("name", " ".join(words[at : at + n])) for n in (3, 2) for at in range(len(words) - n + 1)]
    submission.clues += [("word", word) for word in words if len(word) > 2]
