/** What a view shows must not pass for the answer to a request that Python has yet to answer. */

import type { AnyModel } from "@anywidget/types";
import { element, setText } from "./dom.ts";

/** How long the last verdict stays while a newer request runs, so that typing does not flicker. */
const GRACE_MS = 600;

export const UNHEARD = "Waiting for the notebook's kernel, which is busy or has stopped. " +
  "If it was restarted, run this cell again.";

/** Sends requests, each with an `id` that Python sends back once it has heard the request. */
export class Requests<Request extends object> {
  #unheard?: string;

  constructor(readonly model: Pick<AnyModel, "send">) {}

  get areUnheard(): boolean {
    return this.#unheard !== undefined;
  }

  send(request: Request, buffers?: ArrayBuffer[]): void {
    const id = this.#unheard = Math.random().toString(36);
    try {
      this.model.send({ ...request, id }, undefined, buffers);
    } catch {
      // JupyterLab throws once the notebook's kernel has gone. The request stays unheard.
    }
  }

  /** Python hears requests in order, so only the latest counts. */
  hear(id: string): void {
    if (id === this.#unheard) this.#unheard = undefined;
  }
}

/** A verdict in words, which turns grey when it is no longer about what the view shows. */
export class VerdictBox {
  readonly #text = element("div", "pg-status");
  readonly root = element("div", "pg-verdict", this.#text);
  #waitingFor = "";
  #graceTimer?: number;

  constructor() {
    this.#text.role = "status";
    this.say("working", "Running…");
  }

  say(verdict: string, text: string): void {
    this.destroy();
    this.root.dataset.verdict = this.#text.dataset.verdict = verdict;
    this.#text.ariaBusy = String(verdict === "working");
    setText(this.#text, text);
  }

  /** Unless `say` is called within a moment, the verdict becomes "working", with this text. */
  wait(text: string): void {
    this.#waitingFor = text;
    const isProgress = this.root.dataset.verdict === "working" && !text.startsWith(UNHEARD);
    if (isProgress) return this.say("working", text);
    this.#text.ariaBusy = "true";
    this.#graceTimer ??= setTimeout(() => this.say("working", this.#waitingFor), GRACE_MS);
  }

  destroy(): void {
    clearTimeout(this.#graceTimer);
    this.#graceTimer = undefined;
  }
}
