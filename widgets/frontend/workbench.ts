/** The Workbench's view: joins its parts to the model. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import { button, element, keepKeysInside, setText } from "./common/dom.ts";
import { Gallery } from "./workbench/gallery.ts";
import { banner, KeepingView } from "./workbench/keeping.ts";
import { Knobs } from "./workbench/knobs.ts";
import type { Draft, Message, Send, State, Trace, Traits } from "./workbench/protocol.ts";
import { Stepper } from "./workbench/stepper.ts";
import { Tabs } from "./workbench/tabs.ts";
import type { Selection } from "./workbench/trace_protocol.ts";
import { Verdict } from "./workbench/verdict.ts";

const COPY = "Copy as cell";
const COPIED_MS = 1500;

class View {
  readonly #state: State = {};
  readonly #send: Send = (request, buffers) => {
    if (request.type === "input" || request.type === "upload") {
      this.#gallery.notices.replaceChildren();
    }
    this.model.send(request, undefined, buffers);
  };
  readonly #tabs = new Tabs({
    state: this.#state,
    draft: () => this.model.get("_draft"),
    edit: (change) => this.#edit(change),
    send: this.#send,
  });
  readonly #select = (selection: Selection) => {
    this.#isTraceAwaited = true;
    this.#send({ type: "select", ...selection });
  };
  readonly #gallery = new Gallery(this.#state, this.#send, this.#select);
  readonly #stepper = new Stepper({
    select: this.#select,
    showNotes: (notes) => this.#tabs.showNotes(notes),
    goTo: (editor, line) => this.#tabs.open(editor, line),
    close: () => this.#send({ type: "select", gradient: null, index: null }),
  });
  readonly #verdict = new Verdict((editor, line) => this.#tabs.open(editor, line));
  readonly #knobs = new Knobs(this.#send);
  readonly #keeping = new KeepingView(this.#send);
  readonly #copy = button(COPY, "Copy the op, to paste as a cell", () => this.#copyCell());
  #isTraceAwaited = false;

  constructor(readonly model: AnyModel<Traits>, host: HTMLElement) {
    const code = [this.#tabs.root, this.#knobs.root, this.#stepper.root, this.#verdict.root];
    const root = element(
      "div",
      "pg-widget pg-workbench",
      element("div", "pg-toolbar", this.#tabs.strip, this.#keeping.label, this.#copy),
      this.#keeping.banners,
      element("div", "pg-body", element("div", "pg-code", ...code), this.#gallery.root),
    );
    keepKeysInside(root);
    host.append(root);
  }

  receive = (message: Message, buffers: DataView[]): void => {
    if (message.type === "several") {
      const left = [...buffers];
      for (const [part, count] of message.parts) this.receive(part, left.splice(0, count));
    } else if (message.type === "picture") {
      this.#gallery.panels.receive(message, buffers);
    } else if (message.type === "notice") {
      const dismiss = button("Dismiss", "", () => this.#gallery.notices.replaceChildren());
      const notice = banner(message.isError ? "error" : "offer", [message.text], dismiss);
      this.#gallery.notices.replaceChildren(...message.text ? [notice] : []);
    } else {
      Object.assign(this.#state, { [message.type]: message });
      const { status, tracing } = this.#state;
      if (message.type === "status") {
        this.#gallery.panels.keep([...status!.forward, ...status!.backward]);
      }
      this.refresh();
      if (message.type === "tracing") this.#followClick(tracing!.trace);
    }
  };

  refresh = (): void => {
    const draft = this.model.get("_draft");
    const { status, setup, tracing, keeping } = this.#state;
    const isCurrent = status?.draft === draft.id;
    this.#tabs.refresh();
    this.#knobs.show(setup?.knobs ?? []);
    this.#stepper.show(tracing?.trace ?? null);
    this.#verdict.show(isCurrent ? status : undefined, !!keeping && keeping.draft !== draft.id);
    if (status) this.#gallery.refresh(status, isCurrent, tracing?.trace ?? null);
    if (keeping) this.#keeping.show(keeping, draft);
  };

  destroy(): void {
    this.#verdict.destroy();
    this.#tabs.destroy();
  }

  #edit(change: Partial<Draft>): void {
    const id = Math.random().toString(36);
    const draft: Draft = { ...this.model.get("_draft"), ...change, id, by: "typing" };
    this.#keeping.hold(draft);
    this.model.set("_draft", draft);
    this.model.save_changes();
  }

  /** Only a click turns to the traced code: a trace that follows an edit must not take the tab. */
  #followClick(trace: Trace | null): void {
    if (trace?.why === "selected" && this.#isTraceAwaited) {
      this.#tabs.open(trace.nan?.editor ?? trace.editor, trace.nan?.line);
    }
    this.#isTraceAwaited = false;
  }

  async #copyCell(): Promise<void> {
    const { keeping } = this.#state;
    let outcome = "Copied";
    if (keeping?.draft !== this.model.get("_draft").id) {
      outcome = "Python has not answered";
    } else {
      try {
        await navigator.clipboard.writeText(keeping.cell);
      } catch {
        this.#tabs.selectCell();
        outcome = "Now press Ctrl-C";
      }
    }
    setText(this.#copy, outcome);
    setTimeout(() => setText(this.#copy, COPY), COPIED_MS);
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
