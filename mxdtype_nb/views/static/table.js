// The Table tab. The kernel filters, sorts and pages it.
import { fill, on, slot } from "./dom.js";

export class Table {
  #order = { sort: "", descending: false };
  #row = null; // the row that was last picked

  constructor(panel, inspector) {
    Object.assign(this, { panel, inspector, form: panel.querySelector("form") });
    this.rows = slot(panel, "rows");
    this.form.addEventListener("input", () => this.refresh(0));
    this.form.addEventListener("submit", (event) => event.preventDefault());
    on(panel, "click", "[data-page]", ({ dataset }) => this.refresh(Number(dataset.page)));
    on(panel, "click", "[data-sort]", ({ dataset }) => this.#sortBy(dataset.sort));
    on(panel, "click", "[data-row]", (row) => this.#pick(row));
    on(panel, "keydown", "[data-row]", (row, event) => {
      const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = row;
      const next = { ArrowUp, ArrowDown, Enter: row, " ": row }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      if (next) this.#pick(next);
    });
  }

  /** With no `page`, turns to the selected node's rows. */
  async refresh(page = null) {
    if (this.panel.hidden) return;
    const { text, dtype, conflicts } = this.form.elements;
    const filters = { text: text.value, dtype: dtype.value, conflicts: conflicts.checked };
    const query = { ...filters, ...this.#order, page };
    const row = this.#row;
    this.#row = null;
    const answer = await this.inspector.ask("table", { query, row });
    if (!answer) return;
    this.#listDtypes(answer.dtypes);
    this.#replace(answer.html, page === null);
  }

  /** Options that stay are not made anew, since the user may be choosing one right now. */
  #listDtypes(names) {
    const { dtype } = this.form.elements;
    for (const option of [...dtype.options]) {
      if (option.value && !option.selected && !names.includes(option.value)) option.remove();
    }
    const listed = [...dtype.options].map(({ value }) => value);
    dtype.append(...names.filter((name) => !listed.includes(name)).map((name) => new Option(name)));
  }

  #sortBy(column) {
    const { sort, descending } = this.#order;
    const again = sort === column;
    this.#order = { sort: again && descending ? "" : column, descending: again && !descending };
    this.refresh(0);
  }

  #pick(row) {
    row.focus();
    this.#row = Number(row.dataset.row);
    this.inspector.reveal(`t${row.dataset.row}`);
  }

  /** Put in new rows, keeping the keyboard's focus and, if asked, the selection in sight. */
  #replace(html, follow) {
    const focused = this.rows.querySelector(":focus");
    const scrolled = this.rows.querySelector(".mxd-scroll")?.scrollTop ?? 0;
    fill(this.rows, html);
    const scroll = this.rows.querySelector(".mxd-scroll");
    scroll.scrollTop = follow ? scrolled : 0;
    const name = ["data-row", "data-sort", "aria-label"].find((n) => focused?.hasAttribute(n));
    const again = name && this.rows.querySelector(`[${name}="${focused.getAttribute(name)}"]`);
    again?.focus({ preventScroll: true });
    const row = follow && !again && scroll.querySelector('[aria-selected="true"]');
    if (!row) return;
    const offset = row.offsetTop - scroll.scrollTop;
    if (offset < 30 || offset > scroll.clientHeight - 30) {
      scroll.scrollTop = row.offsetTop - scroll.clientHeight / 3;
    }
  }
}
