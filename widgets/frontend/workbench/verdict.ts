/** The verdict in words, and the times. */

import { button, element, setText } from "../common/dom.ts";
import { format } from "../common/numbers.ts";
import type { Status } from "./protocol.ts";

/** How long the last verdict stays while a newer edit runs, so that typing does not flicker. */
const GRACE_MS = 600;
const UNHEARD = "Waiting for the notebook's kernel. If it was restarted, run this cell again: " +
  "your edits will be offered back.";

export class Verdict {
  readonly root: HTMLElement;
  readonly #text = element("div", "pg-status");
  readonly #times = element("span", "pg-times");
  readonly #show: HTMLElement;
  #place: Status["place"] = null;
  #waitingText = "Running…";
  #graceTimer?: number;

  constructor(goTo: (editor: string, line: number) => void) {
    this.#show = button(
      "Show",
      "Go to the error",
      () => goTo(this.#place!.editor, this.#place!.line),
    );
    this.#show.classList.add("pg-link");
    this.#text.role = "status";
    this.root = element(
      "div",
      "pg-verdict",
      this.#text,
      element("div", "pg-foot", this.#times, this.#show),
    );
    this.#say("working", this.#waitingText);
  }

  /** Takes nothing if Python has not answered the latest edit yet. */
  show(status: Status | undefined, isUnheard: boolean): void {
    this.#waitingText = status?.text ?? (isUnheard ? UNHEARD : "Running…");
    if (status && status.verdict !== "working") {
      const times = status.times.map(([stage, ms]) =>
        stage === "compile" && ms < 1
          ? "compiled before"
          : `${stage} ${ms < 10 ? format(ms, 2) : Math.round(ms)} ms`
      );
      this.#say(status.verdict, status.text, status.place);
      setText(this.#times, times.join(" · "));
    } else if (this.#text.dataset.verdict === "working") {
      this.#say("working", this.#waitingText);
    } else {
      this.#text.ariaBusy = "true";
      this.#graceTimer ??= setTimeout(() => this.#say("working", this.#waitingText), GRACE_MS);
    }
  }

  destroy(): void {
    clearTimeout(this.#graceTimer);
  }

  #say(verdict: Status["verdict"], text: string, place: Status["place"] = null): void {
    clearTimeout(this.#graceTimer);
    this.#graceTimer = undefined;
    this.#place = place;
    this.#show.hidden = !place;
    this.root.dataset.verdict = this.#text.dataset.verdict = verdict;
    this.#text.ariaBusy = String(verdict === "working");
    setText(this.#text, text);
    if (verdict === "working") setText(this.#times, "");
  }
}
