/** The Workbench's view: editors, pictures and the status line. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import { StreamLanguage } from "@codemirror/language";
import { shader } from "@codemirror/legacy-modes/mode/clike";
import { element, keepKeysInside, setChildren } from "./common/dom.ts";
import { Editor } from "./common/editor.ts";
import { Panels } from "./pictures/panels.ts";
import type { PictureHeader } from "./pictures/protocol.ts";
import type { Draft, Status, Traits } from "./workbench/protocol.ts";

function titledEditor(label: string, note: string, hint: string, onEdit: (text: string) => void) {
  const editor = new Editor({ label, hint, onEdit, extensions: StreamLanguage.define(shader) });
  editor.root.prepend(element("div", "pg-heading", label, element("span", "pg-note", note)));
  return editor;
}

/** How long the last verdict stays while a newer edit runs, so that typing does not flicker. */
const GRACE_MS = 250;

class View {
  readonly #editors = element("div", "pg-editors");
  readonly #pictures = element("div", "pg-pictures");
  readonly #statusLine = element("div", "pg-status");
  readonly #kernel: Editor;
  readonly #gradients = new Map<string, Editor>();
  readonly #panels = new Panels((request) => this.model.send(request));
  #status?: Status;
  #graceTimer?: number;

  constructor(readonly model: AnyModel<Traits>, host: HTMLElement) {
    const hint = "void main() { setOutput(...); }";
    this.#kernel = titledEditor("Kernel", model.get("_overrides"), hint, (source) => {
      this.#edit({ source });
    });
    this.#statusLine.role = "status";
    const root = element(
      "div",
      "pg-widget pg-workbench",
      element("div", "pg-body", this.#editors, this.#pictures),
      this.#statusLine,
    );
    keepKeysInside(root);
    host.append(root);
    this.#say("working", "Running…");
  }

  receive = (message: Status | PictureHeader, buffers: DataView[]): void => {
    if (message.type === "status") this.#status = message;
    else this.#panels.receive(message, buffers);
    this.refresh();
  };

  refresh = (): void => {
    const draft = this.model.get("_draft");
    const current = this.#status?.draft === draft.id ? this.#status : undefined;
    this.#refreshEditors(draft, current);

    const panels = (this.#status?.panels ?? []).map((title) => this.#panels.get(title));
    setChildren(this.#pictures, panels.map((panel) => panel.root));
    for (const panel of panels) {
      panel.stale = !panel.title.startsWith("Input") &&
        (current?.stale.includes(panel.title) ?? true);
      panel.mark({ wrong: current?.mark?.panel === panel.title ? current.mark.index : undefined });
    }

    if (current && current.verdict !== "working") {
      this.#say(current.verdict, current.text);
    } else if (this.#statusLine.dataset.verdict === "working") {
      this.#say("working", current?.text ?? "Running…");
    } else {
      this.#statusLine.ariaBusy = "true";
      this.#graceTimer ??= setTimeout(() => {
        this.#say("working", "Running…");
        this.refresh();
      }, GRACE_MS);
    }
  };

  destroy(): void {
    clearTimeout(this.#graceTimer);
    for (const editor of [this.#kernel, ...this.#gradients.values()]) editor.destroy();
  }

  #say(verdict: Status["verdict"], text: string): void {
    clearTimeout(this.#graceTimer);
    this.#graceTimer = undefined;
    this.#statusLine.dataset.verdict = verdict;
    this.#statusLine.ariaBusy = String(verdict === "working");
    if (this.#statusLine.textContent !== text) this.#statusLine.textContent = text;
  }

  #refreshEditors(draft: Draft, current?: Status): void {
    const texts = new Map(draft.gradients);
    const written = draft.gradients.filter(([, text]) => text.trim()).map(([name]) => name);
    const names = new Set([...this.#status?.differentiable ?? [], ...written]);
    const editors = new Map<string | null, Editor>([[null, this.#kernel]]);
    for (const name of names) editors.set(name, this.#gradient(name));
    setChildren(this.#editors, [...editors.values()].map((editor) => editor.root));
    for (const [name, editor] of editors) {
      editor.setText(name === null ? draft.source : texts.get(name) ?? "");
      if (current) {
        editor.underline(current.place?.gradient === name ? current.place : null, draft.id);
      }
    }
  }

  #gradient(name: string): Editor {
    if (!this.#gradients.has(name)) {
      const hint = `Write a main() for each element of ${name}. It can read Dy and Result too.`;
      const editor = titledEditor(`Gradient of ${name}`, "", hint, (text) => {
        const texts = new Map(this.model.get("_draft").gradients).set(name, text);
        this.#edit({ gradients: [...texts] });
      });
      this.#gradients.set(name, editor);
    }
    return this.#gradients.get(name)!;
  }

  #edit(change: Partial<Draft>): void {
    const id = Math.random().toString(36);
    this.model.set("_draft", { ...this.model.get("_draft"), ...change, id });
    this.model.save_changes();
  }
}

function render({ model, el }: RenderProps<Traits>): () => void {
  const view = new View(model, el);
  model.on("change:_draft", view.refresh);
  model.on("msg:custom", view.receive);
  view.refresh();
  model.send({ type: "resend" });
  return () => {
    model.off("change:_draft", view.refresh);
    model.off("msg:custom", view.receive);
    view.destroy();
  };
}

export default { render };
