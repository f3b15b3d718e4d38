"""Execute a tutorial in a real kernel. As a script, store fresh outputs in all of them."""

import os
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ALL = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
FIX_CELL = "fix-cell"
WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(notebook):
    """Each cell with the tag FIX_CELL is first given the text that ``%mxdtype fix`` writes."""
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(
            notebook,
            timeout=300,
            record_timing=False,
            store_widget_state=False,
            resources={"metadata": {"path": folder}},
        )
        client.reset_execution_trackers()
        with client.setup_kernel(env={**os.environ, "IPYTHONDIR": folder}):
            for index, cell in enumerate(notebook.cells):
                if FIX_CELL in cell.metadata.get("tags", ()):
                    cell.source = _written_by_fix(client)
                client.execute_cell(cell, index, execution_count=client.code_cells_executed + 1)
    return notebook


def _written_by_fix(client):
    reply = client.wait_for_reply(client.kc.execute("%mxdtype fix", store_history=False))
    (payload,) = reply["content"]["payload"]
    return payload["text"]


def outlives_the_kernel(output):
    """Not the widget, the progress notice, or MXNet's warnings, which hold paths."""
    data = output.get("data", {"text/plain": "an error or a stream"})
    return output.get("name") != "stderr" and bool(data["text/plain"]) and WIDGET not in data


if __name__ == "__main__":
    for path in ALL:
        notebook = execute(nbformat.read(path, as_version=4))
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs = list(filter(outlives_the_kernel, cell.outputs))
        nbformat.write(notebook, path)
