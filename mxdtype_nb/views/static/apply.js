// Apply and Undo. All of a fix's cells and files change, or none.
import { on } from "./dom.js";

class Refusal extends Error {}

export class Applier {
  #applied = new Map(); // by the name of a fix: the changes that take it back, and its fix cell

  /** `notebook` is null where the cells cannot be reached. */
  constructor(root, kernel, notebook) {
    Object.assign(this, { root, kernel, notebook });
    root.classList.toggle("mxd-reaches-cells", Boolean(notebook));
    on(root, "click", "[data-apply]", (button) => this.#press(button));
  }

  /** Label the buttons, which may have been written anew. */
  refresh() {
    for (const button of this.root.querySelectorAll("[data-apply]")) {
      const isApplied = this.#applied.has(button.dataset.apply);
      button.textContent = isApplied ? "Undo" : "Apply";
      button.toggleAttribute("data-applied", isApplied);
    }
  }

  async #press(button) {
    const [name, status] = [button.dataset.apply, button.nextElementSibling];
    if (button.ariaBusy === "true") return;
    button.ariaBusy = true;
    try {
      status.textContent = await (this.#applied.has(name) ? this.#undo(name) : this.#apply(name));
      status.className = "";
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      Object.assign(status, { textContent: error.message, className: "mxd-refused" });
    } finally {
      button.ariaBusy = false;
      this.refresh();
    }
  }

  async #apply(name) {
    const { cells, files, fixCell, instead, home } = await this.#ask("changes", { name });
    const back = await this.#change(name, cells, files, false);
    const isNew = fixCell && this.notebook && this.#indexOf(fixCell) < 0;
    if (isNew) this.notebook.insert(this.#below(home), fixCell);
    this.#applied.set(name, { back, files, fixCell: isNew ? fixCell : "" });
    const changed = [...back.map((change) => change.name), ...files];
    const done = changed.length ? `Changed ${changed.join(", ")}.` : "Your cells have these edits.";
    if (isNew && !cells.length && !files.length) return "The code is in a new cell below: run it.";
    if (!fixCell) return `${done} ${instead}`;
    return `${done} To go on now, run ${this.notebook ? "the fix cell below" : "the command"}.`;
  }

  async #undo(name) {
    const { back, files, fixCell } = this.#applied.get(name);
    await this.#change(name, back, files, true);
    const index = fixCell ? this.#indexOf(fixCell) : -1;
    const hasRun = index >= 0 && Number.isInteger(this.notebook.cells()[index].count);
    if (index >= 0 && !hasRun) this.notebook.remove(index);
    this.#applied.delete(name);
    return hasRun ? "Restored. What the fix cell did to the session stays." : "Restored.";
  }

  /** Resolves with the changes that would take these back. */
  async #change(name, changes, files, undo) {
    this.#located(changes);
    if (files.length) await this.#ask("write", { name, undo });
    let found;
    try {
      found = this.#located(changes); // the user may have typed meanwhile
    } catch (error) {
      if (files.length) await this.#ask("write", { name, undo: !undo });
      throw error;
    }
    return found.map(([change, cell]) => {
      const after = change.after.trimEnd() + cell.text.slice(cell.text.trimEnd().length);
      cell.replace(after);
      return { ...change, befores: [after], after: cell.text, is_needed: true };
    });
  }

  /** Each change that has yet to be made, with its cell. */
  #located(changes) {
    const cells = changes.length ? this.notebook.cells().filter((cell) => cell.isCode) : [];
    const found = [];
    for (const change of changes) {
      try {
        const cell = cellFor(change, cells);
        if (found.some(([, other]) => other === cell)) refuse(change, "is edited twice by this fix");
        if (!isSame(cell.text, change.after)) found.push([change, cell]);
      } catch (error) {
        if (change.is_needed || !(error instanceof Refusal)) throw error;
      }
    }
    return found;
  }

  /** The index after the cell that failed; or the end, if that cannot be told. */
  #below(home) {
    const cells = this.notebook.cells();
    const index = cells.findLastIndex((cell) =>
      home?.id ? cell.id === home.id : `In[${cell.count}]` === home?.name,
    );
    return index < 0 ? cells.length : index + 1;
  }

  #indexOf(text) {
    return this.notebook.cells().findIndex((cell) => cell.isCode && isSame(cell.text, text));
  }

  async #ask(topic, question) {
    const answer = await this.kernel.ask(topic, question);
    if (answer && !answer.error) return answer;
    const text = answer?.error ?? "another Apply is under way";
    throw new Refusal(`${text[0].toUpperCase()}${text.slice(1)}.`);
  }
}

/** Classic Notebook tells the kernel no ids, so there the text and the prompt number must do. */
function cellFor(change, cells) {
  const fits = (cell) => [...change.befores, change.after].some((text) => isSame(text, cell.text));
  const isIt = (cell) => (change.id ? cell.id === change.id : `In[${cell.count}]` === change.name);
  const own = cells.filter(isIt);
  const found = (own.length || change.id ? own : cells).filter(fits);
  if (found.length > 1) refuse(change, "cannot be told from another cell with the same text");
  if (found.length) return found[0];
  if (own.length) refuse(change, "has been edited since");
  return refuse(change, change.id ? "has been deleted" : "has been edited or deleted since");
}

function refuse(change, why) {
  throw new Refusal(`Nothing was changed: ${change.name} ${why}.`);
}

function isSame(one, other) {
  const plain = (text) => text.replaceAll("\r\n", "\n").trimEnd();
  return plain(one) === plain(other);
}
