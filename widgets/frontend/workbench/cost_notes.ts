/** Under the editors: the loops that are redone for every element, and the way to the plan. */

import { button, element } from "../common/dom.ts";
import type { Costs } from "./protocol.ts";

const SPLIT = "This run is split into stages, which share work among the elements.";
const AS_IF_LARGE =
  "Each line's share of the work is that of a large run, which is split into stages.";

export class CostNotes {
  readonly root = element("div", "pg-costs");
  #shown = "";

  constructor(
    readonly goTo: (editor: string, line: number) => void,
    readonly openPlan: () => void,
  ) {
    this.root.role = "region";
    this.root.ariaLabel = "Cost";
  }

  show({ warnings, isSplit, isAsIfLarge }: Costs): void {
    const key = JSON.stringify([warnings, isSplit, isAsIfLarge]);
    if (key === this.#shown) return;
    this.#shown = key;
    const rows = warnings.map(({ editor, line, text }) => {
      const show = link("Show", "Go to the loop", () => this.goTo(editor, line));
      return element("div", "pg-cost-warning", element("span", "", ...withCode(text)), show);
    });
    if (isSplit) {
      const plan = link("Plan", "List the stages", this.openPlan);
      const note = element("span", "", isAsIfLarge ? AS_IF_LARGE : SPLIT);
      rows.push(element("div", "pg-note", note, plan));
    }
    this.root.replaceChildren(...rows);
  }
}

function link(label: string, hint: string, onClick: () => void): HTMLElement {
  const result = button(label, hint, onClick);
  result.classList.add("pg-link");
  return result;
}

/** The user's names come in backticks. */
function withCode(text: string): (string | HTMLElement)[] {
  return text.split("`").map((part, at) => at % 2 ? element("code", "", part) : part);
}
