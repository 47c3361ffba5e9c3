"""The slide commands and the modules behind them, on small decks made here."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import nbformat
import psutil
import pytest
import requests
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image
from pypdf import PdfReader
from slide_pictures import content_faults, each_slide, excerpt, opened, presented

from mlteach import MlteachError
from mlteach.course.cli import main
from mlteach.course.slides.blocks import markdown
from mlteach.course.slides.deck import course_decks, find_decks, read_deck

SET_UP = """
import matplotlib.pyplot as plt
from mlteach.explore.controls import steps
from mlteach.explore.live import Live

slope = -2.884

def draw(fig):
    (line,) = fig.subplots().plot([0, 1], [0, 9], animated=True)
    return lambda height: line.set_ydata([0, height]) or f"Height {height}"
"""
WIDGET = """Live(draw, {"height": steps("Height", range(10), 4)}, alt="One straight line.",
     story=[("Flat & low", {"height": 0}), ("Steep", {"height": 9})])"""


def text(source, kind="slide", tags=()):
    return new_markdown_cell(source, metadata={"slideshow": {"slide_type": kind}, "tags": list(tags)})


def code(source, kind="-", tags=()):
    return new_code_cell(source, metadata={"slideshow": {"slide_type": kind}, "tags": list(tags)})


def write(path, *cells):
    kernel = {"name": "somebody-elses", "display_name": "Another machine's kernel"}
    nbformat.write(new_notebook(cells=list(cells), metadata={"kernelspec": kernel}), path)
    return path


def mlteach(*arguments):
    """Run a command in a thread, since Playwright may hold this thread's event loop."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(main, list(map(str, arguments))).result()


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    Image.new("RGB", (9, 9), "red").save(folder / "crest.png")
    return write(
        folder / "week #1 é.ipynb",
        code(SET_UP, "skip"),
        text("# Pupils & schools\n![The crest](crest.png)"),
        text("## The slope is {{ slope:.1f }}\nIt rounds to {{ slope / 100:.1f }}, and $x = {{ 0.5:.0% }}$."),
        text("1.5 min. Secret note about $\\tau$.", "notes"),
        text("$$a \\class{fragment}{= b}$$", "fragment"),
        code("print('shown' * 2)", "fragment", ["show-code"]),
        text("## A figure drawn by matplotlib"),
        code("plt.plot([1, 2])"),
        text("## A widget"),
        code(WIDGET),
        text("2 min. Move it.", "notes"),
        text("## The end"),
    )


@pytest.fixture(scope="module")
def exported(deck, browser, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    assert mlteach("slides", out, deck, "--pdf", "--notes") == 0
    assert mlteach("slides", out, deck, "--pdf") == 0
    return out


@pytest.fixture(scope="module")
def url(deck):
    with presented(deck) as address:
        yield address


def test_decks_are_found_by_number_name_path_and_folder(deck):
    (second,) = find_decks("2")
    assert second.name == "02-partial-pooling.ipynb"
    assert find_decks("02") == find_decks("02-partial-pooling") == [second]
    assert find_decks(str(deck)) == find_decks(str(deck.parent)) == [deck]
    with pytest.raises(MlteachError, match=r"no deck `13`.*02-partial-pooling"):
        find_decks("13")


def test_minutes_come_from_the_notes_and_add_up(deck):
    assert [(slide.starts, slide.minutes) for slide in read_deck(deck)] == [
        (0, 0), (0, 1.5), (1.5, 0), (1.5, 2), (3.5, 0),
    ]  # fmt: skip


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"a,b\n1,2", b"\xff\xfe\x00", b'{"nbformat": 4}'])
def test_a_file_that_is_no_notebook_is_refused(content, tmp_path):
    (tmp_path / "x.ipynb").write_bytes(content)
    with pytest.raises(MlteachError, match="not a Jupyter notebook"):
        read_deck(tmp_path / "x.ipynb")


def test_a_notebook_without_slides_is_refused(tmp_path):
    with pytest.raises(MlteachError, match="Slide Type"):
        read_deck(write(tmp_path / "x.ipynb", new_markdown_cell("# A lesson")))


@given(st.text("ab<>&*_$`\\{}é/", min_size=1))
def test_a_computed_value_stays_text(value):
    page = BeautifulSoup(markdown("Group **{{ name }}** of $x$", [value]), "html.parser")
    assert page.strong.contents == [value]


def test_inline_html_keeps_its_text_and_a_formula_in_a_table_its_bar():
    page = BeautifulSoup(markdown('| <b class="pooled">One line</b> |\n| - |\n| `(1 \\| g)` |'), "html.parser")
    assert (page.b.text, page.code.text) == ("One line", "(1 | g)")


def test_latex_braces_are_not_fields_and_a_missing_picture_is_refused():
    assert r"\frac{{a}}{{{b}}}" in markdown(r"$\frac{{a}}{{{b}}}$")
    assert r"\frac{-1}{5\%}" in markdown(r"$\frac{{{ a }}}{{{ b:.0% }}}$", ["−1", "5%"])
    with pytest.raises(MlteachError, match=r"nowhere\.png"):
        markdown("![](nowhere.png)")


