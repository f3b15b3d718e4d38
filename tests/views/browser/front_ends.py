"""JupyterLab, Notebook 7 and classic Notebook on one server, driven as a user drives them."""

import nbformat

_LAB = "const app = window.jupyterapp, panel = app.shell.currentWidget;"


class _FrontEnd:
    def __init__(self, page, address, folder):
        self.page, self._address, self.folder = page, address, folder

    def open(self, name, sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "tested", "display_name": "Python 3", "language": "python"}
        self.path = self.folder / name
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.path
        )
        self.page.goto(self._address.replace("/lab?", f"/{self.ROUTE}/{name}?reset&"))
        self.page.wait_for_function(self.IS_READY)

    def saved(self):
        self.save()
        return nbformat.read(self.path, as_version=4)

    def cell(self, index):
        return self.page.locator(self.CELL).nth(index)


class Lab(_FrontEnd):
    ROUTE, CELL = "lab/tree", ".jp-Notebook .jp-Cell"
    IS_READY = (
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )

    def _do(self, script, argument=None):
        return self.page.evaluate(f"async (argument) => {{ {_LAB} {script} }}", argument)

    def run(self, *indices):
        for index in indices:
            self._do(
                """panel.content.activeCellIndex = argument;
                await panel.content.activeCell.ready;
                await app.commands.execute("notebook:run-cell");""",
                index,
            )

    def sources(self):
        return self._do("return panel.model.sharedModel.cells.map((cell) => cell.getSource())")

    def type_into(self, index, text):
        self._do("panel.model.sharedModel.cells[argument[0]].setSource(argument[1])", [index, text])

    def delete(self, index):
        self._do("panel.model.sharedModel.deleteCell(argument)", index)

    def save(self):
        self._do("await panel.context.save()")

    def close(self):
        self._do("await panel.sessionContext.shutdown()")


class Notebook7(Lab):
    ROUTE = "notebooks"


class Classic(_FrontEnd):
    ROUTE, CELL = "nbclassic/notebooks", "#notebook-container .cell"
    IS_READY = "window.Jupyter?.notebook?.kernel?.is_connected() && !Jupyter.notebook.kernel_busy"

    def run(self, *indices):
        for index in indices:
            self.page.evaluate("index => Jupyter.notebook.get_cell(index).execute()", index)
            self.page.wait_for_function(
                "index => Number.isInteger(Jupyter.notebook.get_cell(index).input_prompt_number)",
                arg=index,
            )

    def sources(self):
        return self.page.evaluate("Jupyter.notebook.get_cells().map((cell) => cell.get_text())")

    def type_into(self, index, text):
        self.page.evaluate(
            "([i, text]) => Jupyter.notebook.get_cell(i).set_text(text)", [index, text]
        )

    def delete(self, index):
        self.page.evaluate("index => { Jupyter.notebook.delete_cell(index) }", index)

    def save(self):
        self.page.evaluate("async () => { await Jupyter.notebook.save_notebook() }")

    def close(self):
        self.page.evaluate("() => new Promise((done) => Jupyter.notebook.session.delete(done))")
