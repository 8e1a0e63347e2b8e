/** What Python and the views tell each other. */

/** The editors' texts. Every edit gets a new id, which its results carry. */
export interface Draft {
  id: string;
  source: string;
  gradients: [input: string, text: string][];
}

export type Traits = { _draft: Draft; _overrides: string };

/** Line and column are from 1. Column and length count code points, as Python does. */
export interface Place {
  gradient: string | null;
  line: number;
  column: number;
  length: number;
  message: string;
}

export interface Status {
  type: "status";
  draft: string;
  verdict: "working" | "right" | "wrong" | "unchecked" | "error";
  text: string;
  place: Place | null;
  mark: { panel: string; index: number[] } | null;
  panels: string[];
  stale: string[];
  differentiable: string[];
}
