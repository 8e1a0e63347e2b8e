/** The fields for each input's shape and range, and for the op's arguments. */

import { Choice } from "../common/choice.ts";
import { element } from "../common/dom.ts";
import type { Field, Form } from "./protocol.ts";

class TextField {
  readonly root: HTMLElement;
  readonly input = element("input", "pg-field");
  readonly #choice: Choice<string>;

  constructor(label: string, hint: string, readonly field: Field, edit: (text: string) => void) {
    const change = (text: string) => {
      this.show(text);
      edit(text);
    };
    this.#choice = new Choice(`Usual ${field.key}`, change);
    Object.assign(this.input, { ariaLabel: field.key, placeholder: hint, spellcheck: false });
    this.input.addEventListener("input", () => change(this.input.value));
    this.root = element("span", "pg-setting", element("label", "", label, this.input));
    if (field.options.length) this.root.append(this.#choice.root);
    // Two choices say all there is to say.
    this.input.hidden = field.options.includes("True");
  }

  show(text: string): void {
    if (this.input.value !== text) this.input.value = text;
    this.input.style.setProperty("--length", `${(text || this.input.placeholder).length}`);
    this.#choice.show(this.field.options.map((each) => [each, each]), text.trim());
  }
}

export class Fields {
  readonly root = element("div", "pg-settings");
  readonly #fields = new Map<string, TextField>();
  #layout = "";

  constructor(readonly edit: (key: string, text: string) => void) {}

  show(form: Form): void {
    const fields = [...form.inputs.flatMap((each) => [each.shape, each.range]), ...form.arguments];
    const given = form.inputs.map((each) => each.isGiven);
    const layout = JSON.stringify([fields.map(({ key, options }) => [key, options]), given]);
    if (layout !== this.#layout) this.#build(form);
    this.#layout = layout;
    for (const { key, text } of fields) this.#fields.get(key)!.show(text);
  }

  blame(key: string | null): void {
    for (const [each, { input }] of this.#fields) input.ariaInvalid = String(each === key);
  }

  #build(form: Form): void {
    this.#fields.clear();
    const add = (label: string, hint: string, field: Field) => {
      const each = new TextField(label, hint, field, (text) => this.edit(field.key, text));
      this.#fields.set(field.key, each);
      return each.root;
    };
    const inputs = form.inputs.map(({ name, shape, range, isGiven }) =>
      element(
        "span",
        "pg-input-settings",
        element("strong", "", name),
        add("shape", "scalar", shape),
        add("range", isGiven ? "as given" : "usual", range),
      )
    );
    const settings = form.arguments.map((field) => add(field.key, "", field));
    this.root.replaceChildren(...inputs, element("div", "", ...settings));
  }
}
