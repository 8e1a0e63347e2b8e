/** The tabs, and the editor under each: the kernel, each gradient, generated code and exports. */

import { Choice } from "../common/choice.ts";
import { button, element, setChildren, setText } from "../common/dom.ts";
import { Editor } from "../common/editor.ts";
import { lineNotes, setLineNotes } from "../common/line_notes.ts";
import { BackwardPage } from "./backward_page.ts";
import { costGutter, setCosts } from "./cost_gutter.ts";
import { GradientPage } from "./gradient_page.ts";
import { highlighted } from "./highlighting.ts";
import { kernelLanguage } from "./language.ts";
import {
  type Answer,
  type Costs,
  type Draft,
  KERNEL_EDITOR,
  type Send,
  type State,
  type Status,
} from "./protocol.ts";
import type { Notes } from "./stepper.ts";

const CELL = "cell";
const GENERATED = "generated code";
const EXPORT = "Export the op";
const BACKWARD = "derived backward";
const ONLY_GLSL = ["llvm", "asm", "cuda", "gradient", "tangent", "tfjs"];
const ONLY_CUDA = ["counts"];
const MOST_NAMED_IN_FULL = 2;

/** The read-only tabs, by names that no input has, and what each offers. */
const LISTINGS = new Map<string, { label: string; options: [string, string][] }>([
  [GENERATED, {
    label: "Generated code",
    options: [
      ["llvm", "LLVM IR"],
      ["asm", "Assembly"],
      ["cuda", "CUDA C"],
      ["gradient", "Gradients"],
      ["tangent", "Tangent"],
      ["counts", "Counts"],
      ["plan", "Plan"],
    ],
  }],
  [EXPORT, {
    label: "Export",
    options: [["torch", "PyTorch"], ["jax", "JAX"], ["cupy", "CuPy"], ["tfjs", "TensorFlow.js"], [
      CELL,
      "Notebook cell",
    ]],
  }],
]);

export interface Host {
  state: State;
  draft(): Draft;
  edit(change: Partial<Draft>): void;
  send: Send;
  /** Whether the message answers the latest edit and request. */
  isAnswer(message: Answer | undefined): boolean;
  /** The same for the `keeping` message. */
  isKept(): boolean;
  isFull(): boolean;
}

export interface Tab {
  button: HTMLButtonElement;
  page: HTMLElement;
  editor: Editor;
  note: HTMLElement;
  actions: HTMLElement;
}

export class Tabs {
  readonly strip = element("div", "pg-tabs");
  readonly root = element("div", "pg-pages");
  readonly #tabs = new Map<string, Tab>();
  readonly #gradients = new Map<string, GradientPage>();
  readonly #listings = new Map<string, { choice: Choice<string>; code: string }>();
  readonly #backward: BackwardPage;
  #open = KERNEL_EDITOR;
  /** The tab that stands beside the kernel's while the widget fills the window. */
  #beside?: string;
  #shown: string[] = [];
  #wanted: string | null = null;
  #notes: Notes = new Map();

