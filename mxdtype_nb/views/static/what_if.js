// The What if tab: a list of [target, dtype] choices, tried together.
import { on, slot, tell } from "./dom.js";

export class WhatIf {
  #choices = [];

  constructor(panel, inspector) {
    Object.assign(this, { panel, inspector, form: panel.querySelector("form") });
    if (!this.form) return; // there is no live model to ask
    this.outcome = slot(panel, "outcome");
    this.invitation = this.outcome.innerHTML;
    const { subject, dtype } = this.form.elements;
    subject.addEventListener("change", () => this.#showChoice());
    dtype.addEventListener("change", () => {
      const others = this.#choices.filter(([key]) => key !== subject.value);
      this.#try(dtype.value ? [...others, [subject.value, dtype.value]] : others);
    });
    on(panel, "click", "[data-drop]", ({ dataset }) => {
      dtype.focus();
      this.#try(this.#choices.filter((_, index) => index !== Number(dataset.drop)));
    });
    on(panel, "click", "[data-reveal]", ({ dataset }) => inspector.reveal(dataset.reveal));
  }

  /** Make the block or input that was selected in the graph the subject of the next change. */
  offer({ key, label }) {
    if (!this.form) return;
    const { subject } = this.form.elements;
    if (![...subject.options].some(({ value }) => value === key)) subject.add(new Option(label, key));
    subject.value = key;
    this.#showChoice();
  }

  clear() {
    if (!this.form) return;
    this.#choices = [];
    this.outcome.innerHTML = this.invitation;
    tell(slot(this.panel, "refusal"), "");
    this.#showChoice();
  }

  #showChoice() {
    const { subject, dtype } = this.form.elements;
    dtype.value = this.#choices.find(([key]) => key === subject.value)?.[1] ?? "";
  }

  async #try(choices) {
    if (!choices.length) return this.inspector.suppose({});
    const before = this.inspector.choices;
    this.#choices = choices;
    this.outcome.ariaBusy = true;
    const { kernel, finding } = this.inspector;
    const answer = await kernel.ask("what_if", { finding, choices });
    if (!answer) return;
    this.outcome.ariaBusy = false;
    if (this.#choices !== choices) return; // cleared in the meantime
    tell(slot(this.panel, "refusal"), answer.error ?? "");
    if (answer.error) {
      this.#choices = before;
      return this.#showChoice();
    }
    this.outcome.innerHTML = answer.html;
    this.#showChoice();
    await this.inspector.suppose({ choices }, answer.failing);
  }
}
