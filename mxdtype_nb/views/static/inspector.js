// The widget: keeps what the user has opened, selected and tried, and asks the kernel for the rest.
import { Applier } from "./apply.js";
import { Canvas } from "./canvas.js";
import { notebookOf } from "./cells.js";
import { download, fill, on, slot, tell, wireButtons } from "./dom.js";
import { Kernel } from "./kernel.js";
import { Table } from "./table.js";
import { WhatIf } from "./what_if.js";

const NO_FIXES = '<div class="mxd-empty">No fix is known for this finding.</div>';
const topOf = (element) => element.getBoundingClientRect().top;

class Inspector {
  finding = 0;
  opened = null; // the ids of unfolded groups; null until the kernel has chosen
  fix = null; // the fix being previewed
  choices = []; // of the what-if being shown
  #fault = null;
  #search = { text: "", matches: [], at: -1 };

  constructor(root, kernel, findings) {
    Object.assign(this, { root, kernel, findings });
    this.canvas = new Canvas(root.querySelector(".mxd-canvas"), {
      onSelect: (id) => this.#pick(id),
      onToggle: (id) => this.#toggle(id),
    });
    this.applier = new Applier(root, kernel, notebookOf(kernel.model));
    this.table = new Table(this.#panel("table"), this);
    this.whatIf = new WhatIf(this.#panel("what-if"), this);
    this.#wire();
    this.#showTab(root.querySelector("[data-tab]").dataset.tab);
  }

  /** The kernel's answer about the present view; null if it was overtaken or is an error. */
  async ask(topic, extra = {}) {
    const { finding, opened, fix, choices } = this;
    const question = { finding, opened, fix, choices, selected: this.canvas.selected, ...extra };
    const answer = await this.kernel.ask(topic, question);
    if (answer?.error) tell(slot(this.root, "problem"), answer.error);
    return answer?.error || finding !== this.finding ? null : answer;
  }

  async showFinding(index) {
    this.finding = (index + this.findings) % this.findings || 0;
    this.opened = null; // each finding folds the graph in its own way
    this.#search.text = "";
    this.#setOutcome({});
    this.#select(null);
    const [about] = await Promise.all([this.ask("finding"), this.#draw({ drawn: false })]);
    if (!about) return;
    slot(this.root, "headline").innerHTML = about.headline;
    slot(this.root, "facts").innerHTML = about.facts;
    fill(this.#panel("fixes"), about.fixes.trim() || NO_FIXES);
    this.applier.refresh();
    slot(this.root, "position")?.replaceChildren(`${this.finding + 1} of ${this.findings}`);
    this.#fault = about.fault;
    this.canvas.open(about.fault);
    this.#describe();
  }

  /** Unfold down to a node, group or tensor, and select it. */
  async reveal(id) {
    this.whatIf.followSelection();
    const view = this.canvas.find(id) ? { revealed: id } : await this.#draw({ reveal: id });
    if (!view) return;
    this.#select(view.revealed);
    this.canvas.bringIn(view.revealed);
  }

  /** Recolour the graph for `{ fix }` or `{ choices }`; `{}` shows it as it is. */
  async suppose(outcome, reveal = null) {
    this.#setOutcome(outcome);
    if (!(await this.#draw({ reveal }, reveal ? null : this.#fault))) return;
    this.canvas.open(reveal ?? this.canvas.selected ?? this.#fault);
    this.#describe();
  }

  /** Put `html` in place of the headline; with none, the headline comes back. */
  warn(html) {
    Object.assign(slot(this.root, "warning"), { innerHTML: html, hidden: !html });
    slot(this.root, "headline").hidden = Boolean(html);
  }

  #setOutcome({ fix = null, choices = [] }) {
    Object.assign(this, { fix, choices });
    this.whatIf.setShown(choices.length > 0);
    for (const button of this.root.querySelectorAll("[data-preview]")) {
      button.ariaPressed = Number(button.dataset.preview) === fix;
    }
    const banner = slot(this.root, "banner");
    const isPlain = fix === null && !choices.length;
    if (isPlain && banner.matches(":focus-within")) this.canvas.element.focus();
    banner.hidden = isPlain;
    slot(banner, "supposed").textContent = fix === null ? "What if" : `Preview of fix ${fix + 1}`;
  }

  async #draw(extra, anchor = null) {
    tell(slot(this.root, "problem"), "");
    const view = await this.ask("view", { drawn: Boolean(this.canvas.svg), ...extra });
    if (!view) return null;
    this.opened = view.opened;
    this.canvas.show(view.svg || view.tree, anchor);
    slot(this.root, "legend").innerHTML = view.legend;
    const isMended = this.fix !== null && !view.failing;
    slot(this.root, "mended").textContent = isMended ? ": no conflict is left" : "";
    return view;
  }

  async #refold(opened) {
    if (!(await this.#draw({ opened }))) return;
    if (!this.canvas.find(this.canvas.selected)) this.#select(null);
    this.canvas.open((opened && this.canvas.selected) || this.#fault);
  }

  async #toggle(id) {
    const part = this.canvas.find(id);
    if (part?.dataset.open) await this.#draw({ opened: this.opened.filter((o) => o !== id) }, id);
    else if (part?.matches(".mxd-folded")) await this.#draw({ unfold: id }, id);
    else return;
    if (this.canvas.selected && !this.canvas.find(this.canvas.selected)) this.#select(id);
  }

  /** A click in the graph asks for details, unless the table or a what-if is following along. */
  #pick(id) {
    this.whatIf.followSelection();
    if (!this.#panel("fixes").hidden) this.#showTab("details");
    this.#select(id);
  }

  #select(id) {
    this.canvas.select(id);
    this.#describe();
  }

  async #describe() {
    this.table.refresh();
    const panel = this.#panel("details");
    const selected = this.canvas.selected ?? this.#fault ?? "whole";
    const about = await this.ask("details", { selected });
    if (!about) return;
    fill(panel, about.html);
    if (about.target && this.canvas.selected) this.whatIf.offer(about.target);
    this.#askAccepted();
  }

  /** This runs the operator, so it waits until somebody looks. */
  async #askAccepted() {
    const panel = this.#panel("details");
    const place = slot(panel, "accepts");
    if (!place || panel.hidden) return;
    const answer = await this.kernel.ask("accepts", { selected: place.dataset.node });
    if (!answer) return;
    delete place.dataset.slot;
    if (answer.error) place.firstChild.textContent = answer.error;
    else place.innerHTML = answer.html;
  }

  async #find(text, by) {
    if (text !== this.#search.text) {
      const answer = await this.ask("search", { text });
      if (!answer) return;
      this.#search = { text, matches: answer.matches, at: by > 0 ? -1 : 0 };
    }
    const { matches } = this.#search;
    const at = (this.#search.at = (this.#search.at + by + matches.length) % matches.length);
    const found = matches.length ? `${at + 1} of ${matches.length}` : "no match";
    slot(this.root, "matches").textContent = text ? found : "";
    if (matches.length) await this.reveal(matches[at]);
  }

  async #tryFix(button) {
    Object.assign(button, { disabled: true, textContent: "Trying…" });
    const about = await this.ask("try", { number: Number(button.dataset.try) });
    if (!about) return Object.assign(button, { disabled: false, textContent: "Try it" });
    fill(this.#panel("fixes"), about.fixes);
    this.applier.refresh();
    this.suppose({ fix: this.fix, choices: this.choices });
  }

  async #save() {
    const answer = await this.ask("save", { choices: this.whatIf.choices });
    if (answer) download("dtype-report.html", "text/html", answer.page);
  }

  #panel(name) {
    return this.root.querySelector(`[data-panel="${name}"]`);
  }

  #showTab(name) {
    for (const panel of this.root.querySelectorAll("[data-panel]")) {
      panel.hidden = panel.dataset.panel !== name;
    }
    for (const tab of this.root.querySelectorAll("[data-tab]")) {
      tab.ariaSelected = tab.dataset.tab === name;
      tab.tabIndex = tab.dataset.tab === name ? 0 : -1;
    }
    this.table.refresh();
    const values = this.#panel("values");
    const marked = name === "values" && values.querySelector("tr:has(.mxd-s-fault)");
    if (marked) values.scrollTop += topOf(marked) - topOf(values) - values.clientHeight / 2;
  }

  #wire() {
    const { root } = this;
    const search = slot(root, "search");
    const step = (by) => this.findings > 1 && this.showFinding(this.finding + by);
    const actions = {
      ...this.canvas.actions,
      previous: () => step(-1),
      next: () => step(1),
      reset: () => this.#refold(null),
      "unfold-all": () => this.#refold("all"),
      "as-run": () => this.suppose({}),
      "save-report": () => this.#save(),
      ...this.whatIf.actions,
    };
    const keys = { n: actions.next, p: actions.previous, r: actions.reset, "/": () => search.select() };
    wireButtons(root, actions);
    on(root, "keydown", ".mxd-canvas, button", (_, event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    on(root, "click", "[data-preview]", ({ dataset }) => {
      const fix = Number(dataset.preview);
      this.suppose(fix === this.fix ? {} : { fix });
    });
    on(root, "click", "[data-try]", (button) => this.#tryFix(button));
    on(root, "click", "[data-show]", ({ dataset }) => this.reveal(dataset.show));
    on(root, "click", "[data-tab]", ({ dataset }) => {
      this.#showTab(dataset.tab);
      this.#askAccepted();
    });
    on(root, "keydown", "[data-tab]", (tab, { key }) => {
      const next = { ArrowLeft: tab.previousElementSibling, ArrowRight: tab.nextElementSibling }[key];
      next?.focus();
      next?.click();
    });
    search.addEventListener("input", () => slot(root, "matches").replaceChildren());
    search.addEventListener("keydown", ({ key, shiftKey }) => {
      if (key === "Enter") this.#find(search.value, shiftKey ? -1 : 1);
    });
  }
}

/** The widget goes live, and the static report hides, only once a kernel has answered. */
async function start(root, kernel) {
  const answer = await kernel.ask("start", {});
  if (answer.error) return tell(root, answer.error);
  root.innerHTML = answer.html;
  if (answer.hasGraph) {
    await new Inspector(root, kernel, answer.findings).showFinding(0);
  } else {
    new Applier(root, kernel, notebookOf(kernel.model));
    wireButtons(root, {});
  }
  root.classList.add("mxd-live");
}

/** JupyterLab takes any key that reaches it for a command: x would cut the cell. */
function keepKeys(root) {
  root.tabIndex = -1; // a click on plain text would otherwise give the focus to the cell
  root.addEventListener("keydown", (event) => {
    const savesNotebook = event.key === "s" && (event.ctrlKey || event.metaKey);
    if (!savesNotebook) event.stopPropagation();
    if (event.key !== "Escape") return;
    document.activeElement.blur();
    root.closest(".jp-Cell, .cell")?.focus({ preventScroll: true });
  });
}

function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  root.className = "mxd mxd-inspector";
  keepKeys(root);
  const kernel = new Kernel(model, (text) => slot(root, "working")?.replaceChildren(text));
  start(root, kernel);
  kernel.whenGone(() => root.classList.remove("mxd-live"));
  return () => kernel.close();
}

export default { render };
