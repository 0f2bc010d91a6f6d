"""Headless Chromium, which can reach loopback only."""

import os
import re
import shutil

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
    for flag in (
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1440,1100",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = shutil.which("chromedriver")
    assert driver, "these tests need chromedriver on PATH"
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def text(browser, element_id):
    return browser.execute_script(
        "return document.getElementById(arguments[0]).innerText", element_id
    )


def until(browser, element_id, condition):
    WebDriverWait(browser, 60, 0.2).until(lambda _: condition(text(browser, element_id)))


def assert_shows_no_life(browser):
    """The page has no speed, no estimate and no "now"."""
    shown = browser.find_element("tag name", "body").text
    assert not re.search(r"\bnow\b|\b(s|min) left|updates per second|Throughput", shown)
    assert not re.search(r"\d", text(browser, "speed"))
