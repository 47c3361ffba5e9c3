"""A class with a roster: personal copies go out, and come back as Canvas, Moodle or Gradescope deliver them."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from handins import POINTS, SAMPLE, filled, graded, hand_in, marks, table

import mlteach as mt
from mlteach.course.cli import main
from mlteach.course.exercises.checks import solve
from mlteach.course.exercises.master import notebook_cells, read_master
from mlteach.course.grading.roster import Roster
from mlteach.course.grading.submissions import collect

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz (55),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,10.00,(read only)
"Öne, Student",101,0071,s01,A,,
"Two, Student",102,0072,s02,A,,
"Three, Student",103,0073,s03,B,,
"Four, Student",104,0074,s04,B,,
"Five, Student",105,0075,s05,B,,
"Six, Student",106,0076,s06,B,,
"Student, Test",999,,4f3a,A,,
"""
MOODLE = (
    "First name,Last name,Username,Email address\nStudent,Öne,s01,s01@example.org\nStudent,Two,s02,s02@example.org\n"
)


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = hand_in(tmp_path_factory.mktemp("class"), {"canvas.csv": CANVAS, "moodle.csv": MOODLE})
    assert main(["release", str(home / "copies"), "--masters", str(SAMPLE), "--jobs", "1", *options(home)]) == 0
    return home


def options(home, roster="canvas.csv"):
    return ["--roster", str(home / roster), "--secret", str(home / "secret")]


def copy_of(home, student):
    return (home / "copies" / student / "sample.ipynb").read_text("utf-8")


@pytest.fixture(scope="module")
def typed(home):
    """The first student's slopes, as numbers that someone could copy."""
    variant = json.loads(copy_of(home, "s01"))["metadata"]["mlteach"]["variant"]
    slopes = solve(read_master(SAMPLE), variant).solutions["slopes"]["right"][0]
    return f"slopes = {dict(zip(slopes['labels'][0][1], slopes['columns'][''], strict=True))}"


@pytest.fixture(scope="module")
def canvas(home, typed):
    files = {
        "önestudent_LATE_101_9001_sample-1.ipynb": filled(copy_of(home, "s01"), slopes=typed),
        "önestudent_LATE_101_9002_sample.pdf": "%PDF",
        "twostudent_102_9003_s01_sample.ipynb": filled(copy_of(home, "s02"), slopes=typed),
        "threestudent_103_9004_sample.ipynb": filled(copy_of(home, "s01").replace("s01", "s03"), slopes=typed),
        "fourstudent_104_9005_sample.ipynb": filled(),
        "fivestudent_105_9006_sample.ipynb": "",
        "visitor_107_9007_sample.ipynb": filled(copy_of(home, "s06")),
        "__MACOSX/._sample.ipynb": "",
    }
    rows = graded(zipped(home / "canvas.zip", files), home / "out", *options(home))
    assert len(rows) == 7
    return {row["student"]: row for row in rows}


def test_personal_copies_differ_and_hold_neither_secret_nor_key(home):
    assert sorted(folder.name for folder in (home / "copies").iterdir()) == [f"s0{n}" for n in range(1, 7)]
    heights = set()
    for student in ("s01", "s02"):
        assert (home / "secret").read_text().strip() not in copy_of(home, student)
        variables = {}
        for kind, source in notebook_cells(filled(copy_of(home, student), share="share = 5", fit="fit = 1"))[:10]:
            exec(source if kind == "code" else "", variables)
        assert all(list(entry) == ["form"] for entry in variables["ex"].key.values())
        variables["share"] = 5
        assert "has the right form" in repr(eval("ex.check('share')", variables))
        assert "should be a fitted model" in repr(eval("ex.check('fit')", variables))
        heights.add(tuple(variables["boys"]["height"]))
    assert len(heights | {tuple(mt.load("oxboys")["height"])}) == 3


def test_copied_numbers_do_not_score(canvas):
    assert (canvas["s01"]["status"], marks(canvas["s01"])) == ("graded", POINTS)
    assert "late" in canvas["s01"]["reason"]
    assert [canvas[student]["q4"] for student in ("s02", "s03")] == ["0", "0"]


@pytest.mark.parametrize(
    ("student", "status", "score", "words"),
    [
        ("s03", "flagged", "7", "released to 's01'"),
        ("s04", "flagged", "9", "not a personal copy"),
        ("s05", "not graded", "", "empty"),
        ("s06", "missing", "", "nothing was handed in"),
        ("visitor_107", "flagged", "9", "not on the roster"),
    ],
)
def test_whoever_does_not_fit_the_roster_is_flagged(canvas, home, student, status, score, words):
    assert (canvas[student]["status"], canvas[student]["score"]) == (status, score)
    assert words in canvas[student]["reason"]
    assert "s01" not in (home / "out" / canvas["s03"]["feedback"]).read_text("utf-8")


