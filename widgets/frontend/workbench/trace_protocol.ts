/** What the Workbench's Python and its views tell each other about one element's trace. */

import type { Index } from "../pictures/protocol.ts";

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

export interface Trace {
  /** Why this element: the user's choice, a read out of range, or the first NaN. */
  why: "selected" | "error" | "nan";
  panel: string;
  index: Index;
  editor: string;
  steps: Step[];
  /** By panel. */
  reads: Record<string, Index[]>;
  counts: [input: string, elementsRead: number][];
  /** Where the element's NaN began. */
  nan: { editor: string; line: number; step: number } | null;
  /** Null if the run ended early. */
  value: string | null;
  remark: string | null;
}
