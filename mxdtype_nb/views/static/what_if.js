// The What if tab: a list of [target, dtype] choices, tried together.
import { fill, on, slot, tell } from "./dom.js";

const BLOCK_KEY = "k"; // as views/what_if.py makes them

export class WhatIf {
  actions = {
    code: (button) => this.#askFor("code", button, "Trying the code in a copy of the kernel…"),
    plan: (button) => this.#askFor("plan", button, "Measuring copies of the model…"),
    resume: () => this.#try(this.#choices),
  };
  #choices = [];
  #answered = []; // the choices whose outcome the panel holds
  #wantsGraph = false; // whether the answer under way is still to be drawn
  #followsSelection = false; // until the user touches the form, which no late answer may undo

  constructor(panel, inspector) {
    Object.assign(this, { panel, inspector, form: panel.querySelector("form") });
    if (!this.form) return; // there is no live model to ask
    this.outcome = slot(panel, "outcome");
    this.invitation = this.outcome.innerHTML;
    const { subject, dtype } = this.form.elements;
    for (const type of ["pointerdown", "keydown", "change"]) {
      this.form.addEventListener(type, () => (this.#followsSelection = false));
    }
    subject.addEventListener("change", () => this.#showChoice());
    dtype.addEventListener("change", () => {
      const others = this.#choices.filter(([key]) => key !== subject.value);
      this.#try(dtype.value ? [...others, [subject.value, dtype.value]] : others);
    });
    on(panel, "click", "[data-drop]", ({ dataset }) => {
      const [dropped] = this.#answered[Number(dataset.drop)];
      dtype.focus();
      this.#try(this.#choices.filter(([key]) => key !== dropped));
    });
    on(panel, "click", "[data-reveal]", ({ dataset }) => inspector.reveal(dataset.reveal));
  }

  get choices() {
    return this.#answered;
  }

  followSelection() {
    this.#followsSelection = true;
  }

  /** Make the block or input that was selected in the graph the subject of the next change. */
  offer({ key, label }) {
    if (!this.form || !this.#followsSelection) return;
    const { subject } = this.form.elements;
    if (![...subject.options].some(({ value }) => value === key)) subject.add(new Option(label, key));
    subject.value = key;
    this.#showChoice();
  }

  /** The choices are kept while the graph shows something else. */
  setShown(isShown) {
    this.#wantsGraph &&= isShown;
    const resume = this.panel.querySelector('[data-do="resume"]');
    if (resume) resume.hidden = isShown;
  }

  #showChoice() {
    const { subject, dtype } = this.form.elements;
    const island = dtype.querySelector("[data-for-blocks]");
    island.hidden = island.disabled = !subject.value.startsWith(BLOCK_KEY);
    dtype.value = this.#choices.find(([key]) => key === subject.value)?.[1] ?? "";
  }

  async #try(choices) {
    const { kernel, finding } = this.inspector;
    this.#choices = choices;
    this.#wantsGraph = this.outcome.ariaBusy = true;
    this.#showChoice();
    const nothing = { html: this.invitation, warning: "" };
    const answer = choices.length ? await kernel.ask("what_if", { finding, choices }) : nothing;
    if (!answer || this.#choices !== choices) return; // a newer choice has overtaken it
    this.outcome.ariaBusy = false;
    tell(slot(this.panel, "refusal"), answer.error ?? "");
    if (answer.error) {
      this.#choices = this.#answered;
      return this.#showChoice();
    }
    this.#answered = choices;
    fill(this.outcome, answer.html);
    this.inspector.warn(answer.warning);
    if (this.#wantsGraph) await this.inspector.suppose({ choices }, answer.failing);
    else this.setShown(false);
  }

  async #askFor(topic, button, waiting) {
    const place = button.parentElement; // a newer outcome has another, so it cannot get this code
    fill(place, `<span class="mxd-quiet">${waiting}</span>`);
    const answer = await this.inspector.kernel.ask(topic, { choices: this.#answered });
    if (answer?.error) tell(place, answer.error);
    else if (answer) fill(place, answer.html);
    place.scrollIntoView({ block: "nearest" });
  }
}
