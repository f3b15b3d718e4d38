// Questions to the kernel, which views/answers.py answers.

const NOTICE_MS = 200;
const PATIENCE_MS = 5000;

export class Kernel {
  #prefix = Math.random().toString(36).slice(2); // every view of a widget hears every reply
  #count = 0;
  #sent = new Map(); // by topic: the question that is under way
  #next = new Map(); // by topic: the newest question, waiting for that one
  #timers = [];
  #unwatch = null;

  /** `onWaiting(text)` is told what to show while an answer is slow to come. */
  constructor(model, onWaiting) {
    Object.assign(this, { model, onWaiting });
    model.on("msg:custom", this.#receive);
  }

  /**
   * Resolves with the answer, or with `{ error }`. A newer question on the same topic overtakes
   * this one, which then resolves with null: a held key must not queue up work for the kernel.
   */
  ask(topic, question) {
    return new Promise((resolve) => {
      const entry = { id: `${this.#prefix}${this.#count++}`, topic, question, resolve };
      if (!this.#sent.has(topic)) return this.#send(entry);
      this.#next.get(topic)?.resolve(null);
      this.#next.set(topic, entry);
    });
  }

  /** A widget is not told when its kernel restarts or shuts down, but JupyterLab can be asked. */
  whenGone(callback) {
    const connection = this.model.widget_manager?.kernel;
    const check = (_, status) => /restarting|dead/.test(status) && callback();
    connection?.statusChanged?.connect(check);
    connection?.disposed?.connect(callback);
    this.#unwatch = () => {
      connection?.statusChanged?.disconnect(check);
      connection?.disposed?.disconnect(callback);
    };
  }

  close() {
    this.#unwatch?.();
    this.model.off("msg:custom", this.#receive);
    this.#timers.forEach(clearTimeout);
  }

  #send(entry) {
    const { id, topic, question } = entry;
    if (!this.#timers.length) {
      this.#timers = [
        setTimeout(this.onWaiting, NOTICE_MS, "Working…"),
        setTimeout(this.onWaiting, PATIENCE_MS, "Waiting for the kernel, which is busy or gone…"),
      ];
    }
    this.#sent.set(topic, entry);
    this.model.send({ id, topic, question });
  }

  #receive = ({ id, answer, error }) => {
    const entry = [...this.#sent.values()].find((sent) => sent.id === id);
    if (!entry) return;
    const newer = this.#next.get(entry.topic);
    this.#sent.delete(entry.topic);
    this.#next.delete(entry.topic);
    if (newer) this.#send(newer);
    if (!this.#sent.size) {
      this.#timers.splice(0).forEach(clearTimeout);
      this.onWaiting("");
    }
    entry.resolve(newer ? null : (answer ?? { error: error || "The kernel gave no answer." }));
  };
}
