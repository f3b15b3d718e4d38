"""The static report."""

from __future__ import annotations

from markupsafe import escape

from mxdtype_nb.report import Report
from mxdtype_nb.views.text import to_text


def to_html(report: Report) -> str:
    return f"<pre>{escape(to_text(report))}</pre>"
