/** What the Workbench's Python and its views tell each other about one element's trace. */

import type { Index, Region } from "../pictures/protocol.ts";

export interface Selection {
  /** The input whose gradient the element is in. Null for the output. */
  gradient: string | null;
  /** Null selects nothing. */
  index: Index | null;
  /** Of a gradient: the output element whose term to step through. */
  term?: Index;
  /** Of an output that is drawn in colour. */
  channelAxis?: number | null;
}

export type Step = [editor: string, line: number, variable: string, value: string];

/** A trip of the innermost loops, from 0, and its steps. A long run leaves some trips out. */
export type Trip = [trip: number, start: number, end: number];

/** A line that gave a NaN or an infinite slope. */
export interface Fault {
  editor: string;
  line: number;
  trip: number;
  cause: string;
}

/** A gradient's element, as what each output element adds to it. */
export interface Sum {
  count: number;
  /** The largest, in order. */
  terms: { index: Index; label: string; value: string }[];
  /** The total of the others. */
  rest: string;
}

export interface Trace {
  /** Why this element: the user's choice, a read out of range, or the first NaN. */
  why: "selected" | "error" | "nan";
  gradient: string | null;
  panel: string;
  index: Index;
  /** As the picture has it. Null if the run failed. */
  value: string | null;
  /** Of a pixel in colour. */
  channels: { axis: number; values: string[] } | null;
  sum: Sum | null;
  /** The term that is stepped through. */
  term: Index | null;
  editor: string;
  steps: Step[];
  trips: Trip[];
  /** The trip to turn to. */
  trip: number | null;
  /** By panel. */
  reads: Record<string, Region[]>;
  /** Null if they are not all known. */
  counts: [input: string, elementsRead: number][] | null;
  /** Where the element's NaN began. */
  nan: Fault | null;
  /** What in the kernel itself makes a derived term NaN or infinite. */
  inKernel: Fault | null;
  remarks: string[];
}
