"""Chromium, and one JupyterLab and one page that the tests in it share."""

import importlib.util
import shutil

import pytest
from jupyter_lab import PATIENCE, Lab, Watched, require, serve

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")


@pytest.fixture(scope="session")
def expect():
    """Playwright's retrying assertion. A fixture, so that the tests collect without Playwright."""
    require(importlib.util.find_spec("playwright"), "playwright: pip install playwright")
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE * 1000)
    return expect


@pytest.fixture(scope="module")
def browser(expect):
    """Not for the whole run: while Playwright's event loop is up, no other can start."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    require(path, "Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    watched = Watched(browser)
    yield watched.page
    watched.check()
    watched.page.context.close()


@pytest.fixture(scope="module")
def shared_lab(browser, tmp_path_factory):
    require(importlib.util.find_spec("jupyterlab"), "JupyterLab: pip install jupyterlab")
    home = tmp_path_factory.mktemp("lab")
    with serve(home) as address:
        watched = Watched(browser)
        lab = Lab(watched.page, address, home / "notebooks")
        lab.create("shared.ipynb")
        yield lab, watched
        watched.page.context.close()


@pytest.fixture
def lab(shared_lab):
    """An empty notebook with a running kernel."""
    lab, watched = shared_lab
    lab.open("shared.ipynb", kernel=True)
    lab.clear()
    yield lab
    watched.check()
