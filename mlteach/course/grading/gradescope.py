"""Build a Gradescope autograder, and be one: `python -m mlteach.course.grading.gradescope /autograder`.

The layout and `results.json` follow https://gradescope-autograders.readthedocs.io/en/latest/specs/.
The zip carries this package, so it goes on grading in the same way after mlteach is upgraded.
"""

import json
import re
import sys
import tempfile
import zipfile
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from mlteach.course.exercises.checks import worded
from mlteach.course.exercises.master import read_masters
from mlteach.course.grading.batch import Settings, grade
from mlteach.course.grading.pool import Pool
from mlteach.course.grading.release import read_secret
from mlteach.course.grading.reports import reason
from mlteach.course.grading.roster import Roster
from mlteach.course.grading.submissions import Submission, collect
from mlteach.errors import MlteachError, listing
from mlteach.paths import COURSE, PACKAGE

NOT_FOR_GRADING = ("jupyterlab", "nbconvert", "sphinx", "voila")


def build(out: Path, settings: Settings) -> None:
    if len(settings.masters) > 1:
        raise MlteachError(
            f"An autograder grades one exercise. Add --exercise with one of {listing(settings.masters)}."
        )
    [master], roster = settings.masters.values(), settings.roster
    if roster and not read_secret(settings.secret):
        raise MlteachError(f"There is no secret in {settings.secret}. Release the copies first, or give --secret.")
    scripts = Path(__file__).with_name("templates")
    files = {"setup.sh": scripts / "setup.sh", "run_autograder": scripts / "run_autograder.sh"}
    files |= {"master/master.ipynb": master.path} | {f"master/{file.name}": file for file in master.files}
    files |= {f"roster{roster.path.suffix}": roster.path, "secret": settings.secret} if roster else {}
    files |= {f"package/mlteach/{file.relative_to(PACKAGE).as_posix()}": file for file in PACKAGE.rglob("*.py")}
    files |= {f"package/mlteach/course/grading/templates/{file.name}": file for file in scripts.glob("*.html")}
    files |= {f"package/mlteach/_course/data/{file.name}": file for file in COURSE.glob("data/*") if file.is_file()}
    needs = [re.split(r"[^\w.-]", line)[0] for line in metadata.requires("mlteach") or [] if "extra ==" not in line]
    pins = [f"{name}=={metadata.version(name)}\n" for name in needs if not name.startswith(NOT_FOR_GRADING)]
    contents = {name: file.read_bytes() for name, file in files.items()} | {
        "requirements.txt": "".join(pins).encode(),
        "python-version": "{}.{}".format(*sys.version_info).encode(),
        "settings.json": json.dumps([settings.seconds, settings.gigabytes, settings.unconfined]).encode(),
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, so that the mode counts
            entry.external_attr = (0o100755 if name in ("setup.sh", "run_autograder") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def run(root: Path) -> dict[str, Any]:
    """Grade the submission in Gradescope's folder layout. Marks stay hidden until the instructor publishes them."""
    source = root / "source"
    masters, roster = read_masters(source / "master/master.ipynb"), next(map(Roster, source.glob("roster*")), None)
    settings = Settings(masters, roster, source / "secret", *json.loads((source / "settings.json").read_bytes()))
    limits = settings.limits(root / "results", root / "submission")
    try:
        rows = collect(root / "submission", masters)
    except MlteachError:
        rows = [Submission("", problem="no file was uploaded")]
    if len(ours := [row for row in rows if row.exercise in masters]) > 1:
        ours[0].problem = "there are several copies of the exercise; upload one"
    row = (ours or rows)[0]
    users = json.loads((root / "submission_metadata.json").read_bytes())["users"] if roster else []
    row.clues = [
        ("name" if key == "name" else "id", str(u.get(key) or "")) for key in ("sid", "email", "name") for u in users
    ]
    row.sender = {"name": users[0].get("name", "")} if users else {}
    with Pool(1) as pool, tempfile.TemporaryDirectory() as store:
        grade(pool, [row], replace(settings, chosen=True, personal=bool(roster)), limits, Path(store))
    print(f"{row.status}: {reason(row)}")  # Gradescope shows this to instructors only
    if row.problem:
        return {"score": 0, "output": f"Not graded: {row.problem}. Upload your exercise notebook (.ipynb) again."}

    receipt = "Your notebook was run. Marks appear when they are published."
    receipt += "\nIt is flagged for your instructor to look at." * bool(row.flags)
    tests: list[dict[str, Any]]
    tests = [{"name": "Flagged" if row.flags else "Received", "score": 0, "max_score": 0, "output": receipt}]
    for number, question in enumerate(masters[row.exercise].questions, 1):
        verdict, written = row.attempt.verdicts[question.name], question.kind == "text"
        points = {"score": row.points[question.name] or 0, "max_score": 0 if written else question.points}
        name = f"Question {number}: {question.name}" + " (marked by hand)" * written
        output = row.attempt.texts.get(question.name, worded(question.name, verdict)[1])
        tests.append({"name": name, **points, "output": output, "visibility": "after_published"})
    if notes := "\n".join(row.attempt.notes):
        tests.append({"name": "Notes", "score": 0, "max_score": 0, "output": notes, "visibility": "after_published"})
    return {"tests": tests}


if __name__ == "__main__":
    results = run(Path(sys.argv[1]))
    Path(sys.argv[1], "results").mkdir(exist_ok=True)
    Path(sys.argv[1], "results", "results.json").write_text(json.dumps(results, indent=1))
