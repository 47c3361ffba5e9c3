"""Write decks as self-contained HTML files and PDF handouts, with an index page."""

import asyncio
import os
import re
import shutil
import subprocess
from contextlib import aclosing
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from mlteach.course.slides.deck import Slide, read_deck
from mlteach.course.slides.page import parts, title, whole_page
from mlteach.course.slides.run import Runner
from mlteach.errors import MlteachError

_OURS = re.compile(r'<meta name="generator" content="mlteach">\s*<title>(.*)</title>')
_PDF_MARK = b"% Written by mlteach\n"  # a comment, put near the end, where it moves no object
_BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge"),
    *(f"/Applications/{app}.app/Contents/MacOS/{app}" for app in ("Google Chrome", "Chromium", "Microsoft Edge")),
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)


def find_browser() -> str:
    """The program that prints PDFs: the one that MLTEACH_BROWSER names, or else any Chromium."""
    chosen = os.environ.get("MLTEACH_BROWSER")
    for name in [chosen] if chosen else _BROWSERS:
        if found := shutil.which(name):
            return found
    raise MlteachError(
        f"PDF handouts need a browser, and {f'`{chosen}` was not' if chosen else 'none was'} found. "
        "Install Google Chrome, Microsoft Edge or Chromium (on Debian, `sudo apt install chromium`), "
        "or set MLTEACH_BROWSER to the path of one."
    )


def export(decks: list[Path], out: Path, pdf: bool = False, notes: bool | None = None) -> Path:
    """Write the decks to `out` and return the index. Unless `notes` says, HTML has notes and PDF has none."""
    browser = find_browser() if pdf else None
    pages = [out / "index.html", *(out / f"{deck.stem}.html" for deck in decks)]
    for page in pages:
        if pages.count(page) > 1:
            raise MlteachError(f"Two pages would both be called `{page.name}`. Rename the deck.")
    handouts = {deck: out / f"{deck.stem}{'-notes' if notes else ''}.pdf" for deck in decks if pdf}
    for file in [*pages, *handouts.values()]:
        if file.exists() and not (_PDF_MARK in file.read_bytes() if file.suffix == ".pdf" else _title_of(file)):
            raise MlteachError(f"`{file}` was not written by mlteach. Move it, or choose another folder.")
    read = {deck: read_deck(deck) for deck in decks}
    out.mkdir(parents=True, exist_ok=True)

    async def write(deck: Path, slides: list[Slide], turn: asyncio.Semaphore) -> None:
        async with turn:
            await _run(deck, slides)
            name = title(slides, deck)
            (out / f"{deck.stem}.html").write_text(whole_page(name, slides, "static", notes is not False), "utf-8")
            if browser:
                await asyncio.to_thread(
                    _print, browser, whole_page(name, slides, "handout", bool(notes)), handouts[deck]
                )
            print(f"Wrote {deck.stem}", flush=True)

    async def write_all() -> list[BaseException | None]:
        turn = asyncio.Semaphore(min(os.cpu_count() or 1, 4))
        return await asyncio.gather(*(write(*item, turn) for item in read.items()), return_exceptions=True)

    failures = list(filter(None, asyncio.run(write_all())))
    titles = {page: _title_of(page) for page in sorted(out.glob("*.html")) if page != pages[0]}
    pages[0].write_text(parts().index({page: name for page, name in titles.items() if name}), "utf-8")
    for failure in failures:
        if not isinstance(failure, MlteachError):
            raise failure
    if failures:
        raise MlteachError("\n".join(map(str, failures)))
    return pages[0]


async def _run(deck: Path, slides: list[Slide]) -> None:
    # With no kernel folders to search, the kernel is this Python: the one sure to have mlteach.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    await kernel.start_kernel(cwd=deck.parent, stderr=subprocess.DEVNULL)
    try:
        async with aclosing(Runner(kernel, deck.parent, live=False).run(slides)) as finished:
            number = 0
            async for slide in finished:
                number += 1
                if slide.errors:
                    raise MlteachError(f"`{deck}` stopped at slide {number}. {slide.errors[0]}")
    finally:
        await kernel.shutdown_kernel(now=True)


def _title_of(page: Path) -> str | None:
    """The title of a page that mlteach wrote; None for any other."""
    found = _OURS.search(page.read_text("utf-8", errors="replace"))
    return unescape(found[1]) if found else None


def _print(browser: str, html: str, pdf: Path) -> None:
    # Beside the PDF, because a browser installed as a snap cannot read the system's temporary folder.
    with TemporaryDirectory(dir=pdf.parent.resolve(), ignore_cleanup_errors=True) as scratch:
        page, printed = Path(scratch, "page.html"), Path(scratch, "page.pdf")
        page.write_text(html, "utf-8")
        flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-pdf-header-footer"]
        flags += ["--no-first-run", f"--user-data-dir={scratch}", f"--print-to-pdf={printed}"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium will not start as root without it
        try:
            said = subprocess.run([browser, *flags, page.as_uri()], capture_output=True, timeout=300).stderr
        except subprocess.TimeoutExpired:
            said = b"It did not finish in five minutes."
        if not printed.exists():
            raise MlteachError(f"`{browser}` could not print `{pdf.name}`. {said.decode(errors='replace')[-300:]}")
        body, *ending = printed.read_bytes().rpartition(b"startxref")
        pdf.write_bytes(b"".join([body, _PDF_MARK, *ending]))
