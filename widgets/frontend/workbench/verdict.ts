/** The verdict in words, and the times. */

import { button, element, setText } from "../common/dom.ts";
import { format } from "../common/numbers.ts";
import { UNHEARD, VerdictBox } from "../common/waiting.ts";
import type { Send, Status } from "./protocol.ts";

export class Verdict {
  readonly #box = new VerdictBox();
  readonly root = this.#box.root;
  readonly #times = element("span", "pg-times");
  readonly #show: HTMLElement;
  #status?: Status;

  constructor(send: Send, goTo: (editor: string, line: number) => void) {
    this.#show = button("Show", "Go to its line", () => {
      const { faultyCase } = this.#status!;
      const place = this.#status!.place ?? this.#status!.caveat;
      if (faultyCase !== null) send({ type: "case", case: faultyCase });
      if (place) goTo(place.editor, place.line);
    });
    this.#show.classList.add("pg-link");
    this.#show.hidden = true;
    this.root.append(element("div", "pg-foot", this.#times, this.#show));
  }

  /** Takes nothing if Python has not answered the latest edit or request yet. */
  show(status: Status | undefined, isUnheard: boolean): void {
    if (!status || status.verdict === "working") {
      const unheard = `${UNHEARD} Your edits will be offered back.`;
      return this.#box.wait(status?.text ?? (isUnheard ? unheard : "Running…"));
    }
    this.#status = status;
    const times = status.times.map(([stage, ms]) =>
      stage === "compile" && ms < 1
        ? "compiled before"
        : `${stage} ${ms < 10 ? format(ms, 2) : Math.round(ms)} ms`
    );
    this.#box.say(status.verdict, status.text);
    setText(this.#times, times.join(" · "));
    setText(this.#show, status.faultyCase ? `Show case ${status.faultyCase}` : "Show");
    this.#show.hidden = !status.place && !status.caveat && status.faultyCase === null;
  }

  destroy(): void {
    this.#box.destroy();
  }
}
