"""The page of `graft diff -o`, in Firefox."""

import itertools
import os
import sys
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.binary import graft
from tests.diff.graphs import node, placeholder, quoted, write

PREFIX = Path(sys.prefix)
# The browser gets only local files, and has no reason to reach any host.
OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}


def start_browser(home):
    options = webdriver.FirefoxOptions()
    options.binary_location = str(PREFIX / "bin/FirefoxApp/firefox")
    options.add_argument("--headless")
    for name, value in OFFLINE.items():
        options.set_preference(name, value)
    environment = {
        **os.environ,
        "HOME": str(home),
        "LD_LIBRARY_PATH": str(PREFIX / "lib"),
        "FONTCONFIG_PATH": str(PREFIX / "etc/fonts"),
    }
    driver = webdriver.Firefox(options, webdriver.FirefoxService(str(PREFIX / "bin/geckodriver"), env=environment))
    driver.set_window_size(1400, 900)
    return driver


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("home")) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_page(before, after):
        page = tmp_path / "diff.html"
        graft("diff", *write(tmp_path, before, after), "-o", page)
        browser.get(page.as_uri())
        return page

    return open_page


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector
    )


def click(browser, element):
    """With the mouse, as WebDriver's own click refuses an SVG group."""
    webdriver.ActionChains(browser, duration=0).click(element).perform()


def search(browser, words):
    box = browser.find_element(By.ID, "search")
    box.clear()
    box.send_keys(words)


X = placeholder("x")
SWISH = [X, node("gate", "Sigmoid", "x"), node("out", "Mul", "x", "gate")]


def test_draws_both_sides_with_inputs_above_and_nothing_overlapping(browser, show):
    show(SWISH, [X, node("out", "Elu", "x", device="/gpu:0")])
    assert texts(browser, "pre span") == ["Mul(x, Sigmoid(x))", '=> Elu(x) with (device = "/gpu:0")']
    assert texts(browser, "figure.before .op") == ["x: Placeholder", "Sigmoid", "Mul"]
    assert texts(browser, "figure.after .op") == ["x: Placeholder", "Elu"]
    assert len(find(browser, "figure.before .arrow")) == 3
    boxes = [box.rect for box in find(browser, "figure.before .box")]
    assert all(0 < upper["height"] < lower["y"] - upper["y"] for upper, lower in itertools.pairwise(boxes))
    click(browser, find(browser, "figure.after .box")[-1])
    assert texts(browser, ".inspector code") == ["out", 'device = "/gpu:0"']


def test_says_when_nothing_differs(browser, show):
    show(SWISH, SWISH)
    assert find(browser, "main")[0].text == "No differences."


def test_search_and_scrolling_on_20000_nodes(browser, show):
    def layers(*ops):
        return [X, *(node(f"n{i}_", ops[i % 2], f"n{i - 1}_" if i else "x") for i in range(20_000))]

    show(layers("Relu", "Tanh"), layers("Elu", "Sigmoid"))
    assert texts(browser, ".section .count") == ["10,000", "10,000"]
    assert len(find(browser, "main *")) < 2000
    drawn = len(find(browser, ".change"))
    browser.execute_script("document.querySelector('main .more').scrollIntoView()")
    WebDriverWait(browser, 30).until(lambda _: len(find(browser, ".change")) > drawn)

    search(browser, Keys.ARROW_DOWN)
    assert texts(browser, "h2") == ["Tanh replaced by Sigmoid10,000 places"]
    search(browser, "N19999_ sigmoid")
    assert texts(browser, "#found") == ["1 found"]
    assert texts(browser, ".change h3") == ["n19999_"]
    assert texts(browser, ".hit .name") == ["n19999_", "n19999_"]
    search(browser, "absent")
    assert find(browser, "main")[0].text == "No change matches the search."


def test_names_stay_text_and_nothing_is_loaded(browser, show):
    name = "</script><!--<img src=x onerror=\"document.title='run'\">/*SCRIPT*/&amp;é"
    odd = node(name, name, "x", device=name, label=f"s: {quoted(name)}")
    page = show([X, odd, node("a\u202e\x1bb", "Neg", name)], [X, node("a\u202e\x1bb", "Exp", "x")])
    assert texts(browser, ".change h3") == [r"a\u{202e}\u{1b}b"]
    search(browser, "<img")
    click(browser, find(browser, ".hit")[0])
    assert texts(browser, ".inspector b") == [name]
    assert not find(browser, "img") and len(find(browser, "script")) == 2
    assert browser.title.endswith("after.pbtxt")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert not find(browser, "[src], [href]") and "url(" not in page.read_text()
