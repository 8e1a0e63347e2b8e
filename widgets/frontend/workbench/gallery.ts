/** The pictures, in groups: the forward pass, the gradients, and a traced block's shared memory. */

import { Choice } from "../common/choice.ts";
import { button, element, setChildren, setText } from "../common/dom.ts";
import { Panels } from "../pictures/panels.ts";
import { InputForm } from "./input_form.ts";
import type { Device, Input, Send, State, Status, Trace } from "./protocol.ts";
import type { Stop } from "./thread_steps.ts";
import type { Kind, Selection } from "./trace_protocol.ts";
import { UpstreamView } from "./upstream.ts";

export class Gallery {
  readonly root: HTMLElement;
  readonly panels: Panels;
  /** Under the form, so that one which goes does not move a button from under the pointer. */
  readonly notices = element("div", "pg-notices");
  readonly #forward = element("div", "pg-pictures");
  readonly #backward = element("div", "pg-pictures");
  readonly #shared = element("div", "pg-pictures");
  readonly #moment = element("span", "pg-note");
  readonly #sharedGroup: HTMLElement;
  readonly #hint = element("span", "pg-note", "Click to trace, drag to zoom");
  readonly #backwardHead: HTMLElement;
  readonly #casesHead: HTMLElement;
  readonly #cases: Choice<string>;
  readonly #dys: UpstreamView;
  readonly #device: Choice<Device>;
  readonly #form: InputForm;
  #changing: string | null = null;
  #stop: Stop | null = null;
  /** What the shared memory was last asked for. */
  #asked?: [trace: Trace, passed: number];

  constructor(
    readonly state: State,
    readonly send: Send,
    readonly select: (selection: Selection) => void,
  ) {
    this.panels = new Panels(send);
    this.#dys = new UpstreamView(send);
    this.#device = new Choice("Device", (device) => send({ type: "device", device }));
    this.#form = new InputForm(send, () => this.#change(null));
    const head = (title: string, ...rest: (Node | string)[]) =>
      element("div", "pg-group-head", element("span", "pg-group-title", title), ...rest);
    this.#cases = new Choice("Case", (at) => send({ type: "case", case: Number(at) }));
    this.#casesHead = head("Inputs", this.#cases.root);
    this.#backwardHead = head("Backward", this.#dys.root);
    this.#sharedGroup = element(
      "div",
      "pg-shared",
      head("Shared memory", this.#moment),
      this.#shared,
    );
    this.#sharedGroup.hidden = true;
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
      const subject = this.#subjectOf(title);
      if (input) this.#changeButtonOf(input, panel.tools).hidden = status.case > 0;
      panel.onPick = subject &&
        ((index, channelAxis) =>
          this.select({ kind: subject.kind, name: subject.name, index, channelAxis }));
      panel.stale = !input && (!isCurrent || status.stale.includes(title));
      panel.mark({
        wrong: isCurrent ? trace?.disputed[title] ?? status.wrong[title] : undefined,
        selected: trace && trace.panel === subject?.panel ? trace.index ?? undefined : undefined,
        lit: trace?.reads[title],
        touched: this.#stop?.touched.get(title),
      });
    }
    this.#refreshShared(trace);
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
    this.#dys.show(status);
    this.#refreshCases(status);
    this.#change(status.case ? null : this.#changing, isCurrent);
  }

  /** It shows at the next `refresh`. */
  set stop(stop: Stop | null) {
    this.#stop = stop;
  }

  #refreshShared(trace: Trace | null): void {
    const [titles, stop] = [trace?.thread?.shared ?? [], this.#stop];
    setChildren(this.#shared, titles.map((title) => this.panels.get(title).root));
    this.#sharedGroup.hidden = !titles.length;
    if (!trace || !stop || !titles.length) return;
    // Under the picture that was clicked, which must not move from under the pointer.
    const above = trace.kind === "gradient" ? this.#backward : this.#forward;
    if (above.nextElementSibling !== this.#sharedGroup) above.after(this.#sharedGroup);
    const { passed, barriers, touched } = stop;
    setText(this.#moment, passed ? `at barrier ${passed} of ${barriers}` : "as the block starts");
    for (const title of titles) this.panels.get(title).mark({ touched: touched.get(title) });
    if (this.#asked?.[0] === trace && this.#asked[1] === passed) return;
    this.#asked = [trace, passed];
    this.send({ type: "barrier", passed });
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

  /** The tensor that a click on a picture selects in, and that tensor's own picture. */
  #subjectOf(title: string): { kind: Kind; name: string; panel: string } | undefined {
    const { inputs = [], outputs = [] } = this.state.setup ?? {};
    for (const { name, panel, gradientPanel } of inputs) {
      if (title === panel) return { kind: "input", name, panel };
      if (gradientPanel && [gradientPanel, `Gradient error of ${name}`].includes(title)) {
        return { kind: "gradient", name, panel: gradientPanel };
      }
    }
    const output = outputs.find(({ panel, errorPanel }) => [panel, errorPanel].includes(title));
    return output && { kind: "output", name: output.name, panel: output.panel };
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
