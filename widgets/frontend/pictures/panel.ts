/** One tensor's picture, with its title, colour bar and sliders. */

import { button, element, setChildren, setText, slider } from "../common/dom.ts";
import { clamp, format, formatApart, formatIndex } from "../common/numbers.ts";
import type { Grid } from "./grid.ts";
import { mapSize, paint, paintPixels, ring, type Room, spotlight } from "./painting.ts";
import { followPointer } from "./pointer.ts";
import type { Index, Look } from "./protocol.ts";

/** What a widget points out in a picture. */
export interface Marks {
  selected?: Index;
  wrong?: Index;
  lit?: Index[];
}

const ARROWS: Record<string, [down: number, across: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

export class Panel {
  readonly root: HTMLElement;
  /** Beside the title, for a widget's own controls. */
  readonly tools = element("span", "pg-tools");
  /** Set this to let a click or an arrow key select an element. */
  onPick?: (index: Index) => void;

  readonly #canvas = element("canvas", "pg-picture");
  readonly #layers = element("div", "pg-layers");
  readonly #markLayers = element("div", "pg-layers");
  readonly #frame = element("div", "pg-frame", this.#canvas, this.#layers, this.#markLayers);
  readonly #bar = element("canvas", "pg-bar");
  readonly #ends = [element("span", ""), element("span", "")];
  readonly #readout = element("div", "pg-readout");
  readonly #chips = element("div", "pg-chips");
  readonly #sliders = element("div", "pg-axes");
  readonly #axes = new Map<number, { row: Element; input: HTMLInputElement; value: Element }>();
  readonly #zoomOut = button("Zoom out", "Show all of it", () => this.#look({ window: null }));
  readonly #colours = button("RGB", "Draw the last axis as colours, or channel by channel", () => {
    this.#look({ rgb: this.#grid?.header.kind !== "rgb" });
  });
  #grid?: Grid;
  #room: Room = [Infinity, Infinity];
  #marks: Marks = {};
  #lastFocus?: string;
  #hovered: [number, number] | null = null;
  /** One request is out at a time, so that a dragged slider does not queue up pictures. */
  #asked?: Look;
  #next?: Look;

  constructor(readonly title: string, readonly request: (look: Look) => void) {
    // Where room is short, it is the last word that tells one picture from another.
    const parts = title.split(/(?= \S+$)/).map((part) => element("span", "", part));
    const name = element("span", "pg-title", ...title ? parts : []);
    name.title = title;
    this.#frame.append(element("span", "pg-stale-badge", "stale"));
    this.root = element(
      "figure",
      "pg-panel",
      element("figcaption", "pg-heading", name, this.tools),
      this.#frame,
      element("div", "pg-legend", this.#ends[0], this.#bar, this.#ends[1]),
      this.#readout,
      this.#sliders,
      this.#chips,
    );
    this.root.ariaLabel = title;
    this.root.dataset.blank = "true";
    this.#canvas.role = "img";
    this.#frame.tabIndex = 0;
    new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect)).observe(this.#frame);
    this.#frame.addEventListener("keydown", (event) => this.#step(event));
    followPointer(this.#frame, {
      hover: (point) => {
        this.#hovered = point;
        this.#refreshReadout();
      },
      click: (point) => {
        const grid = this.#grid;
        if (grid?.values.length) this.onPick?.(grid.indexOf(grid.cellAt(...point)));
      },
      drag: (from, to) => {
        const grid = this.#grid;
        if (!grid?.values.length) return;
        this.#look({ window: grid.windowOf(grid.cellAt(...from), grid.cellAt(...to)) });
      },
    });
  }

  get shape(): number[] | undefined {
    return this.#grid?.header.shape;
  }

  /** Dims the picture, as no longer that of the code shown. */
  set stale(isStale: boolean) {
    this.root.dataset.stale = String(isStale);
  }

  draw(grid: Grid): void {
    this.#grid = grid;
    this.#asked = undefined;
    if (this.#next) this.#look(this.#next);
    const { kind, range, role, specials, window: [top, bottom, left, right] } = grid.header;
    this.root.dataset.kind = kind;
    this.root.dataset.blank = String(role === "error" && !range[1] && !specials.length);
    // True to the tensor, short of making the picture a sliver or a tower.
    this.root.style.setProperty(
      "--aspect",
      `${clamp((right - left) / (bottom - top) || 1, 0.8, 4)}`,
    );
    this.#layers.replaceChildren(...paint(this.#canvas, grid, this.#room));
    this.#canvas.ariaLabel = `${this.title}, from ${formatApart(range).join(" to ")}`;
    this.#refreshLegend(grid);
    this.#refreshSliders(grid);
    this.#refreshChips(grid);
    this.#refreshMarks();
  }

  /** Turns to the slice of a mark that is new. */
  mark(marks: Marks): void {
    const isSame = (key: keyof Marks) => marks[key] === this.#marks[key];
    if (isSame("selected") && isSame("wrong") && isSame("lit")) return;
    this.#marks = marks;
    this.#refreshMarks();
    const focus = marks.selected ?? marks.lit?.[0] ?? marks.wrong;
    if (!focus || String(focus) === this.#lastFocus) return;
    this.#lastFocus = String(focus);
    const isInSight = !marks.selected && marks.lit?.some((each) => this.#grid?.cellOf(each));
    if (!isInSight) this.#reveal(focus);
  }

  #resize({ width, height }: DOMRectReadOnly): void {
    if (!width || !height) return;
    const [grid, old] = [this.#grid, this.#room];
    this.#room = [height * devicePixelRatio, width * devicePixelRatio];
    if (grid && String(mapSize(grid, old)) !== String(mapSize(grid, this.#room))) {
      this.#layers.replaceChildren(...paint(this.#canvas, grid, this.#room));
    }
  }

  #reveal(index: Index): void {
    const grid = this.#grid;
    if (!grid || grid.cellOf(index) || index.length !== grid.header.shape.length) return;
    const { axes, window: [top, bottom, left, right] } = grid.header;
    const [row, column] = axes.map((axis) => axis === null ? 0 : index[axis]);
    const isInside = top <= row && row < bottom && left <= column && column < right;
    this.#look(isInside ? { at: index } : { at: index, window: null });
  }

  #look(change: Partial<Look>): void {
    const { at, window, rgb } = this.#next ?? this.#asked ?? this.#grid!.header;
    this.#next = { at, window, rgb, ...change };
    if (this.#asked) return;
    [this.#asked, this.#next] = [this.#next, undefined];
    this.request(this.#asked);
  }

  #step(event: KeyboardEvent): void {
    const [move, header] = [ARROWS[event.key], this.#grid?.header];
    if (!move || !header || !this.onPick || header.kind === "empty") return;
    event.preventDefault();
    const from = this.#marks.selected;
    const index = from?.map((each, axis) =>
      clamp(each + (move[header.axes.indexOf(axis)] ?? 0), 0, header.shape[axis] - 1)
    );
    this.onPick(index ?? this.#grid!.indexOf([0, 0]));
  }

  #refreshLegend({ header: { kind, scale, range }, colours }: Grid): void {
    paintPixels(this.#bar, colours, colours.length);
    const [low, high] = formatApart(scale);
    const ends = kind === "line"
      ? [`min ${low}`, `max ${high}`]
      : [(range[0] < scale[0] ? "≤ " : "") + low, (range[1] > scale[1] ? "≥ " : "") + high];
    this.#ends.forEach((end, at) => setText(end, ends[at]));
  }

  #refreshSliders(grid: Grid): void {
    const rows = grid.furtherAxes.map((axis) => {
      const { row, input, value } = this.#axes.get(axis) ?? this.#addSlider(axis);
      input.max = String(grid.header.shape[axis] - 1);
      if (!this.#asked) input.value = String(grid.header.at[axis]);
      setText(value, String(grid.header.at[axis]));
      return row;
    });
    setChildren(this.#sliders, rows);
  }

  #addSlider(axis: number) {
    const input = slider(`Axis ${axis}`, (position) => {
      this.#look({ at: (this.#next ?? this.#asked ?? this.#grid!.header).at.with(axis, position) });
    });
    const value = element("span", "pg-value");
    const parts = { row: element("div", "pg-axis", `axis ${axis}`, input, value), input, value };
    this.#axes.set(axis, parts);
    return parts;
  }

  #refreshChips(grid: Grid): void {
    const { specials, outliers, scale, channelAxis, kind, role } = grid.header;
    const leadingTo = (index: Index, label: string) =>
      button(label, `Go to ${formatIndex(index)}`, () => {
        if (this.onPick) this.onPick(index);
        else this.mark({ ...this.#marks, selected: index });
        this.#reveal(index);
      });
    const chips = specials.map(({ kind, count, first }) => {
      const chip = leadingTo(first, `${count.toLocaleString("en")} ${kind}`);
      chip.dataset.special = kind;
      return chip;
    });
    for (const [value, index] of kind === "map" ? outliers : []) {
      chips.push(leadingTo(index, `${value > scale[1] ? "max" : "min"} ${format(value, 3)}`));
    }
    this.#colours.ariaPressed = String(kind === "rgb");
    if (channelAxis !== null && role === "values") chips.unshift(this.#colours);
    if (grid.isZoomed) chips.push(this.#zoomOut);
    setChildren(this.#chips, chips);
  }

  #refreshMarks(): void {
    const grid = this.#grid;
    const layers: Element[] = [];
    if (grid && grid.header.kind !== "number" && grid.header.kind !== "empty") {
      const { lit, wrong, selected } = this.#marks;
      if (lit) {
        const cells = lit.map((each) => grid.cellOf(each));
        layers.push(spotlight(grid, cells.filter((cell) => cell !== null)));
      }
      for (const [index, className] of [[wrong, "pg-wrong"], [selected, "pg-selected"]] as const) {
        const cell = index && grid.cellOf(index);
        if (cell) layers.push(ring(grid, cell, className));
      }
    }
    this.#markLayers.replaceChildren(...layers);
    this.#refreshReadout();
  }

  #refreshReadout(): void {
    const grid = this.#grid;
    if (!grid) return;
    const { shape, dtype, kind } = grid.header;
    const { selected } = this.#marks;
    const cell = this.#hovered ? grid.cellAt(...this.#hovered) : selected && grid.cellOf(selected);
    const hasCells = kind !== "number" && kind !== "empty";
    const summary = `${shape.join("×") || "scalar"} · ${dtype}`;
    setText(this.#readout, cell && hasCells ? grid.describe(cell) : summary);
  }
}