  constructor(readonly host: Host) {
    this.strip.role = "tablist";
    this.#add(KERNEL_EDITOR, "Kernel", "void main() { setOutput(...); }", (source) => {
      host.edit({ source });
    });
    const backward = this.#add(BACKWARD, "Backward");
    this.#backward = new BackwardPage(backward, host, (line) => {
      this.open(KERNEL_EDITOR, line);
      this.#tabs.get(KERNEL_EDITOR)!.editor.placeCursor(line);
    });
    for (const [name, { label, options }] of LISTINGS) {
      const choice = new Choice<string>(label, (code) => this.#openCode(name, code));
      this.#listings.set(name, { choice, code: options[0][0] });
      const selectAll = button("Select all", "Then press Ctrl-C", () => this.#selectAll(name));
      this.#add(name, label).actions.append(choice.root, selectAll);
    }
  }

  open(name: string, line?: number): void {
    if (!this.#tabs.has(name)) return;
    this.#open = name;
    if (name !== KERNEL_EDITOR) this.#beside = name;
    this.refresh();
    if (line) this.#tabs.get(name)!.editor.scrollTo(line);
  }

  reveal(name: string, line: number): void {
    if (this.#isShown(name)) this.#tabs.get(name)?.editor.reveal(line);
    else this.open(name, line);
  }

  openPlan(): void {
    this.#openCode(GENERATED, "plan");
  }

  /** For where the browser gives no clipboard. */
  selectCell(): void {
    this.#openCode(EXPORT, CELL);
    this.#selectAll(EXPORT);
  }

  #selectAll(name: string): void {
    const { view } = this.#tabs.get(name)!.editor;
    view.dispatch({ selection: { anchor: 0, head: view.state.doc.length } });
    view.focus();
  }

  showNotes(notes: Notes): void {
    this.#notes = notes;
    for (const [name, { editor }] of this.#tabs) setLineNotes(editor.view, notes.get(name) ?? []);
  }

  /** They must be for the texts that are in the editors. */
  showCosts(costs: Costs, column: string): void {
    for (const [name, { editor }] of this.#tabs) {
      if (!LISTINGS.has(name) && name !== BACKWARD) setCosts(editor.view, name, costs, column);
    }
  }

  refresh(): void {
    const { status, setup } = this.host.state;
    const draft = this.host.draft();
    const floats = setup?.inputs.filter((each) => each.gradientPanel).map(({ name }) => name) ?? [];
    const written = [...draft.gradients, ...draft.shelved].map(([name]) => name);
    const gradients = new Set([...setup?.isCuda ? [] : floats, ...written]);
    const backward = setup?.isCuda && floats.length ? [BACKWARD] : [];
    const names = [KERNEL_EDITOR, ...backward, ...gradients, ...LISTINGS.keys()];
    if (!names.includes(this.#open)) this.#open = KERNEL_EDITOR;
    const beside = names.includes(this.#beside!) ? this.#beside! : [...backward, ...gradients][0];
    this.#shown = this.host.isFull() ? [KERNEL_EDITOR, beside] : [this.#open];
    this.#askForListing();

    const kernel = this.#tabs.get(KERNEL_EDITOR)!;
    kernel.editor.setText(draft.source);
    setText(kernel.note, status?.overrides ? `Set from Python: ${status.overrides}` : "");
    for (const name of gradients) {
      (this.#gradients.get(name) ?? this.#addGradient(name)).refresh();
      const prefix = gradients.size > MOST_NAMED_IN_FULL ? "∇" : "Gradient of";
      setText(this.#tabs.get(name)!.button, `${prefix} ${name}`);
    }
    if (backward.length) this.#backward.refresh();
    for (const name of LISTINGS.keys()) this.#refreshListing(name);

    for (const [name, { button, page, editor }] of this.#tabs) {
      button.ariaSelected = String(this.#isShown(name));
      page.hidden = !this.#isShown(name);
      if (status?.draft !== draft.id) continue;
      const place = status.place?.editor === name ? status.place : null;
      const caveat = status.caveat?.editor === name ? status.caveat : null;
      const places = place ? [place, ...status.otherPlaces] : caveat ? [caveat] : [];
      editor.underline(places, draft.id, place ? "error" : "warning");
      if (place || status.verdict !== "working") {
        button.dataset.status = place ? "error" : gradientStatus(name, status);
      }
    }
    setChildren(this.strip, names.map((name) => this.#tabs.get(name)!.button));
    setChildren(this.root, names.map((name) => this.#tabs.get(name)!.page));
  }

  destroy(): void {
    for (const { editor } of this.#tabs.values()) editor.destroy();
  }

  #isShown(name: string): boolean {
    return this.#shown.includes(name);
  }

  /** Python makes a listing only while a view has it open. */
  #askForListing(): void {
    const name = this.#shown.at(-1)!;
    const code = LISTINGS.has(name) ? this.#codeOf(name) : CELL;
    const wanted = code === CELL ? null : code;
    if (wanted !== this.#wanted) this.host.send({ type: "code", code: this.#wanted = wanted });
  }

  #addGradient(name: string): GradientPage {
    const hint = element("span", "");
    const tab = this.#add(name, `Gradient of ${name}`, hint, (text) => gradient.type(text));
    const gradient = new GradientPage(
      name,
      tab,
      hint,
      this.host,
      () => this.showNotes(this.#notes),
    );
    tab.button.ariaLabel = tab.button.title = `Gradient of ${name}`;
    this.#gradients.set(name, gradient);
    return gradient;
  }

  #optionsOf(name: string): [string, string][] {
    const foreign = this.host.state.setup?.isCuda ? ONLY_GLSL : ONLY_CUDA;
    return LISTINGS.get(name)!.options.filter(([code]) => !foreign.includes(code));
  }

  /** The one chosen, if the kernel's language has it. */
  #codeOf(name: string): string {
    const codes = this.#optionsOf(name).map(([code]) => code);
    return codes.find((each) => each === this.#listings.get(name)!.code) ?? codes[0];
  }

  #openCode(name: string, code: string): void {
    this.#listings.get(name)!.code = code;
    this.open(name);
  }

  #refreshListing(name: string): void {
    const { texts, keeping } = this.host.state;
    const { editor, page } = this.#tabs.get(name)!;
    const code = this.#codeOf(name);
    this.#listings.get(name)!.choice.show(this.#optionsOf(name), code);
    if (!this.#isShown(name)) return;
    const emitted = texts?.code?.[0] === code ? texts.code[1] : undefined;
    const text = code === CELL ? keeping?.cell : emitted;
    const isCurrent = code === CELL ? this.host.isKept() : this.host.isAnswer(texts);
    page.dataset.stale = String(text === undefined || !isCurrent);
    page.dataset.code = code;
    editor.setText(text ?? "");
  }

  #add(
    name: string,
    label: string,
    hint?: string | HTMLElement,
    onEdit?: (text: string) => void,
  ): Tab {
    const words = () => {
      const { anywhere = [], inGradients = [] } = this.host.state.words ?? {};
      return name === KERNEL_EDITOR ? anywhere : [...anywhere, ...inGradients];
    };
    const extensions = [onEdit ? [kernelLanguage(words), costGutter] : highlighted, lineNotes];
    const editor = new Editor({ label, hint, onEdit, extensions });
    const [note, actions] = [element("span", "pg-note"), element("span", "pg-actions")];
    const page = element(
      "div",
      "pg-page",
      element("div", "pg-page-bar", note, actions),
      editor.root,
    );
    const tab = { button: button(label, "", () => this.open(name)), page, editor, note, actions };
    tab.button.className = "pg-tab";
    tab.button.role = "tab";
    page.role = "tabpanel";
    this.#tabs.set(name, tab);
    return tab;
  }
}

/** That of the backward kernels is the worst of all the inputs'. */
function gradientStatus(tab: string, { gradients }: Status): string {
  const own = gradients.filter(([name]) => tab === BACKWARD || name === tab);
  return ["wrong", "unjudged", "right"].find((x) => own.some(([, each]) => each === x)) ?? "";
}
