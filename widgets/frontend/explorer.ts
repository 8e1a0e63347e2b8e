/** The OpExplorer's view. Python owns the state; a view keeps only what is open. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import { element, keepKeysInside, setText } from "./common/dom.ts";
import { FullWindow } from "./common/full_window.ts";
import { Requests, UNHEARD, VerdictBox } from "./common/waiting.ts";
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
  readonly #verdict = new VerdictBox();
  /** The verdict again, for when it concerns the fields: from there the first is off the screen. */
  readonly #problem = new VerdictBox();
  readonly #requests: Requests<Request>;
  readonly #full: FullWindow;
  #form?: Form;
  #scene?: Scene;
  /** The latest edit, until Python's form has it. An older form must not undo the typing. */
  #unanswered?: string;

  constructor(model: AnyModel) {
    this.#requests = new Requests(model);
    const { values, gradients, jacobians } = this.#pictures = new Pictures(this.send);
    const recorded = element("span", "pg-eyebrow", "Recorded graph");
    this.#graphSection = element("section", "pg-graph-section", recorded, this.#graph.root);
    const code = element("div", "pg-code", this.#rules.root, this.#printed, this.#verdict.root);
    this.root = element("div", "pg-widget pg-explorer");
    this.#full = new FullWindow(this.root);
    this.#problem.root.firstElementChild!.role = null; // a screen reader has heard it once
    this.root.append(
      element("div", "pg-op-head", this.#menu.opener, this.#summary, this.#full.button),
      this.#menu.root,
      this.#fields.root,
      element("div", "pg-problem", this.#problem.root),
      element("div", "pg-tensors", values.root, gradients.root),
      this.#graphSection,
      element("div", "pg-derivatives", code, jacobians.root),
    );
    keepKeysInside(this.root);
  }

  send = (request: Request): void => {
    this.#requests.send(request);
    this.#refreshVerdict();
  };

  receive(message: Message, buffers: DataView[]): void {
    if (message.type === "picture") return void this.#pictures.panels.receive(message, buffers);
    if (message.type === "menu") return this.#menu.setMenu(message);
    if (message.type === "heard") {
      this.#requests.hear(message.id);
    } else if (message.type === "form") {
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
      setText(this.#printed, message.printed);
      this.#refreshRules();
    }
    this.#refreshVerdict();
  }

  destroy(): void {
    this.#rules.destroy();
    this.#verdict.destroy();
    this.#problem.destroy();
    this.#full.destroy();
    this.#pictures.panels.keep([]);
  }

  get #isCurrent(): boolean {
    return !this.#unanswered && this.#scene?.edit === this.#form?.edit;
  }

  #edit(edit: Edit): void {
    this.#unanswered = String(Math.random());
    this.send({ ...edit, edit: this.#unanswered });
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

  #refreshVerdict(): void {
    const [scene, { areUnheard }] = [this.#scene, this.#requests];
    const isCurrent = this.#isCurrent && !areUnheard;
    if (scene) this.#pictures.dim(scene, isCurrent);
    if (scene && isCurrent) {
      this.#verdict.say(scene.verdict, scene.text);
      this.#problem.say(scene.verdict, scene.blamesSettings ? scene.text : "");
    } else {
      const text = areUnheard ? UNHEARD : "Running…";
      for (const each of [this.#verdict, this.#problem]) each.wait(text);
    }
  }
}

function render({ model, el }: RenderProps): () => void {
  const explorer = new Explorer(model);
  const receive = (message: Message, buffers: DataView[]) => explorer.receive(message, buffers);
  el.append(explorer.root);
  model.on("msg:custom", receive);
  explorer.send({ type: "resend" });
  return () => {
    model.off("msg:custom", receive);
    explorer.destroy();
  };
}

export default { render };
