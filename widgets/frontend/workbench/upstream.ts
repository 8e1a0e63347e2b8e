/** Chooses the dy of each float output. */

import { Choice } from "../common/choice.ts";
import { element, setChildren, setText } from "../common/dom.ts";
import { formatIndex } from "../common/numbers.ts";
import type { Dy, Send, Status, Upstream } from "./protocol.ts";

const OPTIONS: [Dy, string, string][] = [
  ["given", "given", "The dy that the Workbench was given"],
  ["zeros", "zeros", "Leaves this output out of the gradients"],
  ["ones", "ones", "The gradient of the output's sum"],
  ["random", "random", "Shows a gradient that mishandles dy"],
  ["element", "one element", "The gradient of the output element that you click"],
];

class Row {
  readonly root: HTMLElement;
  readonly #element = element("span", "pg-note");
  readonly #choice: Choice<Dy>;

  constructor(output: string, send: Send) {
    const label = output === "Result" ? "dy" : `dy ${output}`;
    this.#choice = new Choice(label, (dy) => send({ type: "dy", output, dy }));
    this.root = element(
      "span",
      "pg-dy",
      this.#element,
      element("code", "", label),
      this.#choice.root,
    );
  }

  show({ dy, element }: Upstream, hasGiven: boolean, hasOthers: boolean): void {
    const isOffered = (each: Dy) => each === "given" ? hasGiven : each !== "zeros" || hasOthers;
    this.#choice.show(OPTIONS.filter(([each]) => each === dy || isOffered(each)), dy);
    setText(this.#element, element ? `of ${formatIndex(element)}` : "");
  }
}

export class UpstreamView {
  readonly root = element("span", "pg-dys");
  #rows = new Map<string, Row>();

  constructor(readonly send: Send) {}

  show({ dys, hasGivenDy }: Status): void {
    this.#rows = new Map(dys.map((each) => {
      const row = this.#rows.get(each.output) ?? new Row(each.output, this.send);
      row.show(each, hasGivenDy, dys.length > 1);
      return [each.output, row];
    }));
    setChildren(this.root, [...this.#rows.values()].map(({ root }) => root));
  }
}
