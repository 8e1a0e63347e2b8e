/** What a trace writes at the ends of the editors' lines. */

import type { LineNote } from "../common/line_notes.ts";
import type { Trace, Trip } from "./trace_protocol.ts";

const MOST_VARIABLES = 6; // on a line

/** By editor. */
export type Notes = Map<string, LineNote[]>;

interface Line {
  editor: string;
  line: number;
  values: Map<string, string>;
  /** Its latest step. */
  last: number;
  cause?: string;
}

/** Each line's latest values, up to the end of a trip. Part-way, those from earlier trips are faint. */
export function notes(
  { steps, trips, nan, inKernel, thread }: Trace,
  [trip, start, end]: Trip,
): Notes {
  const lines = new Map<string, Line>();
  const lineAt = (editor: string, line: number) => {
    const key = `${editor} ${line}`;
    if (!lines.has(key)) lines.set(key, { editor, line, values: new Map(), last: 0 });
    return lines.get(key)!;
  };
  // A thread's line shows only its latest run, as each run reads other elements.
  const fresh = new Set(thread ? trips.map(([, first]) => first) : []);
  steps.slice(0, end).forEach(([editor, line, variable, value], at) => {
    const own = lineAt(editor, line);
    if (fresh.has(at)) own.values.clear();
    own.values.set(variable, value);
    own.last = at;
  });
  // In another trip, the same line may be healthy.
  for (const fault of [nan?.trip === trip ? nan : null, inKernel]) {
    if (fault) lineAt(fault.editor, fault.line).cause = fault.cause;
  }
  const parties = thread?.parties ?? [];
  for (const { editor, line, name } of parties) {
    const own = lineAt(editor, line);
    if (line !== parties[thread!.chosen].line) own.values.clear(); // they are not that thread's
    own.cause = own.cause ? `${own.cause} and ${name}` : name;
  }

  const result: Notes = new Map();
  for (const { editor, line, values, last, cause } of lines.values()) {
    const all = [...values].map(([variable, value]) => variable ? `${variable} = ${value}` : value);
    const shown = all.length > MOST_VARIABLES ? ["…", ...all.slice(-MOST_VARIABLES)] : all;
    const text = [shown.join(", "), cause].filter(Boolean).join(": ");
    const tone = cause ? "alarm" : last < start && end < steps.length ? "faint" : "plain";
    if (!result.has(editor)) result.set(editor, []);
    result.get(editor)!.push({ line, text, tone });
  }
  return result;
}
