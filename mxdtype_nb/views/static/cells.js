// The notebook's own cells. Widgets are promised no way to them, so each way is tested for.

/** An object with `cells()`, `insert(index, text)` and `remove(index)`; null if there is none. */
export function notebookOf(model) {
  const manager = model.widget_manager;
  const shared = manager?.context?.model?.sharedModel;
  if (Array.isArray(shared?.cells)) return inLab(shared);
  return typeof manager?.notebook?.get_cells === "function" ? inClassic(manager.notebook) : null;
}

/** JupyterLab 4 and Notebook 7. */
function inLab(notebook) {
  function replace(cell, text) {
    cell.undoManager?.stopCapturing(); // so that Ctrl+Z takes back this edit alone
    cell.transact(() => cell.updateSource(0, cell.getSource().length, text));
    cell.undoManager?.stopCapturing();
  }

  return {
    cells: () =>
      notebook.cells.map((cell) => ({
        id: cell.getId(),
        isCode: cell.cell_type === "code",
        count: cell.execution_count,
        text: cell.getSource(),
        replace: (text) => replace(cell, text),
      })),
    insert: (index, source) =>
      notebook.insertCell(index, { cell_type: "code", source, metadata: { trusted: true } }),
    remove: (index) => notebook.deleteCell(index),
  };
}

function inClassic(notebook) {
  function replace({ code_mirror: editor }, text) {
    editor.replaceRange(text, { line: 0, ch: 0 }, { line: editor.lineCount(), ch: 0 });
  }

  return {
    cells: () =>
      notebook.get_cells().map((cell) => ({
        id: cell.id,
        isCode: cell.cell_type === "code",
        count: cell.input_prompt_number,
        text: cell.get_text(),
        replace: (text) => replace(cell, text),
      })),
    insert: (index, text) => notebook.insert_cell_at_index("code", index).set_text(text),
    remove: (index) => notebook.delete_cell(index),
  };
}
