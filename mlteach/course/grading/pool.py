"""The grader's side of the worker processes: hand them jobs, and collect the events that come back."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import LifoQueue
from typing import Any, Self

from platformdirs import user_cache_path
from tqdm import tqdm

from mlteach.course.exercises.master import Master
from mlteach.errors import MlteachError
from mlteach.paths import PACKAGE

MASTER_SECONDS = 600


def _remove(folder: Path) -> None:
    with suppress(RecursionError):  # student code can nest folders without end
        shutil.rmtree(folder, ignore_errors=True)


class Pool:
    """Up to `jobs` workers, each started when it is first needed. Use it in a `with` block."""

    def __init__(self, jobs: int = 0) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self.jobs = jobs if jobs > 0 else min(cores, 8)
        self.folder = Path(tempfile.mkdtemp(prefix="mlteach-"))
        self.closed = False
        self.workers: list[subprocess.Popen[str]] = []
        self.idle: LifoQueue[subprocess.Popen[str] | None] = LifoQueue()
        for _ in range(self.jobs):
            self.idle.put(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.closed = True
        for worker in self.workers:
            worker.terminate()
            with suppress(OSError), worker:
                pass
        _remove(self.folder)

    def map(self, function: Callable[[Any], Any], items: list[Any], label: str) -> Iterator[Any]:
        """`function` of each item, in order, with as many at once as there are workers, and a progress bar."""
        threads = ThreadPoolExecutor(self.jobs)
        try:
            yield from tqdm(threads.map(function, items), label, len(items), unit=" notebooks")
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def run(self, job: dict[str, Any], step: float, total: float, files: Iterable[Path] = ()) -> tuple[list[Any], str]:
        """Run a job beside copies of `files`, within seconds for each step and in all.

        Returns its events, and what cut it short, if anything did.
        """
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        worker = self.idle.get()
        try:
            (folder / "work").mkdir()
            for file in files:
                shutil.copyfile(file, folder / "work" / file.name)
            (folder / "job.json").write_text(json.dumps(job))
            (folder / "events").touch()
            if worker is None or worker.poll() is not None:
                worker = self._start()
            assert worker.stdin and worker.stdout
            print(json.dumps([str(folder), step, total]), file=worker.stdin, flush=True)
            if not (ending := worker.stdout.readline().strip()):
                raise MlteachError("the worker process stopped")
            events = []
            for line in (folder / "events").read_bytes().splitlines():
                with suppress(ValueError, TypeError, RecursionError):  # a crash can leave half a line
                    events.append(dict(json.loads(line)))
            return events, "" if events[-1:] == [{"finished": True}] else ending
        finally:
            self.idle.put(worker)
            _remove(folder)

    def solve(self, master: Master, variants: Iterable[str] = ("",)) -> dict[str, Any]:
        """The `variant`, `key` and `solutions` for the first of `variants` on which the master is sound."""
        job = {"master": str(master.path), "variants": list(variants)}
        events, ending = self.run(job, MASTER_SECONDS, 10 * MASTER_SECONDS)
        if ending:
            failures = [event["failure"] for event in events if "failure" in event]
            raise MlteachError(failures[0] if failures else f"{master.path.name} {ending}.")
        return events[-2]

    def _start(self) -> subprocess.Popen[str]:
        if self.closed:
            raise MlteachError("grading was interrupted")
        paths = [path for path in sys.path if path not in ("", os.getcwd())]
        environment = {
            "HOME": str(self.folder),
            "USERPROFILE": str(self.folder),
            "SYSTEMROOT": os.environ.get("SYSTEMROOT", ""),  # Python cannot start on Windows without it
            "PATH": os.defpath,
            "PYTHONPATH": os.pathsep.join([*paths, str(PACKAGE.parent)]),
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "MLTEACH_OFFLINE": "1",
            "MPLBACKEND": "agg",
            "MPLCONFIGDIR": str(user_cache_path("mlteach") / "matplotlib"),
            **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
        }
        command = [sys.executable, "-c", "from mlteach.course.grading.worker import serve; serve()"]
        pipe = subprocess.PIPE
        worker = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=environment, cwd=self.folder, start_new_session=True
        )
        self.workers.append(worker)
        return worker
