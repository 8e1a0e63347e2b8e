/** Says when the name that a %%kernel cell defined is not the op in the editors. */

import { button, element, setText } from "../common/dom.ts";
import type { Binding, Send } from "./protocol.ts";

const HOLDS: Record<Binding["holds"], string> = {
  cell: "in other cells is still this cell's text, without your edits.",
  edits: "in other cells is an earlier edit, not this one.",
  nothing: "is not defined in other cells.",
  other: "has since been given another value.",
};

export class BindingView {
  readonly root: HTMLElement;
  readonly #name = element("code", "");
  readonly #text = element("span", "");
  readonly #rebind: HTMLButtonElement;

  constructor(send: Send) {
    this.#rebind = button("", "Make the name mean the op in the editors", () => {
      send({ type: "bind" });
    });
    const sentence = element("span", "", this.#name, " ", this.#text);
    this.root = element("div", "pg-banner pg-binding", sentence, this.#rebind);
    this.root.hidden = true;
  }

  show(binding: Binding | null, isEditUnheard: boolean): void {
    const isCurrent = binding?.isCurrent && !isEditUnheard;
    this.root.hidden = !binding || (!!isCurrent && binding.holds === "cell");
    if (!binding) return;
    this.root.dataset.tone = isCurrent ? "offer" : "warning";
    setText(this.#name, binding.name);
    setText(
      this.#text,
      isCurrent ? "is this op, until its cell is run again." : HOLDS[binding.holds],
    );
    setText(this.#rebind, `Rebind ${binding.name}`);
    this.#rebind.hidden = !!isCurrent;
  }
}
