"""The page in headless Chromium."""

import csv
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from infogap.report import build
from infogap.report.charts.catalogue import plan_figures
from tests.report.synthetic import make_sweep, plausible

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
BROWSER = next(filter(None, map(shutil.which, BROWSERS)), None)
HOSTILE = '</script><img src=x onerror="window.broken=1"><b>{{7*7}}</b>'
FORMULA = '=1+1, "x"'
LAMBDAS, SEEDS = (1e-4, 10 ** (-8 / 3), 1e-2, 1e-1, 1), range(21)

pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")


def results(settings):
    if (settings["lambda"], settings["seed"]) == (1e-2, 0):
        return f"cannot read {HOSTILE}"
    seventh = {"mi_upper": float("inf"), "gap_unreliable": True, "samples_needed_high": 86142}
    return plausible(settings) | (seventh if settings["seed"] == 7 else {})


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    sync_api = pytest.importorskip("playwright.sync_api")
    grid = {
        "datasets": [HOSTILE],
        "encoders": [FORMULA],
        "shifts": ["clean", HOSTILE],
        "lambdas": LAMBDAS,
        "seeds": SEEDS,
    }
    folder = make_sweep(tmp_path_factory.mktemp("page") / "<i>", results, notes=[HOSTILE], **grid)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "plan_figures", lambda families: plan_figures(families)[:1])
        address = build.write_report([folder]).as_uri()
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        yield page, address, events


@pytest.fixture
def page(opened):
    page, address, events = opened
    events.clear()
    page.goto(address)
    yield page
    assert [event for event in events if not event.startswith("data:")] == [address]


def column(page, name):
    place = page.locator("#table th").all_inner_texts().index(name) + 1
    return page.locator(f"#table td:nth-child({place})").all_text_contents()


def test_names_stay_text(page):
    assert page.evaluate("window.broken") is None
    assert page.locator("b, i, img[src=x]").count() == 0
    for part in ("header", "#result", "#further", "#claim", "#failures", "#data", "#table"):
        assert HOSTILE in page.inner_text(part)
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True]


def test_columns_sort_by_value_with_empty_cells_last(page):
    page.click("#more")
    heading = page.locator('th button:text-is("mi_upper")')
    for descending in (False, True):
        heading.click()
        cells = column(page, "mi_upper")
        assert cells[-2:] == ["", ""]
        values = [float(cell) for cell in cells[:-2]]
        assert values == sorted(values, reverse=descending)
    assert (len(cells), values[0]) == (210, float("inf"))


def test_the_filter_keeps_the_matching_rows(page):
    for query, count in [
        ("failed", 2),
        ("collapsed", 42),
        ("shift=clean lambda <= 0.002154", 42),
        ("lambda=0.002154", 42),
        ("λ=0.00215 seed=0", 2),
        ("lambda=0.0021544346900318843", 42),
        ("lambda=0.002", 0),
        ("lambda>0.002154", 126),
        ("mi_upper=inf", 10),
        ("gap_unreliable", 10),
        ('"cannot read" seed=0', 2),
        ("ACCURACY>0.9 seed!=0", 80),
        ("onerror seed=3", 10),
    ]:
        page.fill("#filter", query)
        assert page.inner_text("#shown") == f"{count} of 210 rows", query
        assert page.locator("#table tbody tr").count() == count


def test_the_filter_names_a_term_that_it_does_not_understand(page):
    for term in ("acuracy>0.9", "seed=one", "seed=", "shift<3", "nothing"):
        page.fill("#filter", f"clean {term}")
        assert f"“{term}”" in page.inner_text("#shown")
        assert not column(page, "seed")


def test_the_rows_shown_are_saved_with_all_digits_and_text_as_text(page):
    page.fill("#filter", "seed=7 lambda=0.002154")
    assert page.locator("#table .doubted").all_text_contents().count("86142") == 2
    with page.expect_download() as saved:
        page.click("#save")
    with Path(saved.value.path()).open(newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["encoder"], second["shift"]) == (f"'{FORMULA}", HOSTILE)
    assert (float(first["lambda"]), first["mi_upper"], first["failure"]) == (LAMBDAS[1], "inf", "")


def test_on_a_phone_a_row_keeps_its_name(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for part in ("#result", "#further", "#results"):
        frame = page.locator(f"{part} .scroll")
        assert frame.evaluate("(it) => (it.scrollLeft = 1e5) && it.scrollLeft") > 0
        line = frame.locator("tbody tr:not(.title)").first
        name, last = (
            it.bounding_box() for it in (line.locator("td").first, line.locator("td").last)
        )
        assert 0 <= name["x"] < name["x"] + name["width"] < 200 < last["x"] + last["width"] <= 360
    assert page.locator("#table td").first.inner_text() == "λ=1e-4, seed=0, clean"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no pdftotext on PATH")
def test_in_print_no_column_is_lost(page):
    page.fill("#filter", "seed=7 lambda=0.002154")
    command = ["pdftotext", "-raw", "-", "-"]
    paper = subprocess.run(command, input=page.pdf(format="A4"), capture_output=True, check=True)
    text = paper.stdout.decode()
    words = text[text.index("Every job and shift") :].split()
    for cell in page.locator("#table td:not(.text, :first-child)").all_text_contents():
        assert not cell or cell in words
    for name in page.locator("#table th").all_text_contents():
        assert name in "".join(words)
    for number in page.locator(":is(#result, #further) td:last-child").all_inner_texts():
        assert number.split()[0] in text


def test_its_links_lead_somewhere(page):
    links = [urlparse(it) for it in page.evaluate("[...document.links].map((it) => it.href)")]
    assert {Path(link.path).suffix for link in links} == {".html", ".pdf", ".tex"}
    for link in links:
        assert Path(url2pathname(link.path)).is_file()
        assert not link.fragment or page.locator(f"#{link.fragment}").count()