def test_static_deck_stands_alone_and_reveals_its_steps_in_order(exported, browser):
    with opened(browser, (exported / "index.html").as_uri()) as (page, _):
        links = page.locator("a").all_inner_texts()
        assert links == ["Pupils & schools", "handout", "handout with notes"]
        address = page.locator("a").first.evaluate("link => link.href")
    with opened(browser, address) as (page, logged):
        page.wait_for_selector("body[data-ready]", state="attached")
        page.keyboard.press("ArrowRight")
        assert page.inner_text(".present h2") == "The slope is −2.9"
        assert "It rounds to 0.0" in page.inner_text(".present .body")
        for shown in (1, 2, 4):  # the formula, its second half, then the code with its output
            page.keyboard.press("ArrowRight")
            assert page.locator(".present .fragment.visible").count() == shown
        assert "shownshown" in page.inner_text(".present .body")
        assert not any(each_slide(page))
        assert page.locator(".pictures > p").all_text_contents() == ["Flat & low", "Steep"]
        assert page.locator(".figure").count() == 1
        assert page.locator("pre").count() == 2  # and none for what plt.plot returns
        assert logged == []


def test_handouts_have_a_page_a_slide_and_notes_only_when_asked(exported, deck):
    for ending, has_notes in [(".pdf", False), ("-notes.pdf", True)]:
        pages = [page.extract_text() for page in PdfReader(exported / f"{deck.stem}{ending}").pages]
        assert len(pages) == 6  # five slides, one of them with two pictures
        assert "shownshown" in pages[1]
        assert "\\class" not in pages[1]
        assert ("Secret note" in pages[1]) == has_notes


def test_a_later_export_keeps_the_index_and_can_drop_notes(tmp_path):
    for name in ("one", "two"):
        deck = write(tmp_path / f"{name}.ipynb", text(f"# Deck {name}"), text("Secret", "notes"))
        assert mlteach("slides", tmp_path, deck, *["--no-notes"] * (name == "two")) == 0
    assert re.findall(r"Deck \w+", (tmp_path / "index.html").read_text("utf-8")) == ["Deck one", "Deck two"]
    assert "Secret" in (tmp_path / "one.html").read_text("utf-8")
    assert "Secret" not in (tmp_path / "two.html").read_text("utf-8")


def test_a_failing_deck_is_named_and_the_others_are_written(tmp_path, capsys):
    write(tmp_path / "bad.ipynb", text("# Title"), text("## {{ slop }}"))
    write(tmp_path / "good.ipynb", text("# Title"))
    assert mlteach("slides", tmp_path / "out", tmp_path) == 1
    assert re.search(r"bad\.ipynb` stopped at slide 2\. NameError.*slop", capsys.readouterr().err)
    assert sorted(page.name for page in (tmp_path / "out").iterdir()) == ["good.html", "index.html"]


def test_somebody_elses_page_is_never_overwritten(deck, tmp_path, capsys):
    (tmp_path / "index.html").write_text("My home page")
    assert mlteach("slides", tmp_path, deck) == 1
    assert "not written by mlteach" in capsys.readouterr().err
    assert (tmp_path / "index.html").read_text() == "My home page"


def test_a_handout_replaces_only_an_earlier_handout(browser, tmp_path, capsys):
    deck = write(tmp_path / "talk.ipynb", text("# Title"))
    assert [mlteach("slides", tmp_path, deck, "--pdf") for _ in range(2)] == [0, 0]
    (tmp_path / "talk.pdf").write_text("My paper")
    assert mlteach("slides", tmp_path, deck, "--pdf") == 1
    assert "talk.pdf` was not written by mlteach" in capsys.readouterr().err
    assert (tmp_path / "talk.pdf").read_text() == "My paper"


