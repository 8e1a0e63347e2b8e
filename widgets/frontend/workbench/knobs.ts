/** A slider and a number for each component of a uniform. */

import { element, onCommit, setChildren, slider } from "../common/dom.ts";
import { format } from "../common/numbers.ts";
import type { Knob, Send } from "./protocol.ts";

const STEPS = 200;

export class Knobs {
  readonly root = element("div", "pg-knobs");
  #rows = new Map<string, Row>();

  constructor(readonly send: Send) {}

  show(knobs: Knob[]): void {
    this.#rows = new Map(knobs.map((knob) => {
      const row = this.#rows.get(knob.key) ??
        new Row(knob.label, (value) => this.send({ type: "turn", key: knob.key, value }));
      row.show(knob);
      return [knob.key, row];
    }));
    setChildren(this.root, [...this.#rows.values()].map((row) => row.root));
  }
}

class Row {
  readonly root: HTMLElement;
  readonly #slider: HTMLInputElement;
  readonly #number = element("input", "pg-field");
  /** Until Python has caught up with this, its values are old news. */
  #sent?: number;

  constructor(label: string, onTurn: (value: number) => void) {
    const turn = (value: number) => onTurn(this.#sent = value);
    this.#slider = slider(label, (value) => {
      this.#number.value = format(value, 7);
      turn(value);
    });
    this.#number.type = "number";
    this.#number.required = true;
    this.#number.ariaLabel = `${label}, exactly`;
    onCommit(this.#number, () => {
      if (!this.#number.reportValidity()) return;
      this.#slider.value = this.#number.value;
      turn(this.#number.valueAsNumber);
    });
    this.root = element("div", "pg-knob", element("code", "", label), this.#slider, this.#number);
  }

  show({ kind, value, low, high }: Knob): void {
    this.#slider.min = String(low);
    this.#slider.max = String(high);
    this.#slider.step = kind === "float" ? ((high - low) / STEPS).toPrecision(6) : "1";
    this.#number.step = kind === "float" ? "any" : "1";
    if (value === this.#sent) this.#sent = undefined;
    if (this.#sent !== undefined) return;
    this.#slider.value = String(value);
    if (!this.#number.matches(":focus")) this.#number.value = format(value, 10);
  }
}
