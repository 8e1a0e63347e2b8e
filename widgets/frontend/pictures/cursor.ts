/** The selected element, ahead of Python's answers, so that each quick key moves on from the last. */

import type { Index } from "./protocol.ts";

export class Cursor {
  #answered?: Index;
  #unanswered: Index[] = [];

  get index(): Index | undefined {
    return this.#unanswered.at(-1) ?? this.#answered;
  }

  pick(index: Index): void {
    this.#unanswered.push(index);
  }

  /** Python may skip a pick. A selection that was not picked here overrules those that were. */
  answer(selected: Index | undefined): void {
    if (JSON.stringify(selected) === JSON.stringify(this.#answered)) return;
    this.#answered = selected;
    const at = this.#unanswered.findIndex((each) => String(each) === String(selected));
    this.#unanswered.splice(0, at < 0 ? Infinity : at + 1);
  }

  forgetPicks(): void {
    this.#unanswered = [];
  }
}