def test_a_sender_whom_the_roster_cannot_confirm_gets_no_classmate_s_grade(home, tmp_path):
    hand_in(home, {"ids.csv": "id\ns01\ns02\n"})
    files = {"twostudent_102_9003_sample.ipynb": filled(copy_of(home, "s01"))}
    row, _ = graded(zipped(tmp_path / "in.zip", files), tmp_path / "out", *options(home, "ids.csv"))
    assert row["status"] == "flagged" and "give the roster a 'name' column" in row["reason"]
    assert table(tmp_path / "out/gradebook/sample-moodle.csv") == []


def test_the_common_data_and_a_failed_answer_are_named_as_causes(home, tmp_path):
    answers = {"fit": 'fit = mt.lmer(formula, mt.load("oxboys"))', "slopes": 'slopes = fit.coef()["years"]'}
    hand_in(tmp_path / "in", {"s01.ipynb": filled(copy_of(home, "s01"), **answers)})
    reason = graded(tmp_path / "in", tmp_path / "out", *options(home))[0]["reason"]
    assert "it loads data by itself" in reason
    assert "q4: 'slopes' was not set" in reason


def test_the_canvas_file_has_the_importer_s_columns_and_only_final_scores(canvas, home):
    assert (home / "out/gradebook/sample-canvas.csv").read_text("utf-8-sig").splitlines() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,sample",
        "Points Possible,,,,,9",
        '"Two, Student",102,0072,s02,A,7',
        '"Öne, Student",101,0071,s01,A,9',
    ]


def test_moodle_s_zip_and_its_gradebook_file(home, tmp_path):
    inner = zipped(tmp_path / "inner.zip", {"work/final.ipynb": filled(copy_of(home, "s02"))}).read_bytes()
    files = {
        "Student Öne_31_assignsubmission_file/sample.ipynb": filled(copy_of(home, "s01")),
        "Student Öne_31_assignsubmission_onlinetext/onlinetext.html": "<p>Here it is</p>",
        "Student Two_32_assignsubmission_file_work.zip": inner,
    }
    rows = graded(zipped(tmp_path / "in.zip", files), tmp_path / "out", *options(home, "moodle.csv"))
    assert [(row["student"], row["status"]) for row in rows] == [("s02", "graded"), ("s01", "graded")]
    book = table(tmp_path / "out/gradebook/sample-moodle.csv")[1]
    assert "Last modified (grade)" in book
    wanted = {"Identifier": "Participant 31", "Email address": "s01@example.org", "Username": "s01", "Grade": "9"}
    assert wanted.items() <= book.items()


@pytest.mark.parametrize("roster", [True, False])
def test_without_the_right_secret_and_roster_nothing_is_graded(home, tmp_path, roster):
    hand_in(tmp_path, {"in/final.ipynb": filled(copy_of(home, "s01")), "other": "another-secret-altogether"})
    given = ["--roster", home / "moodle.csv", "--secret", tmp_path / "other"] * roster
    row = graded(tmp_path / "in", tmp_path / "out", *given)[0]
    assert (row["status"], row["score"], row["student"]) == ("not graded", "", "s01" if roster else "final")
    assert ("--secret" if roster else "--roster") in row["reason"]


def test_release_never_hands_out_the_secret_or_replaces_a_file(home, tmp_path, capsys):
    assert main(["release", str(home), "--masters", str(SAMPLE), *options(home)]) == 1
    assert "would be handed out" in capsys.readouterr().err
    hand_in(tmp_path, {"sample.ipynb": "mine"})
    assert main(["release", str(tmp_path), "--masters", str(SAMPLE)]) == 1
    assert (tmp_path / "sample.ipynb").read_text() == "mine"


