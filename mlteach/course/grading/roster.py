"""The class list, as typed by hand or as Canvas or Moodle export it."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from mlteach.course.grading.sheets import read_sheet, squashed
from mlteach.errors import MlteachError, listing

# Headings, without case, spaces or punctuation. The first that is filled for everyone names the students.
CODES = """studentid studentnumber sisloginid username loginid login netid idnumber id sisuserid userid email
emailaddress identifier""".split()  # noqa: SIM905
NAMES = ["student", "fullname", "name", "studentname"]
IDS = CODES + NAMES


@dataclass
class Student:
    id: str
    cells: dict[str, str]  # the roster's row, by squashed heading

    def get(self, *headings: str) -> str:
        return next(filter(None, map(self.cells.get, headings)), "")

    @property
    def name(self) -> str:
        parts = f"{self.get('firstname', 'givenname')} {self.get('lastname', 'surname', 'familyname')}"
        return self.get("fullname", "name", "studentname") or parts.strip() or self.get("student")

    @property
    def spellings(self) -> set[str]:
        """The name in both orders, wherever the family name begins."""
        words = re.split(r"[\s,]+", self.name)
        return {squashed("".join(words[cut:] + words[:cut])) for cut in range(len(words))} - {""}


class Roster:
    def __init__(self, path: Path) -> None:
        self.path, rows = path, read_sheet(path)
        if any("sisloginid" in row or "Points Possible" in row.values() for row in rows):
            # Canvas's export has rows for the points and the posting policy, and a test student.
            others = {"Points Possible", "Student, Test"}
            rows = [row | {"canvasid": row.get("id", "")} for row in rows if others.isdisjoint(row.values())]
            rows = [row for row in rows if any(map(row.get, IDS))]
        if not rows:
            raise MlteachError(f"The roster {path.name} lists no students under its row of headings.")
        known = [heading for heading in IDS if heading in rows[0]]
        if not known:
            raise MlteachError(
                f"The roster {path.name} has the headings {listing(rows[0])}. Head the column that "
                "identifies students `id`, `username`, `email` or `student`."
            )
        last = [cell for cell in rows[-1].values() if cell]
        if len(last) == 1 and (" " in last[0] or not squashed(last[0])) and known[0] not in NAMES:
            raise MlteachError(
                f"The roster {path.name} ends with `{last[0]}`, alone in its row. If that is a note, delete it; "
                f"if it is a student, give their `{known[0]}`."
            )
        column = next((heading for heading in known if all(row[heading] for row in rows)), None)
        if column is None:
            raise MlteachError(f"In the roster {path.name}, a student has no `{known[0]}`. Fill in the blank.")
        if rounded := [row[column] for row in rows if re.fullmatch(r"\d[.,]\d+E\+\d+", row[column])]:
            raise MlteachError(
                f"In the roster {path.name}, a spreadsheet has rounded `{rounded[0]}`. Save ids as text."
            )
        counts = Counter(row[column].casefold() for row in rows)
        if twice := [name for name, count in counts.items() if count > 1]:
            raise MlteachError(f"The roster {path.name} lists {listing(twice)} more than once. Keep one row each.")
        self.students = [Student(row[column], row) for row in rows]
        self._by: dict[tuple[str, str], list[Student]] = {}
        for student in self.students:
            keys = {("id", student.cells[heading].casefold()) for heading in known}
            keys |= {("name", spelling) for spelling in student.spellings}
            keys |= {("own", student.id.casefold()), ("moodle", re.sub(r"\D", "", student.get("identifier")))}
            keys |= {("canvas", student.get("canvasid")), *(("word", squashed(w)) for w in student.name.split())}
            for key in keys:
                self._by.setdefault(key, []).append(student)

    def find(self, kind: str, text: str) -> Student | None:
        """The one student with this `own` id, other `id`, `name`, `canvas` number or `moodle` number.

        A `word` of a file's name counts as an id, unless it could be part of somebody else's name.
        """
        if kind == "word":
            student = self.find("id", text)
            return student if all(s is student for s in self._by.get((kind, squashed(text)), [])) else None
        found = self._by.get((kind, squashed(text) if kind == "name" else text.casefold()), [])
        return found[0] if text and len(found) == 1 else None
