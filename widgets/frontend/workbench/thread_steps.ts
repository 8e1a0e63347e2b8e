/** What a CUDA thread's stop on the slider means for the pictures. */

import type { Index } from "../pictures/protocol.ts";
import type { Thread, Trip } from "./trace_protocol.ts";

export interface Stop {
  /** How many barriers lie at or before it, and how many there are. */
  passed: number;
  barriers: number;
  /** By panel. */
  touched: Map<string, Index[]>;
}

export function stopAt({ barriers, touches }: Thread, [trip, start, end]: Trip): Stop {
  const touched = new Map<string, Index[]>();
  for (const [step, panel, index] of touches) {
    if (start <= step && step < end) touched.set(panel, [...touched.get(panel) ?? [], index]);
  }
  const passed = barriers.findLastIndex((each) => each <= trip) + 1;
  return { passed, barriers: barriers.length, touched };
}

/** The trip of the next barrier in that direction, or else the run's end. */
export function nextBarrier({ barriers }: Thread, trip: number, direction: 1 | -1): number {
  return direction > 0
    ? barriers.find((each) => each > trip) ?? Infinity
    : barriers.findLast((each) => each < trip) ?? 0;
}
