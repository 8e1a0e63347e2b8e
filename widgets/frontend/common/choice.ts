/** A row of buttons, of which one is chosen. */

import { button, element, setChildren } from "./dom.ts";

export class Choice<Value extends string> {
  readonly root = element("span", "pg-choice");
  readonly #buttons = new Map<Value, HTMLButtonElement>();

  constructor(label: string, readonly onChoose: (value: Value) => void) {
    this.root.role = "group";
    this.root.ariaLabel = label;
  }

  show(options: [value: Value, label: string, hint?: string][], chosen: Value | null): void {
    const buttons = options.map(([value, label, hint = ""]) => {
      const each = this.#buttons.get(value) ?? button(label, hint, () => this.onChoose(value));
      each.ariaPressed = String(value === chosen);
      this.#buttons.set(value, each);
      return each;
    });
    setChildren(this.root, buttons);
  }
}
