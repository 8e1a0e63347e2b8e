/** The parts of a traced element to choose from: its terms, points, slopes, channels or threads. */

import { button, element, setChildren, setText } from "../common/dom.ts";
import type { Selection, Term, Thread, Trace } from "./trace_protocol.ts";

const CHANNELS = "RGBA";
const SUMS = { gradient: "Terms", output: "Points", input: "Slopes", thread: "" };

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
    const { sum, panel, index, kind, thread } = trace;
    this.#parts = sum ? terms(trace) : thread ? parties(thread) : channels(trace);
    this.root.hidden = this.#parts.length < 2;
    this.root.ariaLabel = sum ? SUMS[kind] : thread ? "Threads" : "Channels";
    const buttons = this.#parts.map(({ label, value, hint, isChosen }, at) => {
      const own = this.#buttons[at] ??= this.#button(at);
      setText(own.children[0], label);
      setText(own.children[1], value);
      own.title = hint;
      own.ariaPressed = String(isChosen);
      return own;
    });
    const others = sum ? sum.count - sum.terms.length : 0;
    const total = kind === "input" ? "" : `, which add ${sum?.rest}`;
    setText(this.#rest, `and ${others.toLocaleString("en")} more${total}`);
    setChildren(this.root, others ? [...buttons, this.#rest] : buttons);
    if (this.#subject !== (this.#subject = `${panel} ${index}`)) this.root.scrollTop = 0;
  }

  #button(at: number): HTMLButtonElement {
    const result = button("", "", () => this.select(this.#parts[at].selection));
    result.append(element("span", "pg-part-label"), " ", element("span", ""));
    return result;
  }
}

export function isSameTerm(one: Term | null, other: Term | null): boolean {
  return one?.output === other?.output && String(one?.index) === String(other?.index);
}

/** A slope leads on to the trace of its output's element. */
function terms({ sum, term, kind, name, index }: Trace): Part[] {
  return sum!.terms.map(({ label, value, ...own }) => ({
    label,
    value,
    hint: {
      gradient: `Step through the term of Output ${label}`,
      output: `Step through the point ${label}`,
      input: `Trace Output ${label}`,
      thread: "",
    }[kind],
    isChosen: isSameTerm(own, term),
    selection: kind === "input"
      ? { kind: "output", name: own.output, index: own.index }
      : { kind, name, index: index!, term: own },
  }));
}

function parties({ parties, chosen }: Thread): Part[] {
  return parties.map(({ name, line }, at) => ({
    label: `Line ${line}`,
    value: name,
    hint: `Step through ${name}`,
    isChosen: at === chosen,
    selection: { kind: "thread", name: "", index: [at] },
  }));
}

function channels({ channels, name, index }: Trace): Part[] {
  return channels?.values.map((value, at) => ({
    label: CHANNELS[at],
    value,
    hint: `Step through channel ${at}`,
    isChosen: index![channels.axis] === at,
    selection: {
      kind: "output",
      name,
      index: index!.with(channels.axis, at),
      channelAxis: channels.axis,
    },
  })) ?? [];
}
