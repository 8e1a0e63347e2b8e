/** A slider for each axis of a tensor that its picture does not draw. */

import { element, setChildren, setText, slider } from "../common/dom.ts";
import type { Grid } from "./grid.ts";

export class AxisSliders {
  readonly root = element("div", "pg-axes");
  readonly #axes = new Map<number, { row: Element; input: HTMLInputElement; value: Element }>();

  constructor(readonly onSlide: (axis: number, position: number) => void) {}

  /** While a newer picture is on its way, the thumbs stay where the viewer put them. */
  show({ furtherAxes, header }: Grid, isNewerComing: boolean): void {
    const rows = furtherAxes.map((axis) => {
      const { row, input, value } = this.#axes.get(axis) ?? this.#add(axis);
      input.max = String(header.shape[axis] - 1);
      if (!isNewerComing) input.value = String(header.at[axis]);
      setText(value, String(header.at[axis]));
      return row;
    });
    setChildren(this.root, rows);
  }

  #add(axis: number) {
    const input = slider(`Axis ${axis}`, (position) => this.onSlide(axis, position));
    const value = element("span", "pg-value");
    const parts = { row: element("div", "pg-axis", `axis ${axis}`, input, value), input, value };
    this.#axes.set(axis, parts);
    return parts;
  }
}
