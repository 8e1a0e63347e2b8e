/** The pictures, in two groups: the forward pass, and the gradients. */

import { Choice } from "../common/choice.ts";
import { button, element, setChildren, setText } from "../common/dom.ts";
import { formatIndex } from "../common/numbers.ts";
import { Panels } from "../pictures/panels.ts";
import type { Index } from "../pictures/protocol.ts";
import { InputForm } from "./input_form.ts";
import type { Device, Dy, Input, Send, State, Status, Trace } from "./protocol.ts";
import type { Selection } from "./trace_protocol.ts";

const OUTPUTS = ["Output", "Output error"];

export class Gallery {
  readonly root: HTMLElement;
  readonly panels: Panels;
  /** Under the form, so that one which goes does not move a button from under the pointer. */
  readonly notices = element("div", "pg-notices");
  readonly #forward = element("div", "pg-pictures");
  readonly #backward = element("div", "pg-pictures");
  readonly #hint = element("span", "pg-note", "Click to trace, drag to zoom");
  readonly #dyElement = element("span", "pg-note");
  readonly #backwardHead: HTMLElement;
  readonly #casesHead: HTMLElement;
  readonly #cases: Choice<string>;
  readonly #dy: Choice<Dy>;
  readonly #device: Choice<Device>;
  readonly #form: InputForm;
  #changing: string | null = null;

  constructor(
    readonly state: State,
    send: Send,
    readonly select: (selection: Selection) => void,
  ) {
    this.panels = new Panels(send);
    this.#dy = new Choice("dy", (dy) => send({ type: "dy", dy }));
    this.#device = new Choice("Device", (device) => send({ type: "device", device }));
    this.#form = new InputForm(send, () => this.#change(null));
    const head = (title: string, ...rest: (Node | string)[]) =>
      element("div", "pg-group-head", element("span", "pg-group-title", title), ...rest);
    this.#cases = new Choice("Case", (at) => send({ type: "case", case: Number(at) }));
    this.#casesHead = head("Inputs", this.#cases.root);
    this.#backwardHead = head(
      "Backward",
      this.#dyElement,
      element("span", "pg-dy", element("code", "", "dy"), this.#dy.root),
    );
    this.root = element(
      "div",
      "pg-gallery",
      this.#casesHead,
      head("Forward", this.#hint, this.#device.root),
      this.#form.root,
      this.notices,
      this.#forward,
      this.#backwardHead,
      this.#backward,
    );
    this.#casesHead.hidden = true;
    this.#backwardHead.hidden = this.#form.root.hidden = this.#device.root.hidden = true;
  }

  /** `isCurrent` says whether the status is of the latest edit and request. */
  refresh(status: Status, isCurrent: boolean, trace: Trace | null): void {
    const inputs = this.state.setup?.inputs ?? [];
    for (const title of [...status.forward, ...status.backward]) {
      const panel = this.panels.get(title);
      const input = inputs.find((each) => each.panel === title);
      const gradient = inputs.find(({ gradientPanel, name }) =>
        title === gradientPanel || title === `Gradient error of ${name}`
      );
      if (input) this.#changeButtonOf(input, panel.tools).hidden = status.case > 0;
      if (gradient || OUTPUTS.includes(title)) {
        panel.onPick = (index: Index, channelAxis?: number | null) =>
          this.select({ gradient: gradient?.name ?? null, index, channelAxis });
      }
      panel.stale = !input && (!isCurrent || status.stale.includes(title));
      const traced = gradient?.gradientPanel ?? (input ? null : OUTPUTS[0]);
      panel.mark({
        wrong: isCurrent ? status.wrong[title] : undefined,
        selected: trace?.panel === traced ? trace.index : undefined,
        lit: trace?.reads[title],
      });
    }
    setChildren(this.#forward, status.forward.map((title) => this.panels.get(title).root));
    setChildren(this.#backward, status.backward.map((title) => this.panels.get(title).root));
    const most = Math.max(status.forward.length, status.backward.length);
    this.root.style.setProperty("--across", most === 4 || most < 3 ? "2" : "3");
    this.root.dataset.tall = String(most > 3);
    this.#backwardHead.hidden = !status.backward.length;
    this.#device.root.hidden = status.device === null;
    this.#device.show(
      [["cpu", "CPU"], ["cuda", "GPU", "Also shows how far it is from the CPU"]],
      status.device,
    );
    this.#refreshDy(status);
    this.#refreshCases(status);
    this.#change(status.case ? null : this.#changing, isCurrent);
  }

  #refreshCases({ cases, case: drawn }: Status): void {
    this.#casesHead.hidden = cases.length < 2;
    if (cases.length < 2) return;
    const options = cases.map((_, at): [string, string] => [`${at}`, at ? `case ${at}` : "first"]);
    this.#cases.show(options, `${drawn}`);
    [...this.#cases.root.children].forEach((each, at) => {
      (each as HTMLElement).dataset.status = cases[at];
    });
  }

  #refreshDy({ dy, hasGivenDy, dyElement }: Status): void {
    const options: [Dy, string, string][] = [
      ["given", "given", "The dy that the Workbench was given"],
      ["ones", "ones", "The gradient of the output's sum"],
      ["random", "random", "Shows a gradient that mishandles dy"],
      ["element", "one element", "The gradient of the output element that you click"],
    ];
    this.#dy.show(options.slice(hasGivenDy ? 0 : 1), dy);
    setText(this.#dyElement, dyElement ? `of ${formatIndex(dyElement)}` : "");
  }

  #changeButtonOf({ name }: Input, tools: HTMLElement): HTMLElement {
    const old = tools.querySelector<HTMLElement>(".pg-change");
    if (old) return old;
    const result = button("Change", "Set its shape, choose a preset or upload a file", () => {
      this.#change(this.#changing === name ? null : name);
    });
    result.classList.add("pg-link", "pg-change");
    tools.prepend(result);
    return result;
  }

  #change(name: string | null, isCurrent = false): void {
    this.#changing = name;
    this.#form.show(this.state.setup?.inputs.find((each) => each.name === name), isCurrent);
  }
}
