import json
import os
import subprocess
import sys
import time
import urllib.request

import nbformat
import pytest
from nbformat.sign import NotebookNotary

from mlteach.course import start
from mlteach.course.cli import main
from mlteach.course.exercises.copies import student_copy
from mlteach.course.exercises.master import read_masters
from mlteach.paths import COURSE


@pytest.fixture(autouse=True)
def private_jupyter(monkeypatch, tmp_path):
    for place in ["JUPYTER_DATA", "JUPYTER_CONFIG", "JUPYTER_RUNTIME", "JUPYTERLAB_WORKSPACES"]:
        monkeypatch.setenv(f"{place}_DIR", str(tmp_path / "jupyter"))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my cöurse"


@pytest.fixture
def release(monkeypatch, folder):
    """Start a course that consists of the given files."""

    def release(**files):
        monkeypatch.setattr(start, "student_edition", lambda: [(n, text.encode()) for n, text in files.items()])
        assert main(["start", str(folder), "--no-open"]) == 0
        return {name: (folder / name).read_text() for name in files}

    return release


def test_the_student_edition_is_complete_and_trusted(folder):
    assert main(["start", str(folder), "--no-open"]) == 0
    for original in [*COURSE.glob("lessons/*.ipynb"), *COURSE.glob("data/*.csv")]:
        assert (folder / original.relative_to(COURSE)).read_bytes() == original.read_bytes()
    exercises = {file.name: file.read_text("utf-8") for file in folder.glob("lessons/exercises/*")}
    assert exercises == {f"{name}.ipynb": student_copy(master) for name, master in read_masters().items()}
    notary = NotebookNotary()
    assert {notary.check_signature(nbformat.read(file, 4)) for file in folder.rglob("*.ipynb")} == {True}
    notary.store.close()


def test_a_later_release_refreshes_only_untouched_files(release, folder, capsys):
    release(edited="1", untouched="1", deleted="1")
    (folder / "edited").write_text("my work")
    (folder / "deleted").unlink()
    (folder / "added").write_text("my notes")
    capsys.readouterr()
    for version in "123":
        files = release(edited=version, untouched=version, deleted=version, added=version)
        assert files == {"edited": "my work", "untouched": version, "deleted": version, "added": "my notes"}
        assert capsys.readouterr().out.partition("Left alone")[2].split("\n")[1:] == ["  edited", "  added", ""]


@pytest.mark.parametrize("record", ["", "{", "[1]", "null"])
def test_a_damaged_record_loses_no_work(release, folder, record):
    release(lesson="1")
    (folder / "lesson").write_text("my work")
    (folder / start.RECORD).write_text(record)
    assert release(lesson="2") == {"lesson": "my work"}


def test_a_file_or_the_originals_cannot_be_the_folder(folder, capsys):
    folder.write_text("mine")
    assert main(["start", str(folder), "--no-open"]) == main(["start", str(COURSE), "--no-open"]) == 1
    assert "is a file" in capsys.readouterr().err


def test_jupyterlab_opens_on_the_first_notebook_behind_a_token(folder, tmp_path):
    (tmp_path / "jupyter").mkdir()
    (tmp_path / "jupyter/jupyter_server_config.json").write_text('{"ServerApp": {"open_browser": false}}')
    command = [sys.executable, "-m", "mlteach", "start", str(folder)]
    with subprocess.Popen(command, env=os.environ, stdin=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 120
            while not any(tmp_path.glob("jupyter/jpserver-*-open.html")):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            address = json.loads(next(tmp_path.glob("jupyter/jpserver-*.json")).read_text())
            first = min(file.name for file in COURSE.glob("lessons/*.ipynb"))
            assert address["hostname"] == "localhost" and address["token"]
            with urllib.request.urlopen(f"{address['url']}api/contents/lessons?token={address['token']}") as answer:
                assert first in [file["name"] for file in json.load(answer)["content"]]
            assert first in next(tmp_path.glob("jupyter/jpserver-*-open.html")).read_text()
        finally:
            server.terminate()
