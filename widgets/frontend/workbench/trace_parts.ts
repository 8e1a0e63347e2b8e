/** The parts of a traced element, one of which is stepped through: its terms, or its channels. */

import { button, element, setChildren, setText } from "../common/dom.ts";
import type { Selection, Trace } from "./trace_protocol.ts";

const CHANNELS = "RGBA";

interface Part {
  label: string;
  value: string;
  hint: string;
  isChosen: boolean;
  selection: Selection;
}

export class Parts {
  readonly root = element("div", "pg-parts");
  readonly #rest = element("span", "pg-rest");
  /** Kept from one trace to the next, so that the one which was pressed keeps the focus. */
  readonly #buttons: HTMLButtonElement[] = [];
  #parts: Part[] = [];
  #subject = "";

  constructor(readonly select: (selection: Selection) => void) {
    this.root.role = "group";
  }

  show(trace: Trace): void {
    const { sum, panel, index } = trace;
    this.#parts = sum ? terms(trace) : channels(trace);
    this.root.hidden = this.#parts.length < 2;
    this.root.ariaLabel = sum ? "Terms" : "Channels";
    const buttons = this.#parts.map(({ label, value, hint, isChosen }, at) => {
      const own = this.#buttons[at] ??= this.#button(at);
      setText(own.children[0], label);
      setText(own.children[1], value);
      own.title = hint;
      own.ariaPressed = String(isChosen);
      return own;
    });
    const others = sum ? sum.count - sum.terms.length : 0;
    if (sum) setText(this.#rest, `and ${others.toLocaleString("en")} more, which add ${sum.rest}`);
    setChildren(this.root, others ? [...buttons, this.#rest] : buttons);
    if (this.#subject !== (this.#subject = `${panel} ${index}`)) this.root.scrollTop = 0;
  }

  #button(at: number): HTMLButtonElement {
    const result = button("", "", () => this.select(this.#parts[at].selection));
    result.append(element("span", "pg-part-label"), " ", element("span", ""));
    return result;
  }
}

function terms({ sum, term, gradient, index }: Trace): Part[] {
  return sum!.terms.map((each) => ({
    label: each.label,
    value: each.value,
    hint: `Step through the term of Output ${each.label}`,
    isChosen: String(each.index) === String(term),
    selection: { gradient, index, term: each.index },
  }));
}

function channels({ channels, index }: Trace): Part[] {
  return channels?.values.map((value, at) => ({
    label: CHANNELS[at],
    value,
    hint: `Step through channel ${at}`,
    isChosen: index[channels.axis] === at,
    selection: { gradient: null, index: index.with(channels.axis, at), channelAxis: channels.axis },
  })) ?? [];
}
