"""Each HTML page, in a real browser."""

import shutil

import pytest

from tests.runtimes.browser import firefox
from tests.support import command, exports

# It must stay text.
ODD = "<img src=x onerror=document.title='run'>.onnx"
CHARTS = """return Object.fromEntries([...document.querySelectorAll("section")].map(chart => [
  chart.querySelector("h2").textContent.split(" (")[0],
  {labels: [...chart.querySelectorAll(".chart > span")].map(it => it.textContent),
   longest: Math.max(...[...chart.querySelectorAll(".bar i")].map(it => it.offsetWidth))}]))"""
SORTED = """const heading = [...document.querySelectorAll("th.r")].pop();
heading.click();
return [...heading.closest("table").tBodies[0].rows].map(row => row.cells[heading.cellIndex])
  .map(it => parseFloat(it.dataset.number ?? it.textContent)).filter(it => !isNaN(it))"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("home")) as it:
        yield it


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    shutil.copyfile(exports.path("bert"), folder / ODD)
    flags = ["--target", "ort-cpu", "--int8", "--min-elements", "0"]
    for job, *rest in (
        ("optimize", ODD, "-o", "small.onnx", *flags, "--verify"),
        ("zoo", ODD, exports.path("vit"), "--fp16"),
        ("diff", ODD, "small.onnx"),
        ("profile", ODD, "small.onnx"),
    ):
        command.run(job, *rest, "--report", f"{job}.html", cwd=folder, status=int(job == "diff"))
    return folder


@pytest.mark.parametrize(
    ("job", "titles"),
    [
        ("optimize", {"Size", "Operators", "Relative error", "Errors of the weights"}),
        ("zoo", {"Size", "Operators", "Relative error"}),
        ("diff", {"Size", "Operators that differ"}),
        ("profile", {"Time by operator", "Time by module", "Million operations"}),
    ],
)
def test_a_page_draws_its_charts_and_sorts(job, titles, browser, folder):
    browser.open(folder / f"{job}.html")
    charts = browser.evaluate(CHARTS)
    assert titles <= set(charts) and all(charts[it]["longest"] > 50 for it in titles)
    text = browser.evaluate("return document.body.innerText")
    assert ODD in text and "--report" not in text
    assert browser.evaluate("return document.images.length") == 0
    assert browser.evaluate("return document.documentElement.scrollWidth <= innerWidth")
    numbers = browser.evaluate(SORTED)
    assert numbers == sorted(numbers)


def test_the_chart_of_operators_shows_what_fusion_made(browser, folder):
    browser.open(folder / "optimize.html")
    assert "com.microsoft.QAttention" in browser.evaluate(CHARTS)["Operators"]["labels"]
