/** What the pointer does on a picture: hovers, clicks, or drags out a part to zoom to. */

import { element } from "../common/dom.ts";
import { clamp } from "../common/numbers.ts";

/** As fractions of the picture. */
export type Point = [x: number, y: number];

const SHORTEST_DRAG = 6; // pixels

interface Handlers {
  hover(point: Point | null): void;
  click(point: Point): void;
  drag(from: Point, to: Point): void;
}

export function followPointer(frame: HTMLElement, handlers: Handlers): void {
  const box = element("div", "pg-drag");
  let start: PointerEvent | undefined;

  const point = ({ clientX, clientY }: PointerEvent): Point => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  };
  const isFar = (from: PointerEvent, to: PointerEvent) =>
    Math.hypot(to.clientX - from.clientX, to.clientY - from.clientY) >= SHORTEST_DRAG;

  frame.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    start = event;
    frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => {
    handlers.hover(point(event));
    if (!start || !isFar(start, event)) return;
    const [[x0, y0], [x1, y1]] = [point(start), point(event)];
    const sides = [Math.min(y0, y1), 1 - Math.max(x0, x1), 1 - Math.max(y0, y1), Math.min(x0, x1)];
    box.style.inset = sides.map((side) => `${100 * side}%`).join(" ");
    frame.append(box);
  });
  frame.addEventListener("pointerup", (event) => {
    if (start && isFar(start, event)) handlers.drag(point(start), point(event));
    else if (start) handlers.click(point(event));
  });
  frame.addEventListener("lostpointercapture", () => {
    start = undefined;
    box.remove();
  });
  frame.addEventListener("pointerleave", () => handlers.hover(null));
}
