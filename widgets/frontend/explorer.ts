/** The OpExplorer's view. Python owns the state; a view keeps only what is open. */

import type { RenderProps } from "@anywidget/types";
import { element, keepKeysInside, setText } from "./common/dom.ts";
import { Fields } from "./explorer/fields.ts";
import { Graph } from "./explorer/graph.ts";
import { OpMenu } from "./explorer/menu.ts";
import { Pictures } from "./explorer/pictures.ts";
import type { Edit, Form, Message, Request, Scene } from "./explorer/protocol.ts";
import { Rules } from "./explorer/rules.ts";

class Explorer {
  readonly root: HTMLElement;
  readonly #menu = new OpMenu((op) => this.#edit({ type: "op", op }));
  readonly #summary = element("span", "pg-summary");
  readonly #fields = new Fields((key, text) => this.#edit({ type: "field", key, text }));
  readonly #graph = new Graph((op) => this.#open(op));
  readonly #graphSection: HTMLElement;
  readonly #rules = new Rules(
    (op, text) => this.#edit({ type: "rule", op, text }),
    (op) => this.#open(op),
  );
  readonly #pictures: Pictures;
  readonly #printed = element("div", "pg-printed");
  readonly #status = element("div", "pg-status", "Running…");
  readonly #verdict = element("div", "pg-verdict", this.#status);
  #form?: Form;
  #scene?: Scene;
  /** The latest edit, until Python's form has it. An older form must not undo the typing. */
  #unanswered?: string;

  constructor(readonly send: (request: Request) => void) {
    const { values, gradients, jacobians } = this.#pictures = new Pictures(send);
    const recorded = element("span", "pg-eyebrow", "Recorded graph");
    this.#graphSection = element("section", "pg-graph-section", recorded, this.#graph.root);
    this.#status.role = "status";
    const working = element("span", "pg-working", "Running…");
    const code = element("div", "pg-code", this.#rules.root, this.#printed, this.#verdict);
    this.root = element(
      "div",
      "pg-widget pg-explorer",
      element("div", "pg-op-head", this.#menu.opener, this.#summary, working),
      this.#menu.root,
      this.#fields.root,
      element("div", "pg-tensors", values.root, gradients.root),
      this.#graphSection,
      element("div", "pg-derivatives", code, jacobians.root),
    );
    keepKeysInside(this.root);
  }

  receive(message: Message, buffers: DataView[]): void {
    if (message.type === "picture") return void this.#pictures.panels.receive(message, buffers);
    if (message.type === "menu") return this.#menu.setMenu(message);
    if (message.type === "form") {
      if (message.edit === this.#unanswered) this.#unanswered = undefined;
      if (this.#unanswered) return;
      if (message.op !== this.#form?.op) this.#rules.opened = undefined;
      this.#form = message;
      this.#menu.show(message);
      this.#fields.show(message);
      setText(this.#summary, message.summary);
    } else {
      this.#scene = message;
      this.#pictures.show(message);
      this.#fields.blame(message.field);
      this.#verdict.dataset.verdict = this.#status.dataset.verdict = message.verdict;
      setText(this.#status, message.text);
      setText(this.#printed, message.printed);
      this.#refreshRules();
    }
    this.#refreshBusy();
  }

  destroy(): void {
    this.#rules.destroy();
  }

  get #isCurrent(): boolean {
    return !this.#unanswered && this.#scene?.edit === this.#form?.edit;
  }

  #edit(edit: Edit): void {
    this.#unanswered = String(Math.random());
    this.send({ ...edit, edit: this.#unanswered });
    this.#refreshBusy();
  }

  #open(op: string): void {
    this.#rules.opened = op;
    this.#refreshRules();
  }

  #refreshRules(): void {
    if (!this.#scene) return;
    const edited = new Map(this.#form?.rules);
    this.#rules.show(this.#scene, this.#isCurrent ? edited : null);
    this.#graph.show(this.#scene.graph, this.#rules.opened, [...edited.keys()]);
    this.#graphSection.hidden = !this.#scene.graph?.nodes.some((each) => each.inputs.length);
  }

  #refreshBusy(): void {
    this.root.dataset.busy = this.#status.ariaBusy = String(!this.#isCurrent);
  }
}

function render({ model, el }: RenderProps): () => void {
  const explorer = new Explorer((request) => model.send(request));
  const receive = (message: Message, buffers: DataView[]) => explorer.receive(message, buffers);
  el.append(explorer.root);
  model.on("msg:custom", receive);
  model.send({ type: "resend" });
  return () => {
    model.off("msg:custom", receive);
    explorer.destroy();
  };
}

export default { render };
