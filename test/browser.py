"""Opens a report in a headless Chromium, as its reader would. A test that does so is skipped where there is none."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE_S = 120
ARGUMENTS = (
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
)
MARKS = ".js-line, .js-fill, .point, .hm image, .contour path"  # what Plotly draws for a trace


@contextlib.contextmanager
def opened(report, width=1200):
    """A Selenium driver, once the report's plots are drawn. Leaving it checks for console errors and requests."""
    browser, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for argument in (*ARGUMENTS, f"--window-size={width},1000", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Given a driver's path, Selenium downloads none.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:
        page.set_script_timeout(PATIENCE_S)
        page.get(address := Path(report).resolve().as_uri())
        page.execute_script("return window.Plotly && drawn.then(() => null)")
        yield page
        errors = [entry["message"] for entry in page.get_log("browser") if entry["level"] == "SEVERE"]
        requests = requests_of(page, address)
        assert (errors, requests) == ([], [address]), (errors, requests)


def requests_of(page, address):
    events = (json.loads(entry["message"])["message"] for entry in page.get_log("performance"))
    sent = (event["params"] for event in events if event["method"] == "Network.requestWillBeSent")
    urls = (each["request"]["url"] for each in sent if each["documentURL"] == address)
    return [url for url in urls if not url.startswith(("data:", "blob:"))]


def check_report(report, picture=None, width=1200):
    """Asserts that every plot is drawn and the first zooms, with no error or request. Gives the text that is shown.

    `picture` is a PNG file to write, of the whole page.
    """
    with opened(report, width) as page:
        plots = page.find_elements(By.CLASS_NAME, "plot")
        assert plots, "no plots"
        for index, plot in enumerate(plots):
            assert page.execute_script("return !!arguments[0].querySelector(arguments[1])", plot, MARKS), index
        assert not page.find_elements(By.CSS_SELECTOR, "canvas"), "WebGL, which many computers lack"
        assert not page.find_elements(By.CSS_SELECTOR, "a[*|href], .modebar [data-title*=Share], [data-title*=Cloud]")
        if picture:
            save_picture(page, picture)
        text = page.execute_script("return document.body.innerText")
        check_zoom(page, plots[0])
        return text


def check_zoom(page, plot):
    """Drags a box in the first subplot."""

    def span():
        low, high = page.execute_script("return arguments[0]._fullLayout.xaxis.range", plot)
        return abs(high - low)

    before, area = span(), plot.find_element(By.CSS_SELECTOR, ".nsewdrag[data-subplot=xy]")
    page.execute_script("arguments[0].scrollIntoView({block: 'center', inline: 'center'})", area)
    right, down = area.size["width"] // 4, area.size["height"] // 4
    drag = webdriver.ActionChains(page, duration=0).move_to_element(area).click_and_hold()
    drag.move_by_offset(right // 2, down // 2).move_by_offset(right // 2, down // 2).release().perform()
    WebDriverWait(page, PATIENCE_S, 0.05).until(lambda _: span() < 0.6 * before)


def save_picture(page, path):
    width, height = page.execute_script("return [innerWidth, document.documentElement.scrollHeight]")
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    page.execute_script("return Promise.all(plots.map(Plotly.Plots.resize)).then(() => null)")
    page.save_screenshot(str(path))
