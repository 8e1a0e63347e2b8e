/** What the Workbench's Python and its views tell each other about one element's trace. */

import type { Index, Region } from "../pictures/protocol.ts";

/** A "thread" is one that an error of CUDA C names, and its index is its place among those. */
export type Kind = "input" | "output" | "gradient" | "thread";

/** An element of an output, or a point of a scatter's domain. */
export interface Term {
  output: string;
  index: Index;
}

export interface Selection {
  kind: Kind;
  /** Of the input or the output. One that the signature does not name is "Result". */
  name: string;
  index: Index;
  /** The one to step through: of a gradient an output's element, and of a scatter a point. */
  term?: Term;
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

/** What each output element adds to a gradient's, or each point to a scatter's; or an input's slopes. */
export interface Sum {
  count: number;
  /** The largest, in order. */
  terms: (Term & { label: string; value: string })[];
  /** The total of the others. */
  rest: string;
}

/** Of CUDA C. A trip is then one line's run, or a barrier, whose step has no variable. */
export interface Thread {
  /** The trips that are barriers. */
  barriers: number[];
  /** The panels of the block's shared memory. Python draws them at the barrier that is asked for. */
  shared: string[];
  touches: [step: number, panel: string, index: Index][];
  /** The threads that an error names, and which of them this is. */
  parties: { name: string; editor: string; line: number }[];
  chosen: number;
}

export interface Trace {
  /** Why this element: the user's choice, a read out of range, or the first NaN. */
  why: "selected" | "error" | "nan";
  kind: Kind;
  name: string;
  panel: string;
  /** Null where it is a point of a scatter that failed. */
  index: Index | null;
  point: Index | null;
  /** As the picture has it. Null if the run failed. */
  value: string | null;
  /** Of a pixel in colour. */
  channels: { axis: number; values: string[] } | null;
  sum: Sum | null;
  /** The term that is stepped through. */
  term: Term | null;
  editor: string;
  steps: Step[];
  trips: Trip[];
  /** The trip to turn to. */
  trip: number | null;
  /** By panel. */
  reads: Record<string, Region[]>;
  /** By panel: where a hand-written gradient is farthest from an input's slopes. */
  disputed: Record<string, Index>;
  /** Null if they are not all known. */
  counts: [input: string, elementsRead: number][] | null;
  /** Where the element's NaN began. */
  nan: Fault | null;
  /** What in the kernel itself makes a derived term NaN or infinite. */
  inKernel: Fault | null;
  thread: Thread | null;
  remarks: string[];
}
