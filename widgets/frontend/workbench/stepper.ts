/** Explains one element: says what it read, and steps its variables through the loops. */

import { button, element, setText, slider } from "../common/dom.ts";
import type { LineNote } from "../common/line_notes.ts";
import { formatIndex } from "../common/numbers.ts";
import type { Selection, Step, Trace } from "./trace_protocol.ts";

const MOST_VARIABLES = 6; // on a line

/** By editor. */
export type Notes = Map<string, LineNote[]>;

interface Handlers {
  showNotes(notes: Notes): void;
  goTo(editor: string, line?: number): void;
  close(): void;
  select?(selection: Selection): void;
}

export class Stepper {
  readonly root: HTMLElement;
  readonly #subject = element("strong", "");
  readonly #story = element("span", "pg-story");
  readonly #count = element("span", "pg-value");
  readonly #slider = slider("Loop step", () => this.#showStep());
  readonly #loop = element("div", "pg-loop", "Loop step", this.#slider, this.#count);
  readonly #toNan: HTMLButtonElement;
  readonly #close: HTMLButtonElement;
  #trace: Trace | null = null;
  #ends: number[] = [];

  constructor(readonly handlers: Handlers) {
    this.#toNan = button("", "Show that line", () => this.#goToNan());
    this.#toNan.classList.add("pg-to-nan");
    this.#close = button("×", "Select nothing", handlers.close);
    this.#close.classList.add("pg-close");
    this.#close.ariaLabel = "Select nothing";
    const head = element(
      "div",
      "pg-trace-head",
      this.#subject,
      this.#story,
      this.#toNan,
      this.#close,
    );
    this.root = element("section", "pg-trace", head, this.#loop);
    this.root.ariaLabel = "Trace";
    this.root.hidden = true;
  }

  show(trace: Trace | null): void {
    const before = this.#trace;
    if (trace === before) return;
    const wasAtEnd = this.#slider.valueAsNumber >= this.#ends.length - 1;
    this.#trace = trace;
    this.root.hidden = !trace;
    if (!trace) return this.handlers.showNotes(new Map());

    this.#ends = tripEnds(trace.steps);
    this.#slider.max = String(this.#ends.length - 1);
    if (trace.nan) this.#turnTo(trace.nan.step);
    else if (wasAtEnd || before?.editor !== trace.editor) this.#turnTo(trace.steps.length - 1);
    this.#loop.hidden = this.#ends.length < 2;
    this.#close.hidden = trace.why !== "selected";
    this.#toNan.hidden = !trace.nan;
    if (trace.nan) {
      const { line, editor } = trace.nan;
      setText(this.#toNan, `NaN began at line ${line}${editor ? " of the gradient" : ""}`);
    }
    setText(this.#subject, `${trace.panel} ${trace.index.length ? formatIndex(trace.index) : ""}`);
    setText(this.#story, story(trace));
    this.#showStep();
  }

  #turnTo(step: number): void {
    this.#slider.value = String(this.#ends.findIndex((end) => end > step));
  }

  #goToNan(): void {
    const { editor, line, step } = this.#trace!.nan!;
    this.#turnTo(step);
    this.#showStep();
    this.handlers.goTo(editor, line);
  }

  #showStep(): void {
    const [trace, trip] = [this.#trace!, this.#slider.valueAsNumber];
    setText(this.#count, `${trip + 1} of ${this.#ends.length}`);
    this.handlers.showNotes(notes(trace, this.#ends[trip - 1] ?? 0, this.#ends[trip]));
  }
}

/** A trip ends before a line sets a variable once more. */
function tripEnds(steps: Step[]): number[] {
  const ends: number[] = [];
  const seen = new Set<string>();
  steps.forEach((step, at) => {
    const place = String(step.slice(0, 3));
    if (seen.has(place)) {
      ends.push(at);
      seen.clear();
    }
    seen.add(place);
  });
  return [...ends, steps.length];
}

/** Each line's latest values, up to the end of a trip. Part-way, those from earlier trips are faint. */
function notes({ steps, nan }: Trace, start: number, end: number): Notes {
  type Line = { editor: string; line: number; values: Map<string, string>; last: number };
  const lines = new Map<string, Line>();
  const nanPlace = nan && nan.step < end ? `${nan.editor} ${nan.line}` : null;
  if (nan && nanPlace) lines.set(nanPlace, { ...nan, values: new Map(), last: end });
  steps.slice(0, end).forEach(([editor, line, variable, value], last) => {
    const values = lines.get(`${editor} ${line}`)?.values ?? new Map<string, string>();
    lines.set(`${editor} ${line}`, { editor, line, values: values.set(variable, value), last });
  });
  const result: Notes = new Map();
  for (const [place, { editor, line, values, last }] of lines) {
    const all = [...values].map(([variable, value]) => `${variable} = ${value}`);
    const shown = all.length > MOST_VARIABLES ? ["…", ...all.slice(-MOST_VARIABLES)] : all;
    const tone = place === nanPlace
      ? "alarm"
      : last < start && end < steps.length
      ? "faint"
      : "plain";
    if (!result.has(editor)) result.set(editor, []);
    result.get(editor)!.push({ line, text: shown.join(", ") || "NaN", tone });
  }
  return result;
}

function story({ why, counts, value, remark }: Trace): string {
  const reads = counts.map(([input, count]) => `${count.toLocaleString("en")} of ${input}`);
  const gives = value === null ? "" : `gives ${value}, and `;
  const read = `${gives}reads ${reads.join(", ") || "nothing"}.`;
  const opening = { selected: read, nan: "is the first NaN.", error: "is the first that failed." };
  return `${opening[why]} ${remark ?? ""}`;
}
