/** Explains one element: says what it read, and steps its variables through the loops. */

import { button, element, setText, slider } from "../common/dom.ts";
import { formatIndex } from "../common/numbers.ts";
import { nextBarrier, type Stop, stopAt } from "./thread_steps.ts";
import { type Notes, notes } from "./trace_notes.ts";
import { isSameTerm, Parts } from "./trace_parts.ts";
import type { Fault, Selection, Trace } from "./trace_protocol.ts";

export type { Notes };

interface Handlers {
  showNotes(notes: Notes): void;
  goTo(editor: string, line?: number): void;
  /** Of a thread. `line` is given when the user has stepped to it. */
  showStop(stop: Stop | null, line?: [editor: string, line: number]): void;
  close(): void;
  select(selection: Selection): void;
}

export class Stepper {
  readonly root: HTMLElement;
  readonly #subject = element("strong", "");
  readonly #story = element("span", "pg-story");
  readonly #count = element("span", "pg-value");
  readonly #slider = slider("Loop step", () => this.#showStep(true));
  readonly #label = element("span", "");
  readonly #barriers = element(
    "span",
    "pg-barriers",
    this.#barrierButton("‹", "Previous barrier", -1),
    "barrier",
    this.#barrierButton("›", "Next barrier", 1),
  );
  readonly #loop = element(
    "div",
    "pg-loop",
    this.#label,
    this.#slider,
    this.#count,
    this.#barriers,
  );
  readonly #toNan = faultButton(() => this.#goToNan());
  readonly #toKernel = faultButton(() => this.#goTo(this.#trace!.inKernel!));
  readonly #faults = element("div", "pg-faults", this.#toNan, this.#toKernel);
  readonly #parts: Parts;
  readonly #close: HTMLButtonElement;
  #trace: Trace | null = null;

  constructor(readonly handlers: Handlers) {
    this.#parts = new Parts(handlers.select);
    this.#close = button("×", "Select nothing", handlers.close);
    this.#close.classList.add("pg-close");
    this.#close.ariaLabel = "Select nothing";
    const text = element("div", "pg-trace-text", this.#subject, this.#story);
    const head = element("div", "pg-trace-head", text, this.#close);
    this.root = element("section", "pg-trace", head, this.#parts.root, this.#faults, this.#loop);
    this.root.ariaLabel = "Trace";
    this.root.hidden = true;
  }

  /** Dims the trace, as no longer that of the code and the element shown. */
  set stale(isStale: boolean) {
    this.root.dataset.stale = String(isStale);
  }

  show(trace: Trace | null): void {
    const before = this.#trace;
    if (trace === before) return;
    const shown = before?.trips[this.#slider.valueAsNumber];
    this.#trace = trace;
    this.root.hidden = !trace;
    if (!trace) {
      this.handlers.showStop(null);
      return this.handlers.showNotes(new Map());
    }

    // Through an edit or an arrow key, the slider stays where the user left it.
    const wasMoved = before?.editor === trace.editor && shown !== before.trips.at(-1) &&
      shown?.[0] !== before.trip;
    const isSameFocus = trace.trip === null ||
      (trace.trip === before?.trip && isSameTerm(trace.term, before.term) &&
        trace.panel === before.panel);
    this.#slider.max = String(Math.max(0, trace.trips.length - 1));
    this.#turnTo(wasMoved && isSameFocus ? shown![0] : trace.trip ?? Infinity);
    this.#loop.hidden = trace.trips.length < 2;
    this.#barriers.hidden = !trace.thread?.barriers.length;
    setText(this.#label, this.#slider.ariaLabel = trace.thread ? "Step" : "Loop step");
    this.#close.hidden = trace.why !== "selected";
    this.#parts.show(trace);
    this.#showFaults(trace);
    const index = (trace.index ?? []).map((each, axis) =>
      axis === trace.channels?.axis ? ":" : each
    );
    setText(this.#subject, `${trace.panel} ${index.length ? formatIndex(index) : ""}`);
    setText(this.#story, [...story(trace), ...trace.remarks].join(" "));
    this.#showStep();
  }

  #showFaults({ nan, inKernel, kind, thread }: Trace): void {
    this.#faults.hidden = !nan && !inKernel;
    this.#toNan.hidden = !nan;
    this.#toKernel.hidden = !inKernel;
    if (nan) {
      const ofKernel = kind === "gradient" && !thread ? " of the kernel" : "";
      const text = nan.editor && !thread ? " of the gradient" : ofKernel;
      setText(this.#toNan, `NaN began at line ${nan.line}${text}`);
    }
    if (inKernel) setText(this.#toKernel, `Line ${inKernel.line} of the kernel: ${inKernel.cause}`);
  }

  #turnTo(trip: number): void {
    this.#slider.value = String(this.#trace!.trips.findLastIndex(([each]) => each <= trip));
  }

  #barrierButton(label: string, hint: string, direction: 1 | -1): HTMLElement {
    const result = button(label, hint, () => {
      this.#turnTo(nextBarrier(this.#trace!.thread!, this.#slider.valueAsNumber, direction));
      this.#showStep(true);
    });
    result.ariaLabel = hint;
    return result;
  }

  #goToNan(): void {
    const nan = this.#trace!.nan!;
    this.#turnTo(nan.trip);
    this.#showStep(true);
    this.#goTo(nan);
  }

  #goTo({ editor, line }: Fault): void {
    this.handlers.goTo(editor, line);
  }

  #showStep(isByHand = false): void {
    const trace = this.#trace!;
    const trip = trace.trips[this.#slider.valueAsNumber] ?? [0, 0, 0];
    const last = trace.trips.at(-1) ?? trip;
    setText(this.#count, `${counted(trip[0] + 1)} of ${counted(last[0] + 1)}`);
    this.handlers.showNotes(notes(trace, trip));
    const [editor, line] = trace.steps[trip[1]] ?? [];
    const stop = trace.thread && stopAt(trace.thread, trip);
    this.handlers.showStop(stop, stop && isByHand ? [editor, line] : undefined);
  }
}

function faultButton(onClick: () => void): HTMLButtonElement {
  const result = button("", "Show that line", onClick);
  result.classList.add("pg-to-nan");
  return result;
}

function story({ why, kind, counts, value, channels, sum, point }: Trace): string[] {
  if (kind === "thread") return [];
  if (point) return [`failed, first at the point ${formatIndex(point)} of its domain.`];
  if (kind === "input") return [`is ${value}.`];
  if (why === "error") return ["is the first that failed."];
  const values = channels?.values.join(", ") ?? value;
  const opening = why === "nan" ? "is the first NaN" : `gives ${values}`;
  const reads = counts?.map(([input, count]) => `${counted(count)} of ${input}`).join(", ");
  const reading = why === "selected" && counts ? `reads ${reads || "nothing"}.` : null;
  if (sum && kind === "output") {
    const points = sum.count === 1 ? "1 point adds" : `${counted(sum.count)} points add`;
    if (!sum.count) return [`${opening}: no point adds to it.`];
    const shown = sum.count > 1 ? "The one shown" : `That is ${sum.terms[0].label}, which`;
    return [`${opening}: ${points} to it.`, ...reading ? [`${shown} ${reading}`] : []];
  }
  if (sum && sum.count > 1) {
    return [
      `${opening}, the sum of ${counted(sum.count)} terms.`,
      ...reading ? [`The run shown ${reading}`] : [],
    ];
  }
  const sentence = reading ? `${opening}, and ${reading}` : `${opening}.`;
  return sum?.count === 0 ? [sentence, "No output element adds to it."] : [sentence];
}

function counted(count: number): string {
  return count.toLocaleString("en");
}
