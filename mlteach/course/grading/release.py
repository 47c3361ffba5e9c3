"""Write the students' copies, and look after the secret from which their variants come."""

import secrets
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_config_path

from mlteach.course.exercises.checks import packed
from mlteach.course.exercises.copies import student_copy
from mlteach.course.exercises.master import BUNDLED, Master
from mlteach.course.exercises.variants import draws
from mlteach.course.grading.pool import Pool
from mlteach.course.grading.roster import Roster
from mlteach.errors import MlteachError


def secret_file(path: Path | None = None) -> Path:
    """By default in the instructor's settings folder, far from anything that is handed out."""
    return (path or user_config_path("mlteach") / "secret").resolve()


def read_secret(path: Path, create: bool = False) -> str:
    if create and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(secrets.token_hex(32) + "\n")
    secret = path.read_text("utf-8-sig", "replace").strip() if path.is_file() else ""
    if create and len(secret) < 16:
        raise MlteachError(f"The secret in {path} is too short. Name a new file, and one will be made for you.")
    return secret


def file_name(text: str) -> str:
    """Any text as one harmless part of a path."""
    kept = "".join(c if c.isalnum() else quote(c, safe=" @,", errors="replace") for c in text[:60])
    return kept.replace(".", "%2E", 1) if kept.startswith(".") else kept


def release(pool: Pool, masters: dict[str, Master], out: Path, roster: Roster | None, secret: Path) -> int:
    """Write a copy of each exercise, in a folder for each student if there is a roster. Returns the count."""
    private = [*(master.path for master in masters.values()), *([secret] if roster else [])]
    for path in private:
        if path.is_relative_to(out.resolve()):
            raise MlteachError(f"{path} is inside {out}, and would be handed out. Release to another folder.")
    phrase = read_secret(secret, create=True) if roster else ""

    def write(job: tuple[str, Master]) -> None:
        student, master = job
        checks = variant = ""
        if student or master.path != (BUNDLED / f"{master.name}.ipynb").resolve():
            solved = pool.solve(master, draws(phrase, master.name, student) if student else [""])
            checks, variant = packed(master, solved["key"], form_only=bool(student)), solved["variant"]
        folder = out / file_name(student)
        folder.mkdir(parents=True, exist_ok=True)
        files = {file.name: file.read_bytes() for file in master.files}
        files[f"{master.name}.ipynb"] = student_copy(master, checks, student, variant).encode()
        for name, content in files.items():
            if not (folder / name).exists():
                (folder / name).write_bytes(content)
            elif (folder / name).read_bytes() != content:
                raise MlteachError(f"{folder / name} exists and differs. Remove it, or release to a new folder.")

    students = [student.id for student in roster.students] if roster else [""]
    return len(list(pool.map(write, [(s, master) for s in students for master in masters.values()], "Releasing")))
