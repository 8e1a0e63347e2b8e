/** What the Workbench's Python and its views tell each other. */

import type { Place } from "../common/editor.ts";
import type { Index, PanelRequest, PictureHeader, SlopesMessage } from "../pictures/protocol.ts";
import type { Selection, Trace } from "./trace_protocol.ts";

export type { Trace };

/** An editor goes by the name of the input whose gradient it holds, but for this one. */
export const KERNEL_EDITOR = "";

export type Pairs = [name: string, text: string][];

/** The editors' texts: the only trait. Every edit gets a new id, which its results carry. */
export interface Draft {
  id: string;
  /** Of the draft that Python keeps it in: OP-CELL-ID. Typing does not change it. */
  name: string;
  by: "typing" | "code" | "keeper";
  source: string;
  /** The gradients that the user has taken over. */
  gradients: Pairs;
  /** Those put aside, the oldest first. An input may have several. */
  shelved: Pairs;
}

export type Traits = { _draft: Draft };

export type Dy = "given" | "zeros" | "ones" | "random" | "element";

export type Device = "cpu" | "cuda";

export type Verdict = "working" | "right" | "wrong" | "unchecked" | "error";

/** What a message answers: the texts in the editors, and all that has been set. */
export interface Answer {
  draft: string;
  revision: number;
}

export interface Upstream {
  output: string;
  dy: Dy;
  /** Where it is 1, if only there. */
  element: Index | null;
}

export interface Status extends Answer {
  verdict: Verdict;
  text: string;
  /** The verdict on each case. The first is the Workbench's own inputs. */
  cases: Verdict[];
  /** The case that is drawn, and the one that `text` is about if that is another. */
  case: number;
  faultyCase: number | null;
  isPinned: boolean;
  place: Place & { editor: string } | null;
  /** Of a hazard, where its second thread is. */
  otherPlaces: (Place & { editor: string })[];
  /** The stopGradient that the verdict has a caveat for. */
  caveat: Place & { editor: string } | null;
  times: [stage: string, milliseconds: number][];
  /** The panels' titles. The stale ones are from an earlier edit. */
  forward: string[];
  backward: string[];
  stale: string[];
  /** The worst element, by panel. */
  wrong: Record<string, Index>;
  gradients: [input: string, status: "right" | "wrong" | "unjudged"][];
  /** Null if there is no GPU to choose. */
  device: Device | null;
  /** For each float output. */
  dys: Upstream[];
  hasGivenDy: boolean;
  /** The Kernel's arguments that override pragmas. */
  overrides: string;
}

export interface Input {
  name: string;
  panel: string;
  /** Null unless it holds floats, and so does an output. */
  gradientPanel: string | null;
  /** The editor that holds its gradient, unless that is derived. */
  writtenIn: string | null;
  shape: number[];
  source: string;
  /** Whether it is the given tensor, but in another shape. */
  isResampled: boolean;
  sources: string[];
}

export interface Output {
  name: string;
  panel: string;
  errorPanel: string;
}

/** One component of a uniform, or a size. */
export interface Knob {
  key: string;
  label: string;
  kind: "float" | "int" | "uint" | "bool";
  value: number;
  low: number;
  high: number;
}

/** Names to complete, each with its parameters. */
export interface Words {
  anywhere: Pairs;
  inGradients: Pairs;
  /** What a gradient can read beside the inputs. */
  readable: string[];
}

/** The name that a %%kernel cell defines. */
export interface Binding {
  name: string;
  holds: "cell" | "edits" | "nothing" | "other";
  /** Whether it is the op in the editors. */
  isCurrent: boolean;
}

export interface Offer {
  name: string;
  saved: string;
  line: string;
  /** Nothing is lost without it, so it is shown only on request. */
  isQuiet: boolean;
}

export interface Keeping {
  draft: string;
  /** The op as a notebook cell. */
  cell: string;
  binding: Binding | null;
  file: string | null;
  /** Whether the editors hold just what the file, or else the cell, does. */
  isSaved: boolean;
  /** What has happened to the file from outside. */
  conflict: "changed" | "deleted" | null;
  trouble: string | null;
  /** The ids of the edits that Python has taken over from the browser. */
  rescued: string[];
  offers: Offer[];
}

export interface Timing {
  what: string;
  seconds: number;
  pinnedSeconds: number;
  /** This version's time over the pinned one's. */
  ratio: number;
  /** Of the same ratio in each pair of runs. */
  quartiles: [number, number];
  repeats: number;
}

/** How the op in the editors compares with the pinned version. */
export interface Pinned extends Answer {
  distances: { title: string; text: string; agrees: boolean }[];
  times: Timing[];
  note: string;
  isDone: boolean;
}

export interface LineShare {
  editor: string;
  line: number;
  /** From 0 to 1. */
  share: number;
  /** The whole, in words. */
  of: string;
}

/** One kind of count, for each line that has any. */
export interface Column {
  label: string;
  hint: string;
  total: string;
  /** `share` is of the largest. */
  cells: { line: number; text: string; share: number; isHigh: boolean }[];
}

/** What a GPU's warps would do on each line of CUDA C. */
export interface Counts {
  columns: Column[];
  /** All of a line's counts, in words. */
  details: [line: number, text: string][];
  note: string;
}

/** It comes after the pictures, and only for code that compiles. */
export interface Costs extends Answer {
  lines: LineShare[];
  counts: Counts | null;
  warnings: { editor: string; line: number; text: string }[];
  /** Whether the shares are those of stages. */
  isSplit: boolean;
  /** Whether the shares are those of a large run, as this one is too small to be split. */
  isAsIfLarge: boolean;
}

/** A view keeps the latest message of each of these types. */
export interface State {
  status?: Status;
  setup?: { inputs: Input[]; outputs: Output[]; knobs: Knob[]; isCuda: boolean };
  words?: Words;
  pinned?: Pinned;
  costs?: Costs;
  /** What the kernel's printf gave in the run that is drawn. */
  printed?: { text: string; isCut: boolean };
  /** `derived` is null while the kernel cannot be read. For CUDA C, one text serves all inputs. */
  texts?: Answer & { derived: Pairs | null; code: [what: string, text: string] | null };
  tracing?: Answer & { trace: Trace | null };
  keeping?: Keeping;
}

export type Message =
  | PictureHeader
  | SlopesMessage
  | { type: "several"; parts: [message: Message, buffers: number][] }
  | { type: "notice"; text: string; isError: boolean }
  | { type: "heard"; id: string; revision: number }
  | { type: keyof State };

export type Request =
  | PanelRequest
  | { type: "turn"; key: string; value: number }
  | { type: "dy"; output: string; dy: Dy }
  | { type: "device"; device: Device }
  | { type: "case"; case: number }
  | { type: "pin"; action: "pin" | "unpin" | "revert" }
  | { type: "bind" | "ping" }
  | { type: "barrier"; passed: number }
  | { type: "code"; code: string | null }
  | ({ type: "select" } & (Selection | { index: null }))
  | { type: "input"; input: string; source: string; shape: string | null }
  | { type: "upload"; input: string; file: string; size: number; offset: number }
  | { type: "keep"; action: "restore" | "discard"; name: string }
  | { type: "keep"; action: "reload" | "overwrite" }
  | { type: "keep"; action: "rescue"; draft: Draft };

export type Send = (request: Request, buffers?: ArrayBuffer[]) => void;
