/** The tabs, and the editor under each: the kernel, each gradient, generated code and exports. */

import { Choice } from "../common/choice.ts";
import { button, element, setChildren, setText } from "../common/dom.ts";
import { Editor } from "../common/editor.ts";
import { lineNotes, setLineNotes } from "../common/line_notes.ts";
import { highlighted, kernelLanguage } from "./language.ts";
import { type Draft, KERNEL_EDITOR, type Send, type State } from "./protocol.ts";
import type { Notes } from "./stepper.ts";

const CELL = "cell";
const EXPORT = "Export the op";
const MOST_NAMED_IN_FULL = 2;

/** The read-only tabs, by names that no input has, and what each offers. */
const LISTINGS = new Map<string, { label: string; options: [string, string][] }>([
  ["generated code", {
    label: "Generated code",
    options: [["llvm", "LLVM IR"], ["asm", "Assembly"], ["cuda", "CUDA C"], [
      "gradient",
      "Gradients",
    ]],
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
}

interface Tab {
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
  readonly #listings = new Map<string, { choice: Choice<string>; code: string }>();
  #open = KERNEL_EDITOR;
  #wanted: string | null = null;
  #notes: Notes = new Map();

  constructor(readonly host: Host) {
    this.strip.role = "tablist";
    this.#add(KERNEL_EDITOR, "Kernel", "void main() { setOutput(...); }", (source) => {
      host.edit({ source });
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
    const code = this.#listings.get(name)?.code ?? CELL;
    const wanted = code === CELL ? null : code;
    if (wanted !== this.#wanted) this.host.send({ type: "code", code: wanted });
    this.#wanted = wanted;
    this.#open = name;
    this.refresh();
    if (line) this.#tabs.get(name)!.editor.scrollTo(line);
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

  refresh(): void {
    const { status, setup } = this.host.state;
    const draft = this.host.draft();
    const floats = setup?.inputs.filter((each) => each.gradientPanel).map(({ name }) => name) ?? [];
    const gradients = new Set([...floats, ...draft.gradients.map(([name]) => name)]);
    const names = [KERNEL_EDITOR, ...gradients, ...LISTINGS.keys()];
    if (!names.includes(this.#open)) this.#open = KERNEL_EDITOR;

    const kernel = this.#tabs.get(KERNEL_EDITOR)!;
    kernel.editor.setText(draft.source);
    setText(kernel.note, status?.overrides ? `Set from Python: ${status.overrides}` : "");
    for (const name of gradients) {
      this.#refreshGradient(name, draft);
      const prefix = gradients.size > MOST_NAMED_IN_FULL ? "∇" : "Gradient of";
      setText(this.#tabs.get(name)!.button, `${prefix} ${name}`);
    }
    for (const name of LISTINGS.keys()) this.#refreshListing(name);

    for (const [name, { button, page, editor }] of this.#tabs) {
      button.ariaSelected = String(name === this.#open);
      page.hidden = name !== this.#open;
      if (status?.draft !== draft.id) continue;
      const place = status.place?.editor === name ? status.place : null;
      editor.underline(place, draft.id);
      if (place || status.verdict !== "working") {
        button.dataset.status = place ? "error" : new Map(status.gradients).get(name) ?? "";
      }
    }
    setChildren(this.strip, names.map((name) => this.#tabs.get(name)!.button));
    setChildren(this.root, names.map((name) => this.#tabs.get(name)!.page));
  }

  destroy(): void {
    for (const { editor } of this.#tabs.values()) editor.destroy();
  }

  #refreshGradient(name: string, draft: Draft): void {
    const { setup, texts } = this.host.state;
    const { editor, note, actions, page } = this.#tabs.get(name) ?? this.#addGradient(name);
    const own = new Map(draft.gradients).get(name);
    const derived = new Map(texts?.derived).get(name);
    const writtenIn = setup?.inputs.find((each) => each.name === name)?.writtenIn ?? name;
    const kind = own !== undefined ? "own" : writtenIn === name ? "derived" : "elsewhere";

    if (own !== undefined) editor.setText(own, { undoable: page.dataset.kind === "own" });
    else if (editor.text !== (derived ?? "")) {
      editor.setText(derived ?? "", { undoable: false });
      this.showNotes(this.#notes);
    }
    page.dataset.kind = kind;
    page.dataset.stale = String(kind === "derived" && texts?.draft !== draft.id);
    editor.root.hidden = kind === "elsewhere";
    setText(
      note,
      {
        own: "Hand-written",
        derived: "Derived from the kernel, and follows it",
        elsewhere: `Written in the tab ${writtenIn ? `of ${writtenIn}` : "of the kernel"}`,
      }[kind],
    );
    const [takeOver, goBack, unshelve] = actions.children as Iterable<HTMLElement>;
    takeOver.hidden = kind !== "derived" || derived === undefined;
    goBack.hidden = kind !== "own";
    unshelve.hidden = kind !== "derived" || !new Map(draft.shelved).has(name);
  }

  #addGradient(name: string): Tab {
    const write = (text: string) => this.#setGradient(name, text);
    const hint = `Write a main() for each element of ${name}. It can read Dy and Result too.`;
    const tab = this.#add(name, `Gradient of ${name}`, hint, write);
    const shelved = () => new Map(this.host.draft().shelved).get(name)!;
    let takenOver: string | undefined;
    tab.button.ariaLabel = tab.button.title = `Gradient of ${name}`;
    tab.actions.append(
      button("Take over", "Edit this gradient by hand", () => {
        write(takenOver = tab.editor.text);
        tab.editor.view.focus();
      }),
      button("Use derived", "Go back to the derived gradient. Your text is kept", () => {
        const { text } = tab.editor; // if it is untouched, it must not displace the user's own
        this.#setGradient(name, null, text === takenOver ? undefined : text);
      }),
      button("Back to mine", "Use the gradient that you wrote before", () => {
        this.#setGradient(name, shelved(), null);
      }),
    );
    return tab;
  }

  /** Null removes a text. */
  #setGradient(name: string, text: string | null, shelve?: string | null): void {
    const changed = (pairs: Draft["gradients"], value: string | null) =>
      value === null
        ? pairs.filter(([each]) => each !== name)
        : [...new Map(pairs).set(name, value)];
    const { gradients, shelved } = this.host.draft();
    this.host.edit({
      gradients: changed(gradients, text),
      shelved: shelve === undefined || shelve?.trim() === "" ? shelved : changed(shelved, shelve),
    });
  }

  #openCode(name: string, code: string): void {
    this.#listings.get(name)!.code = code;
    this.open(name);
  }

  #refreshListing(name: string): void {
    const { texts, keeping } = this.host.state;
    const { editor, page } = this.#tabs.get(name)!;
    const { choice, code } = this.#listings.get(name)!;
    choice.show(LISTINGS.get(name)!.options, code);
    if (this.#open !== name) return;
    const emitted = texts?.code?.[0] === code ? texts.code[1] : undefined;
    const text = code === CELL ? keeping?.cell : emitted;
    const from = code === CELL ? keeping : texts;
    page.dataset.stale = String(text === undefined || from?.draft !== this.host.draft().id);
    if (text !== undefined) editor.setText(text);
  }

  #add(name: string, label: string, hint?: string, onEdit?: (text: string) => void): Tab {
    const words = () => {
      const { anywhere = [], inGradients = [] } = this.host.state.words ?? {};
      return name === KERNEL_EDITOR ? anywhere : [...anywhere, ...inGradients];
    };
    const extensions = [onEdit ? kernelLanguage(words) : highlighted, lineNotes];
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
