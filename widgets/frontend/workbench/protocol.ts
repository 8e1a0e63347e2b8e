/** What the Workbench's Python and its views tell each other. */

import type { Place } from "../common/editor.ts";
import type { Index, PanelRequest, PictureHeader } from "../pictures/protocol.ts";
import type { Selection, Trace } from "./trace_protocol.ts";

export type { Trace };

/** An editor goes by the name of the input whose gradient it holds, but for this one. */
export const KERNEL_EDITOR = "";

type Pairs = [name: string, text: string][];

/** The editors' texts: the only trait. Every edit gets a new id, which its results carry. */
export interface Draft {
  id: string;
  by: "typing" | "code" | "keeper";
  source: string;
  /** The gradients that the user has taken over. */
  gradients: Pairs;
  /** Those put aside for the derived one. */
  shelved: Pairs;
}

export type Traits = { _draft: Draft };

export type Dy = "given" | "ones" | "random" | "element";

export type Device = "cpu" | "cuda";

export interface Status {
  draft: string;
  verdict: "working" | "right" | "wrong" | "unchecked" | "error";
  text: string;
  place: Place & { editor: string } | null;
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
  dy: Dy;
  hasGivenDy: boolean;
  dyElement: Index | null;
  /** The Kernel's arguments that override pragmas. */
  overrides: string;
}

export interface Input {
  name: string;
  panel: string;
  /** Null if it holds no floats. */
  gradientPanel: string | null;
  /** The editor that holds its gradient, unless that is derived. */
  writtenIn: string | null;
  shape: number[];
  source: string;
  sources: string[];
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
}

export interface Keeping {
  draft: string;
  /** The same for every Workbench that began from this op. */
  origin: string;
  /** The op as a notebook cell. */
  cell: string;
  file: string | null;
  /** Whether the editors hold just what the file, or else the cell, does. */
  isSaved: boolean;
  conflict: boolean;
  trouble: string | null;
  offers: { name: string; saved: string; line: string }[];
}

/** A view keeps the latest message of each of these types. */
export interface State {
  status?: Status;
  setup?: { inputs: Input[]; knobs: Knob[] };
  words?: Words;
  texts?: { draft: string; derived: Pairs; code: [what: string, text: string] | null };
  tracing?: { draft: string; trace: Trace | null };
  keeping?: Keeping;
}

export type Message =
  | PictureHeader
  | { type: "several"; parts: [message: Message, buffers: number][] }
  | { type: "notice"; text: string; isError: boolean }
  | { type: keyof State };

export type Request =
  | PanelRequest
  | { type: "turn"; key: string; value: number }
  | { type: "dy"; dy: Dy }
  | { type: "device"; device: Device }
  | { type: "code"; code: string | null }
  | ({ type: "select" } & Selection)
  | { type: "input"; input: string; source: string; shape: string | null }
  | { type: "upload"; input: string; file: string; size: number; offset: number }
  | { type: "keep"; action: "restore" | "discard"; name: string }
  | { type: "keep"; action: "reload" | "overwrite" }
  | { type: "keep"; action: "rescue"; draft: Draft };

export type Send = (request: Request, buffers?: ArrayBuffer[]) => void;
