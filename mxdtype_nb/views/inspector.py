"""The widget. It holds no state: the browser asks, and `Answers` answers."""

from __future__ import annotations

import functools
from typing import Any

import anywidget
from IPython.display import display

from mxdtype_nb.errors import InputError
from mxdtype_nb.records.explorer import Explorer
from mxdtype_nb.records.finding import Results
from mxdtype_nb.views import markup
from mxdtype_nb.views.answers import Answers
from mxdtype_nb.views.front_end import in_kernel
from mxdtype_nb.views.html import to_html
from mxdtype_nb.views.text import to_text

WIDGET = "application/vnd.jupyter.widget-view+json"


class Inspector(anywidget.AnyWidget):
    """An interactive graph of the dtypes in `report`."""

    _esm = str(
        markup.script("dom", "canvas", "kernel", "cells", "apply", "table", "what_if", "inspector")
    )
    _css = str(markup.styles("theme", "report", "drawing", "workspace", "panels"))

    def __init__(self, report: Results, explorer: Explorer | None = None) -> None:
        super().__init__()
        self.report = report
        self._explorer = explorer
        self.on_msg(self._reply)

    def __repr__(self) -> str:
        return to_text(self.report)

    def _ipython_display_(self) -> None:
        """Two outputs, since a front end never falls back from a dead widget to its HTML."""
        if not in_kernel():
            print(to_text(self.report))
            return
        static = {
            "text/plain": to_text(self.report),
            "text/html": to_html(self.report, is_stand_in=True),
        }
        display(static, raw=True)
        view = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        display({"text/plain": "", WIDGET: view}, raw=True)

    @functools.cached_property
    def _answers(self) -> Answers:
        return Answers(self.report, self._explorer)

    def _reply(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        reply = {"id": message["id"]}
        try:
            reply["answer"] = self._answers.answer(message["topic"], message["question"])
        except InputError as error:
            reply["error"] = str(error)
        except Exception as error:
            reply["error"] = f"The inspector failed: {error!r}"
            raise
        finally:
            self.send(reply)
