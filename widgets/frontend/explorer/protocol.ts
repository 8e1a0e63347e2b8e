/** What Python's OpExplorer and its views tell each other. */

import type { Marks } from "../pictures/panel.ts";
import type { Index, PanelRequest, PictureHeader } from "../pictures/protocol.ts";

export interface Menu {
  type: "menu";
  groups: [title: string, ops: string[]][];
}

export interface Field {
  key: string;
  text: string;
  /** Texts worth one click. */
  options: string[];
}

/** What the user has set. */
export interface Form {
  type: "form";
  /** The id of the latest edit in it. */
  edit: string;
  op: string;
  isBuiltIn: boolean;
  summary: string;
  /** The name of the user's own function, if there is one. */
  own: string | null;
  inputs: { name: string; shape: Field; range: Field; isGiven: boolean }[];
  arguments: Field[];
  /** The edited rules. */
  rules: [op: string, text: string][];
}

export interface GraphNode {
  label: string;
  kind: "input" | "constant" | "rule" | "own rule";
  shape: number[];
  /** Positions of earlier nodes. */
  inputs: number[];
  detail: string;
}

export type GroupName = "inputs" | "output" | "gradients" | "jacobians";

/** What was found. Its pictures come before it. */
export interface Scene {
  type: "scene";
  edit: string;
  verdict: "right" | "wrong" | "unchecked" | "none" | "error";
  text: string;
  /** Whether the shapes or the arguments left no output. The text then stands by their fields too. */
  blamesSettings: boolean;
  printed: string;
  /** The key of the field that has the error. */
  field: string | null;
  place: { rule: string; line: number; column: number; message: string } | null;
  graph: { nodes: GraphNode[]; more: number } | null;
  /** The built-in text of each rule that the graph uses. */
  rules: [op: string, text: string][];
  groups: Record<GroupName, { titles: string[]; note: string }>;
  stale: string[];
  marks: [title: string, marks: Marks][];
  /** The inputs that have a Jacobian, and the one whose is shown. */
  jacobians: string[];
  by: string;
  isPicked: boolean;
}

export type Message = Menu | Form | Scene | PictureHeader | { type: "heard"; id: string };

/** A null op is the user's own function. */
export type Edit =
  | { type: "op"; op: string | null }
  | { type: "field"; key: string; text: string }
  | { type: "rule"; op: string; text: string };

export type Request =
  | PanelRequest
  | (Edit & { edit: string })
  | { type: "by"; input: string }
  | { type: "pick"; panel: string; index: Index | null };
