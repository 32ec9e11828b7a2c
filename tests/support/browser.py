"""Debian's Chromium, headless, in a network that has no route out."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver

_QUIET = ("no-first-run", "disable-background-networking", "disable-component-update", "disable-sync", "disable-quic")


@contextmanager
def in_network_of(pid):
    """Moves this thread, and so what it starts."""
    with Path("/proc/thread-self/ns/net").open() as own, Path(f"/proc/{pid}/ns/net").open() as other:
        os.setns(other.fileno(), os.CLONE_NEWNET)
        try:
            yield
        finally:
            os.setns(own.fileno(), os.CLONE_NEWNET)


@contextmanager
def chromium(profile):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    # Given no path, Selenium would download them.
    assert browser and driver, "install the packages in tests/e2e/apt-packages-slow.txt"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = ["headless", "disable-gpu", "window-size=1400,1200", f"user-data-dir={profile}", *_QUIET]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as window:
        window.implicitly_wait(120)
        try:
            yield window
        finally:
            window.save_screenshot(profile.with_suffix(".png"))
