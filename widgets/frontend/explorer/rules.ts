/** A tab and a Python editor for each rule that the op's gradient uses. */

import { indentUnit, StreamLanguage } from "@codemirror/language";
import { python } from "@codemirror/legacy-modes/mode/python";
import { button, element, setChildren } from "../common/dom.ts";
import { Editor } from "../common/editor.ts";
import type { Scene } from "./protocol.ts";

const language = [StreamLanguage.define(python), indentUnit.of("    ")];
/** Ops that only move or add elements. Another rule says more, so it opens first. */
const PLUMBING = "add subtract sum reshape permute_dims broadcast_to index pad windows".split(" ");

export class Rules {
  readonly root: HTMLElement;
  /** The op whose rule is in sight. */
  opened?: string;
  readonly #tabs = new Map<string, { tab: HTMLElement; editor: Editor }>();
  readonly #strip = element("div", "pg-tabs");
  readonly #page = element("div", "pg-page");
  readonly #reset = button("Reset", "Go back to the built-in rule. Undo brings yours back", () => {
    const text = this.#builtIn.get(this.opened!)!;
    this.#tabs.get(this.opened!)!.editor.setText(text);
    this.edit(this.opened!, text);
  });
  #builtIn = new Map<string, string>();

  constructor(
    readonly edit: (op: string, text: string) => void,
    readonly open: (op: string) => void,
  ) {
    this.#strip.role = "tablist";
    const title = element("span", "pg-eyebrow", "Gradient rule");
    const head = element("div", "pg-rule-head", title, this.#strip, this.#reset);
    this.root = element("div", "pg-pages", head, this.#page);
  }

  /** `edited` is null while Python has not heard of the latest typing. */
  show(scene: Scene, edited: Map<string, string> | null): void {
    this.#builtIn = new Map(scene.rules);
    const ops = [...this.#builtIn.keys()];
    if (!ops.includes(this.opened!)) {
      const isTelling = (op: string) => !PLUMBING.includes(op);
      this.opened = ops.find((op) => edited?.has(op)) ?? ops.find(isTelling) ?? ops[0];
    }
    for (const [op, builtIn] of this.#builtIn) {
      const isNew = !this.#tabs.has(op);
      const { tab, editor } = this.#tabs.get(op) ?? this.#add(op);
      if (edited || isNew) editor.setText(edited?.get(op) ?? builtIn);
      const place = scene.place?.rule === op ? { ...scene.place, length: 200 } : null;
      if (edited) editor.underline(place ? [place] : [], scene.edit);
      tab.ariaSelected = String(op === this.opened);
      tab.dataset.status = place ? "error" : editor.text === builtIn ? "" : "edited";
    }
    const editor = this.#tabs.get(this.opened!)?.editor;
    this.#reset.hidden = !editor || editor.text === this.#builtIn.get(this.opened!);
    this.root.hidden = !editor;
    setChildren(this.#strip, ops.map((op) => this.#tabs.get(op)!.tab));
    setChildren(this.#page, editor ? [editor.root] : []);
  }

  destroy(): void {
    for (const { editor } of this.#tabs.values()) editor.destroy();
  }

  #add(op: string) {
    const tab = button(op, "", () => this.open(op));
    Object.assign(tab, { className: "pg-tab", role: "tab" });
    const editor = new Editor({
      label: `Rule of ${op}`,
      extensions: language,
      hint: "def rule(dy, result, *inputs): return a gradient for each input",
      onEdit: (text) => this.edit(op, text),
    });
    this.#tabs.set(op, { tab, editor });
    return { tab, editor };
  }
}