@pytest.mark.skipif(sys.platform == "win32", reason="Gradescope runs Bash")
def test_the_gradescope_zip_grades_in_gradescope_s_layout(home, typed, tmp_path):
    """`setup.sh` needs the network, so this Python stands in for the one that it installs."""
    built, root = tmp_path / "autograder.zip", tmp_path / "autograder"
    assert main(["gradescope", str(built), "--masters", str(SAMPLE), "--unconfined", *options(home)]) == 0
    with zipfile.ZipFile(built) as archive:
        archive.extractall(root / "source")
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
        assert f"pandas=={pd.__version__}" in archive.read("requirements.txt").decode().split()
    subprocess.run(["bash", "-n", root / "source/setup.sh"], check=True)
    shutil.copy(root / "source/run_autograder", root)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}

    def results(notebook):
        users = [{"email": "two@example.org", "id": 5, "name": "Student Two"}]
        hand_in(root, {"submission/mine.ipynb": notebook, "submission_metadata.json": {"users": users}})
        subprocess.run(["bash", "run_autograder"], cwd=root, env=environment, check=True)
        return json.loads((root / "results/results.json").read_bytes())

    receipt, *tests = results(filled(copy_of(home, "s01"), slopes=typed))["tests"]
    assert receipt["name"] == "Flagged"
    assert [test["score"] for test in tests] == [1, 2, 1, 0, 2, 1, 0]
    assert sum(test["max_score"] for test in tests) == 9
    assert {test["visibility"] for test in tests} == {"after_published"}
    assert results("{")["output"].startswith("Not graded")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,name\n007,Étudiant Un\n8,Student Two\n", "utf-8-sig"),
        ("Student ID;Name\r\n007;Étudiant Un\r\n8;Student Two\r\n;\r\n", "cp1252"),
        ("ID\tFirst name\tSurname\n007\tÉtudiant\tUn\n8\tStudent\tTwo\n", "utf-16"),
        ('Class list,\n\nName , Username\n"Un, Étudiant", 007\n"Two, Student",8', "utf-8"),
    ],
)
def test_rosters_are_read_as_spreadsheets_save_them(tmp_path, text, encoding):
    (tmp_path / "roster.csv").write_bytes(text.encode(encoding))
    roster = Roster(tmp_path / "roster.csv")
    assert [student.id for student in roster.students] == ["007", "8"]
    assert "Étudiant" in roster.find("name", "unetudiant").name


def test_a_roster_can_be_a_workbook(tmp_path):
    pd.DataFrame({"ID": [20240001, 20240002], "Name": ["A", "B"]}).to_excel(tmp_path / "roster.xlsx", index=False)
    assert [student.id for student in Roster(tmp_path / "roster.xlsx").students] == ["20240001", "20240002"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("id\n", "no students"),
        ("s01\ns02\n", "Head the column"),
        ("id\ns01\nS01\n", "more than once"),
        ("id,group\ns01,a\n,b\n", "Fill in the blank"),
        ("id\n2.02401E+11\n2.02402E+11\n", "spreadsheet has rounded"),
        ("id,name\ns01,Ann Lee\ns02,Bo Tan\nExported 4 January,\n", "ends with `Exported 4 January`"),
        ("name,id\nAnn Lee,s01\nBo Tan,s02\n2 students,\n", "ends with `2 students`"),
    ],
)
def test_a_doubtful_roster_is_refused(tmp_path, text, words):
    with pytest.raises(mt.MlteachError, match=words):
        Roster(hand_in(tmp_path, {"roster.csv": text}) / "roster.csv")


@pytest.mark.parametrize(
    "names",
    [
        ["s01.ipynb", "s02.ipynb"],
        ["stat_301_2025_fall/s01.ipynb", "stat_301_2025_fall/s02.ipynb"],
        ["all/s01_sample.ipynb", "all/sample-s02 (1).ipynb"],
        ["all/s01/sample.ipynb", "all/s02/work/Untitled.ipynb"],
        ["sample/s01.ipynb", "s02/sample.ipynb"],
    ],
)
def test_a_folder_or_else_the_file_names_the_student(tmp_path, names):
    rows = collect(hand_in(tmp_path, dict.fromkeys(names, filled())), ["sample"])
    assert sorted(row.student for row in rows) == ["s01", "s02"]


def test_a_surname_is_not_taken_for_a_classmate_s_id(tmp_path):
    roster = hand_in(tmp_path, {"roster.csv": "id,name\nalee,Ann Lee\nlee,Sam Lee\nbo1,Bo Tan\n"}) / "roster.csv"
    hand_in(tmp_path / "in", dict.fromkeys(["Ann_Lee_week2.ipynb", "Annie_Lee.ipynb", "week2_bo1.ipynb"], filled()))
    rows = graded(tmp_path / "in", tmp_path / "out", "--roster", roster)
    expected = [("alee", "graded"), ("Annie_Lee", "flagged"), ("bo1", "graded"), ("lee", "missing")]
    assert [(row["student"], row["status"]) for row in rows] == expected
