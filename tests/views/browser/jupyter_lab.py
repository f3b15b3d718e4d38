"""A real JupyterLab server, and a notebook in it that is driven by commands."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

PATIENCE = 60  # seconds
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}
PANEL = "const app = window.jupyterapp, panel = app.shell.currentWidget;"


def require(found, what):
    if found:
        return
    if os.environ.get("MXDTYPE_REQUIRE_BROWSER"):
        pytest.fail(f"MXDTYPE_REQUIRE_BROWSER is set, and the browser tests need {what}")
    pytest.skip(f"the browser tests need {what}")


class Watched:
    """A page that may load nothing from another host, and whose scripts may not throw."""

    def __init__(self, browser):
        context = browser.new_context(
            viewport={"width": 1000, "height": 1100},  # leaves a notebook 900 pixels wide
            permissions=["clipboard-read", "clipboard-write"],
        )
        context.set_default_timeout(PATIENCE * 1000)
        self.page, self.faults = context.new_page(), []
        self.page.on("request", self._note_request)
        self.page.on("pageerror", self._note_error)

    def _note_request(self, request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            self.faults.append(request.url)

    def _note_error(self, error):
        if "blob:" in error.stack or "file:" in error.stack:  # ours, not JupyterLab's
            self.faults.append(error.stack)

    def check(self):
        faults, self.faults = self.faults, []
        assert faults == []
        assert self.page.evaluate("window.hacked") is None


@contextlib.contextmanager
def serve(home: Path):
    """Yield the address of a server whose files, settings and kernel list are all under `home`."""
    for plugin, values in SETTINGS.items():
        _write(home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings", values)
    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = {"argv": launch, "display_name": "Python 3", "language": "python"}
    _write(home / "data" / "kernels" / "tested" / "kernel.json", kernel)
    (home / "notebooks").mkdir()
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    token = secrets.token_hex(16)
    options = [
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.extension_manager=readonly",
        f"--IdentityProvider.token={token}",
    ]
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=home / "notebooks",
            env={**os.environ, **{name: str(home / path) for name, path in folders.items()}},
            stdout=output,
            stderr=output,
        )
    try:
        yield f"http://127.0.0.1:{_port(home, server, log)}/lab?token={token}"
    finally:
        server.terminate()
        try:
            server.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            server.kill()


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def _port(home, server, log):
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        for info in home.glob("runtime/jpserver-*.json"):
            with contextlib.suppress(ValueError):  # it may be half written
                return json.loads(info.read_text())["port"]
        time.sleep(0.2)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")


class Lab:
    def __init__(self, page, address, folder):
        self.page, self.address, self.folder = page, address, folder
        self.reload()

    def reload(self):
        self.page.goto(f"{self.address}&reset")
        self.page.wait_for_function("window.jupyterapp")
        self.do("await app.restored; app.shell.collapseLeft()")

    def do(self, script, argument=None):
        """Run JavaScript that can use `app`, the notebook's `panel` and `argument`."""
        return self.page.evaluate(f"async (argument) => {{ {PANEL} {script} }}", argument)

    def create(self, name):
        empty = {"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
        _write(self.folder / name, empty)
        self.open(name, kernel=True)

    def open(self, name, kernel):
        self.do(
            """const [path, live] = argument;
            const opened = await app.commands.execute("docmanager:open", {
              path, factory: "Notebook",
              kernel: live ? { name: "tested" } : undefined,
              kernelPreference: live ? undefined : { shouldStart: false, canStart: false },
            });
            await opened.context.ready;
            if (live) {
              await opened.sessionContext.ready;
              await opened.sessionContext.session.kernel.info;
            }
            app.shell.activateById(opened.id);""",
            [name, kernel],
        )
        self.page.wait_for_function(
            "name => jupyterapp.shell.currentWidget?.context?.path === name", arg=name
        )

    def run(self, source):
        """Run `source` in a new last cell, and give that cell."""
        index = self.do(
            """const notebook = panel.content, cells = notebook.model.sharedModel;
            cells.addCell({ cell_type: "code", source: argument, metadata: { trusted: true } });
            return cells.cells.length - 1;""",
            source,
        )
        return self.run_cell(index)

    def run_cell(self, index):
        self.do(
            """panel.content.activeCellIndex = argument;
            await panel.content.activeCell.ready;
            await app.commands.execute("notebook:run-cell");""",
            index,
        )
        return self.cells.nth(index)

    def text_of(self, source):
        """What a new cell prints."""
        return self.run(source).locator(".jp-OutputArea-output").inner_text().strip()

    @contextlib.contextmanager
    def answers_held(self):
        """What the kernel sends meanwhile arrives afterwards, as over a slow connection."""
        self.do(
            """const kernel = panel.sessionContext.session.kernel;
            const gate = new Promise((open) => (window.release = open));
            kernel._msgChain = kernel._msgChain.then(() => gate);"""
        )
        try:
            yield
        finally:
            self.do("window.release()")

    @property
    def cells(self):
        return self.page.locator(f'[id="{self.do("return panel.id")}"] .jp-Cell')

    def saved_cells(self):
        return self.do("return panel.content.model.toJSON().cells")

    def clear(self):
        self.do("const all = panel.model.sharedModel; all.deleteCellRange(0, all.cells.length)")

    def set_theme(self, name):
        self.do("await app.commands.execute('apputils:change-theme', { theme: argument })", name)
        self.page.wait_for_selector(f'body[data-jp-theme-name="{name}"]', state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def shut_down_kernel(self):
        self.do("await panel.sessionContext.shutdown()")

    def save(self):
        self.do("await panel.context.save()")

    def close(self):
        self.do("panel.dispose()")
