/** The Workbench's view: joins its parts to the model. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import { button, element, keepKeysInside, setText } from "./common/dom.ts";
import { FullWindow } from "./common/full_window.ts";
import { Requests } from "./common/waiting.ts";
import { BindingView } from "./workbench/binding.ts";
import { CostNotes } from "./workbench/cost_notes.ts";
import { CountsView } from "./workbench/counts.ts";
import { Gallery } from "./workbench/gallery.ts";
import { HeldEdits } from "./workbench/held.ts";
import { banner, KeepingView } from "./workbench/keeping.ts";
import { Knobs } from "./workbench/knobs.ts";
import { PinView } from "./workbench/pin.ts";
import type {
  Answer,
  Costs,
  Draft,
  Message,
  Request,
  Send,
  State,
  Trace,
  Traits,
} from "./workbench/protocol.ts";
import { Stepper } from "./workbench/stepper.ts";
import { Tabs } from "./workbench/tabs.ts";
import type { Selection } from "./workbench/trace_protocol.ts";
import { Verdict } from "./workbench/verdict.ts";

const COPY = "Copy as cell";
const COPIED_MS = 1500;
const CLEAR_NOTICES = ["input", "upload", "keep", "pin", "bind"];

class View {
  readonly #state: State = {};
  readonly #requests: Requests<Request>;
  /** That of the latest request which Python has heard, from any view. */
  #revision = 0;
  readonly #send: Send = (request, buffers) => {
    if (CLEAR_NOTICES.includes(request.type)) this.#gallery.notices.replaceChildren();
    this.#requests.send(request, buffers);
    queueMicrotask(this.refresh);
  };
  readonly #tabs = new Tabs({
    state: this.#state,
    draft: () => this.model.get("_draft"),
    edit: (change) => this.#edit(change),
    send: this.#send,
    isAnswer: (message) => this.#isAnswer(message),
    isKept: () => this.#isHeard,
    isFull: () => this.#fullWindow.isOn,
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
    showStop: (stop, line) => {
      this.#gallery.stop = stop;
      if (line) {
        this.#tabs.reveal(...line);
        this.refresh();
      }
    },
    close: () => this.#send({ type: "select", index: null }),
  });
  readonly #verdict = new Verdict(this.#send, (editor, line) => this.#tabs.open(editor, line));
  readonly #costNotes = new CostNotes(
    (editor, line) => this.#tabs.open(editor, line),
    () => this.#tabs.openPlan(),
  );
  readonly #counts = new CountsView(() => {
    this.#shownCosts = undefined;
    this.#showCosts();
  });
  readonly #printed = { root: element("section", "pg-printed") };
  readonly #knobs = new Knobs(this.#send);
  readonly #keeping = new KeepingView(this.#send);
  readonly #held = new HeldEdits(this.#send);
  readonly #binding = new BindingView(this.#send);
  readonly #pin = new PinView(this.#send);
  readonly #copy = button(COPY, "Copy the op, to paste as a cell", () => this.#copyCell());
  readonly #root = element("div", "pg-widget pg-workbench");
  readonly #fullWindow = new FullWindow(this.#root, () => this.refresh());
  #isTraceAwaited = false;
  #shownCosts?: Costs;

  constructor(readonly model: AnyModel<Traits>, host: HTMLElement) {
    this.#requests = new Requests(model);
    const code = [
      this.#tabs,
      this.#costNotes,
      this.#counts,
      this.#knobs,
      this.#stepper,
      this.#printed,
      this.#pin,
      this.#binding,
      this.#verdict,
    ];
    const tools = [this.#keeping.opener, this.#pin.button, this.#copy, this.#fullWindow.button];
    this.#root.append(
      element(
        "div",
        "pg-toolbar",
        this.#tabs.strip,
        element("div", "pg-toolbar-end", this.#keeping.label, ...tools),
      ),
      this.#keeping.banners,
      element(
        "div",
        "pg-body",
        element("div", "pg-code", ...code.map((each) => each.root)),
        this.#gallery.root,
      ),
    );
    this.#printed.root.ariaLabel = "Printed";
    keepKeysInside(this.#root);
    host.append(this.#root);
    this.#send({ type: "resend" });
  }

  /** Only Python can vouch for the file, so without it the label must not say "Saved". */
  followConnection = (): void => {
    if (this.#state.keeping?.file) this.#send({ type: "resend" });
  };

  receive = (message: Message, buffers: DataView[]): void => {
    if (message.type === "several") {
      const left = [...buffers];
      for (const [part, count] of message.parts) this.receive(part, left.splice(0, count));
    } else if (message.type === "picture") {
      this.#gallery.panels.receive(message, buffers);
    } else if (message.type === "slopes") {
      this.#gallery.panels.receiveSlopes(message, buffers);
    } else if (message.type === "heard") {
      this.#requests.hear(message.id);
      this.#revision = message.revision;
      this.refresh();
    } else if (message.type === "notice") {
      const dismiss = button("Dismiss", "", () => this.#gallery.notices.replaceChildren());
      const notice = banner(message.isError ? "error" : "offer", [message.text], dismiss);
      this.#gallery.notices.replaceChildren(...message.text ? [notice] : []);
    } else {
      Object.assign(this.#state, { [message.type]: message });
      const { status, tracing, keeping } = this.#state;
      if (status && (message.type === "status" || message.type === "tracing")) {
        const shared = tracing?.trace?.thread?.shared ?? [];
        this.#gallery.panels.keep([...status.forward, ...status.backward, ...shared]);
      }
      if (message.type === "keeping") this.#held.hand(keeping!, this.model.get("_draft"));
      this.refresh();
      if (message.type === "tracing") this.#followClick(tracing!.trace);
    }
  };

  refresh = (): void => {
    const draft = this.model.get("_draft");
    const { status, setup, tracing, keeping, pinned, printed } = this.#state;
    const current = this.#isAnswer(status) ? status : undefined;
    this.#root.dataset.current = String(!!current);
    this.#tabs.refresh();
    this.#showCosts();
    this.#knobs.show(setup?.knobs ?? []);
    this.#stepper.show(tracing?.trace ?? null);
    this.#stepper.stale = !this.#isAnswer(tracing);
    this.#printed.root.hidden = !printed?.text;
    setText(
      this.#printed.root,
      `${printed?.text}${printed?.isCut ? "\n[The rest is left out.]" : ""}`,
    );
    this.#verdict.show(current, !this.#isHeard);
    this.#pin.show(status, !!current, pinned);
    this.#binding.show(keeping?.binding ?? null, draft.id !== keeping?.draft);
    if (status) this.#gallery.refresh(status, !!current, tracing?.trace ?? null);
    if (keeping) this.#keeping.show(keeping, draft, this.#isHeard);
  };

  destroy(): void {
    this.#gallery.panels.keep([]);
    this.#fullWindow.destroy();
    this.#verdict.destroy();
    this.#tabs.destroy();
  }

  get #isHeard(): boolean {
    return !this.#requests.areUnheard && this.#state.keeping?.draft === this.model.get("_draft").id;
  }

  #isAnswer(message: Answer | undefined): boolean {
    return message?.draft === this.model.get("_draft").id && !this.#requests.areUnheard &&
      message.revision >= this.#revision;
  }

  /** Those of an earlier edit stay, dimmed, so that typing does not make them flicker. */
  #showCosts(): void {
    const { costs } = this.#state;
    this.#root.dataset.costsStale = String(!this.#isAnswer(costs));
    if (costs === this.#shownCosts || costs?.draft !== this.model.get("_draft").id) return;
    this.#shownCosts = costs;
    this.#counts.show(costs.counts);
    this.#tabs.showCosts(costs, this.#counts.column);
    this.#costNotes.show(costs);
  }

  #edit(change: Partial<Draft>): void {
    const id = Math.random().toString(36);
    const draft: Draft = { ...this.model.get("_draft"), ...change, id, by: "typing" };
    this.#held.hold(draft);
    this.model.set("_draft", draft);
    this.model.save_changes();
    // An answer that a broken connection lost must not keep the verdict grey for good.
    if (this.#requests.areUnheard) this.#send({ type: "ping" });
  }

  /** Only a click turns to the traced code: a trace that follows an edit must not take the tab. */
  #followClick(trace: Trace | null): void {
    if (trace?.why === "selected" && trace.kind !== "input" && this.#isTraceAwaited) {
      this.#tabs.open(trace.nan?.editor ?? trace.editor, trace.nan?.line);
    }
    if (trace?.kind === "thread" && trace.thread && this.#isTraceAwaited) {
      const { editor, line } = trace.thread.parties[trace.thread.chosen];
      this.#tabs.reveal(editor, line);
    }
    this.#isTraceAwaited = false;
  }

  async #copyCell(): Promise<void> {
    const { keeping } = this.#state;
    let outcome = "Copied";
    if (!keeping || !this.#isHeard) {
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
  model.on("comm_live_update", view.followConnection);
  return () => {
    model.off("change:_draft", view.refresh);
    model.off("msg:custom", view.receive);
    model.off("comm_live_update", view.followConnection);
    view.destroy();
  };
}

export default { render };