def test_pdf_without_a_browser_says_what_to_install(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("shutil.which", lambda name: None)
    assert mlteach("slides", tmp_path / "out", "--pdf") == 1
    assert "Install Google Chrome" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_copying_decks_out_keeps_edits(tmp_path):
    (edited := tmp_path / course_decks()[0].name).write_text("mine")
    assert mlteach("decks", tmp_path) == 0
    assert edited.read_text() == "mine"
    assert mlteach("decks", tmp_path / "new", 2) == 0
    assert [copy.read_bytes() for copy in (tmp_path / "new").iterdir()] == [find_decks("2")[0].read_bytes()]


def test_the_checks_on_decks_can_fail(browser, tmp_path):
    deck = write(
        tmp_path / "poor.ipynb",
        text("## Long\n" + "- line\n" * 30),
        text("## Wide\n$$" + "x + " * 60 + "1.25$$"),
        text("## Wrong\n$\\nosuchcommand$ ![](https://example.invalid/a.png)"),
    )
    assert mlteach("slides", tmp_path, deck) == 0
    with opened(browser, (tmp_path / "poor.html").as_uri()) as (page, logged):
        long, wide, wrong = each_slide(page)
        assert (long, wide) == (["slide 1 overflows downwards"], ["slide 2 overflows sideways"])
        assert "bad maths" in wrong[0]
        assert "asks for https://example.invalid/a.png" in logged
    assert re.search(r"has 3 slides.*timed at 0.*no slide tagged summary.*1\.25", str(content_faults(deck)))


def test_an_excerpt_keeps_slide_numbers_and_runs_only_what_it_needs(deck, tmp_path):
    slides = read_deck(excerpt(deck, ["3", "5-9"], tmp_path))
    assert ["left-out" not in slide.tags for slide in slides] == [False, False, True, False, True]
    sources = [cell.source for slide in slides for cell in slide.cells if cell.cell_type == "code"]
    assert sources[1:] == [SET_UP, "plt.plot([1, 2])"]


def test_live_deck_needs_its_token_and_serves_no_files(url):
    root = url.partition("?")[0]
    page = requests.get(url, timeout=120).text
    kernel = re.search(r'"kernelId": "(.*?)"', page)[1]
    assert requests.get(f"{root}api/kernels/{kernel}?{urlsplit(url).query}", timeout=60).status_code == 200
    for path in ("", "?token=wrong", f"api/kernels/{kernel}", f"api/kernels/{kernel}/channels"):
        assert requests.get(root + path, timeout=60).status_code == 403
    assert requests.get(f"{root}voila/files/crest.png", timeout=60).status_code == 404
    assert requests.get(url, headers={"Host": "elsewhere.invalid"}, timeout=60).status_code == 403


def test_a_busy_port_is_refused(url, deck):
    command = [sys.executable, "-m", "mlteach", "present", deck, "--no-open", "--port", str(urlsplit(url).port)]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert refused.returncode == 1
    assert "Leave out --port" in refused.stderr


def test_live_deck_listens_on_loopback_only(url):
    family = psutil.Process().children(recursive=True)
    (server,) = [process for process in family if "--no-open" in process.cmdline()]
    requests.get(url, timeout=120)
    connections = [found for process in [server, *server.children()] for found in process.net_connections()]
    assert {found.laddr.ip for found in connections if found.status == "LISTEN"} == {"127.0.0.1"}


def test_sliders_work_by_key_and_mouse_after_a_reload_and_never_turn_the_slide(url, browser):
    with opened(browser, url) as (page, logged):
        assert next(each_slide(page, ":has(.widget)")) == []
        handle = page.locator(".present [role=slider]")
        handle.press("ArrowLeft")
        page.get_by_text("Height 3").wait_for()
        page.reload()
        page.get_by_text("Height 3").wait_for()
        handle.hover()
        page.mouse.down()
        page.mouse.move(1200, 300, steps=5)
        page.mouse.up()
        page.get_by_text("Height 9").wait_for()
        handle.press("ArrowRight")
        assert page.inner_text(".present h2") == "A widget"
        handle.press("PageDown")  # a clicker
        assert page.inner_text(".present h2") == "The end"
        assert logged == []


def test_speaker_view_shows_notes_and_its_slider_moves_the_projectors(url, browser):
    with opened(browser, url) as (page, logged):
        next(each_slide(page, ":has(.widget)"))
        with page.expect_popup() as popup:
            page.keyboard.press("s")
        popup.value.get_by_text("2 min, until minute 3.5.").first.wait_for()
        popup.value.frame_locator("#current-slide iframe").locator("[role=slider]").press("Home")
        page.get_by_text("Height 0").wait_for()
        assert logged == []


def test_title_shows_while_the_deck_runs_and_a_failure_stays_on_its_slide(browser, tmp_path):
    wait = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)"
    deck = write(tmp_path / "x.ipynb", code(wait, "skip"), text("# First"), text("{{ 1 / 0 }}"), text("{{ 6 * 7 }}"))
    with presented(deck) as address, opened(browser, address) as (page, _):
        page.get_by_role("heading", name="First").wait_for()
        (tmp_path / "go").touch()
        assert list(each_slide(page)) == [[], ["slide 2 failed: ZeroDivisionError: division by zero"], []]
        assert page.inner_text(".present .body").strip() == "42"


def test_stopping_while_the_deck_runs_ends_its_kernel(tmp_path):
    wait = "import os, time\nos.mkdir(f'kernel-{os.getpid()}')\ntime.sleep(600)"
    with presented(write(tmp_path / "x.ipynb", text("# First"), code(wait))):
        deadline = time.monotonic() + 120
        while not any(tmp_path.glob("kernel-*")) and time.monotonic() < deadline:
            time.sleep(0.1)
        kernel = psutil.Process(int(next(tmp_path.glob("kernel-*")).name.removeprefix("kernel-")))
    kernel.wait(60)
