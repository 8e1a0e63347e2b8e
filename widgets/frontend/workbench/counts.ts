/** Under the editor of CUDA C: each count's total, as a button that puts it beside the lines. */

import { Choice } from "../common/choice.ts";
import { element, setText } from "../common/dom.ts";
import type { Column, Counts } from "./protocol.ts";

export class CountsView {
  readonly #note = element("span", "pg-note");
  readonly #choice = new Choice<string>("Counts beside the lines", (label) => {
    this.#chosen = label;
    this.show(this.#counts);
    this.onChoose();
  });
  readonly root = element("div", "pg-counts", this.#note, this.#choice.root);
  #counts: Counts | null = null;
  #chosen?: string;

  constructor(readonly onChoose: () => void) {
    this.root.hidden = true;
  }

  /** The user's choice; or else the first in which a line wastes much. */
  get column(): string {
    const columns = this.#counts?.columns ?? [];
    return this.#chosen ?? (columns.find(isHigh) ?? columns[0])?.label;
  }

  show(counts: Counts | null): void {
    this.#counts = counts;
    this.root.hidden = !counts;
    if (!counts) return;
    setText(this.#note, counts.note);
    this.#choice.show(counts.columns.map(({ label, hint }) => [label, label, hint]), this.column);
    counts.columns.forEach((each, at) => {
      const button = this.#choice.root.children[at];
      setText(button, `${each.label} ${each.total}`);
      button.classList.toggle("pg-high", isHigh(each));
    });
  }
}

function isHigh({ cells }: Column): boolean {
  return cells.some((each) => each.isHigh);
}
