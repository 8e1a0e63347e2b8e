/** One tensor's picture, with its title, colour bar and sliders. */

import { button, element, setChildren, setText } from "../common/dom.ts";
import { clamp, formatApart, formatIndex } from "../common/numbers.ts";
import { Cursor } from "./cursor.ts";
import { Enlarging } from "./enlarging.ts";
import type { Grid, Lone } from "./grid.ts";
import type { Overlay } from "./overlay.ts";
import { paint, ring, spotlight } from "./painting.ts";
import { canvasSize, paintPixels, type Size } from "./pixels.ts";
import { followPointer, type Point } from "./pointer.ts";
import type { Index, Look, Region } from "./protocol.ts";
import { AxisSliders } from "./sliders.ts";

/** What a widget points out in a picture. */
export interface Marks {
  selected?: Index;
  wrong?: Index;
  /** What a thread reads or writes at the step that is shown. */
  touched?: Index[];
  /** All else is veiled, so an empty list veils the whole picture. */
  lit?: Region[];
}

const MARK_RADIUS = 6; // pixels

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
  /** Set this to let a click or an arrow key select an element. An image names its channels' axis. */
  onPick?: (index: Index, channelAxis: number | null) => void;

  readonly #canvas = element("canvas", "pg-picture");
  readonly #layers = element("div", "pg-layers");
  readonly #slopes = element("div", "pg-layers pg-slopes");
  readonly #veil = element("div", "pg-layers");
  readonly #rings = element("div", "pg-layers");
  readonly #frame = element(
    "div",
    "pg-frame",
    this.#canvas,
    this.#layers,
    this.#veil,
    this.#slopes,
    this.#rings,
  );
  readonly #list = element("div", "pg-list");
  readonly #bar = element("canvas", "pg-bar");
  readonly #ends = [element("span", ""), element("span", "")];
  readonly #readout = element("div", "pg-readout");
  readonly #chips = element("div", "pg-chips");
  readonly #sliders = new AxisSliders((axis, position) => {
    this.#look({ at: this.#latestLook.at.with(axis, position) });
  });
  readonly #zoomOut = button("Zoom out", "Show all of it", () => this.#look({ window: null }));
  readonly #colours = button("RGB", "Draw the last axis as colours, or channel by channel", () => {
    this.#look({ rgb: this.#grid?.header.kind !== "rgb" });
  });
  readonly #enlarging: Enlarging;
  readonly #cursor = new Cursor();
  #grid?: Grid;
  #overlay: Overlay | null = null;
  #isStale = false;
  #room: Size = [Infinity, Infinity];
  #marks: Marks = {};
  #lastFocus?: string;
  #hovered: Point | null = null;
  /** One request is out at a time, so that a dragged slider does not queue up pictures. */
  #asked?: Look;
  #next?: Look;

  constructor(readonly title: string, readonly request: (look: Look) => void) {
    // Where room is short, it is the last word that tells one picture from another.
    const parts = title.split(/(?= \S+$)/).map((part) => element("span", "", part));
    const name = element("span", "pg-title", ...title ? parts : []);
    name.title = title;
    this.#frame.append(element("span", "pg-stale-badge", "stale"));
    const sheet = element("div", "pg-sheet");
    this.#enlarging = new Enlarging(sheet);
    sheet.append(
      element("div", "pg-heading", name, this.tools, this.#enlarging.button),
      element("div", "pg-stage", this.#frame),
      this.#list,
      element("div", "pg-legend", this.#ends[0], this.#bar, this.#ends[1]),
      this.#readout,
      this.#sliders.root,
      this.#chips,
    );
    this.root = element("figure", "pg-panel", sheet);
    this.root.ariaLabel = title;
    this.root.dataset.blank = "true";
    this.#canvas.role = "img";
    this.#frame.tabIndex = 0;
    new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect)).observe(this.#frame);
    this.#frame.addEventListener("keydown", (event) => this.#step(event));
    this.#frame.addEventListener("blur", () => {
      this.#cursor.forgetPicks();
      this.#refreshRings();
    });
    followPointer(this.#frame, {
      hover: (point) => {
        this.#hovered = point;
        this.#refreshReadout();
      },
      click: (point) => {
        if (this.#grid?.values.length) this.#pick(this.#elementAt(this.#grid, point));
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
    this.#isStale = isStale;
    this.#refreshStale();
  }

  draw(grid: Grid): void {
    if (String(this.shape) !== String(grid.header.shape)) this.#cursor.forgetPicks();
    this.#grid = grid;
    this.#asked = undefined;
    if (this.#next) this.#look(this.#next);
    this.#refreshStale();
    const { kind, range, role, specials, numbers } = grid.header;
    this.root.dataset.kind = kind;
    this.root.dataset.blank = String(role === "error" && !range[1] && !specials.length);
    // A table of numbers or a line may take any shape.
    this.root.dataset.stretches = String(kind !== "rgb" && (kind !== "map" || numbers.length > 0));
    this.root.style.setProperty("--aspect", `${grid.aspect}`);
    this.#layers.replaceChildren(...paint(this.#canvas, grid, this.#room));
    this.#canvas.ariaLabel = `${this.title}, from ${grid.formatEnds(range).join(" to ")}`;
    this.#refreshOverlay(grid);
    this.#sliders.show(grid, this.#asked !== undefined);
    this.#refreshChips(grid);
    this.#refreshMarks();
  }

  /** While there are slopes, the colour bar and the numbers are theirs. */
  overlay(slopes: Overlay | null): void {
    this.#overlay = slopes;
    if (this.#grid) this.#refreshOverlay(this.#grid);
    this.#refreshReadout();
  }

  /** Turns to the slice of a mark that is new. */
  mark(marks: Marks): void {
    const isSame = (key: keyof Marks) => marks[key] === this.#marks[key];
    if ((["selected", "wrong", "touched", "lit"] as const).every(isSame)) return;
    this.#marks = marks;
    this.#cursor.answer(marks.selected);
    this.#refreshMarks();
    const firstLit = marks.lit?.[0]?.map((each) => typeof each === "number" ? each : each[0]);
    const focus = marks.selected ?? firstLit ?? marks.wrong;
    if (!focus || String(focus) === this.#lastFocus) return;
    this.#lastFocus = String(focus);
    const isInSight = !marks.selected && marks.lit?.some((each) => this.#grid?.cellsOf(each));
    if (!isInSight) this.#reveal(focus);
  }

  /** For a panel that leaves the page. */
  destroy(): void {
    this.#enlarging.close();
  }

  #resize({ width, height }: DOMRectReadOnly): void {
    if (!width || !height) return;
    const [grid, old] = [this.#grid, this.#room];
    this.#room = [height * devicePixelRatio, width * devicePixelRatio];
    if (grid && String(canvasSize(grid, old)) !== String(canvasSize(grid, this.#room))) {
      this.#layers.replaceChildren(...paint(this.#canvas, grid, this.#room));
      this.#refreshOverlay(grid);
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

  get #latestLook(): Look {
    return this.#next ?? this.#asked ?? this.#grid!.header;
  }

  #look(change: Partial<Look>): void {
    const { at, window, rgb } = this.#latestLook;
    this.#next = { at, window, rgb, ...change };
    if (this.#asked) return;
    [this.#asked, this.#next] = [this.#next, undefined];
    this.#refreshStale();
    this.request(this.#asked);
  }

  #loneAt(grid: Grid, point: Point): Lone | undefined {
    const [height, width] = this.#room.map((side) => side / devicePixelRatio);
    return grid.loneNear(point, [MARK_RADIUS / width, MARK_RADIUS / height]);
  }

  /** In an image, a channel that is not finite comes first, and each further click takes the next. */
  #elementAt(grid: Grid, point: Point): Index {
    const lone = this.#loneAt(grid, point)?.index;
    const cell = lone ? grid.cellOf(lone)! : grid.cellAt(...point);
    const index = lone ?? grid.indexOf(cell);
    const [axis, last] = [grid.colourAxis, this.#cursor.index];
    if (axis === null) return index;
    if (last && String(last) === String(index.with(axis, last[axis]))) {
      return index.with(axis, (last[axis] + 1) % grid.planes);
    }
    const special = grid.valuesAt(cell).findIndex((value) => !Number.isFinite(value));
    return lone ?? index.with(axis, Math.max(0, special));
  }

  #step(event: KeyboardEvent): void {
    const [move, grid] = [ARROWS[event.key], this.#grid];
    if (!move || !grid?.values.length || !this.onPick) return;
    event.preventDefault();
    const { axes, shape } = grid.header;
    const index = this.#cursor.index?.map((each, axis) =>
      clamp(each + (move[axes.indexOf(axis)] ?? 0), 0, shape[axis] - 1)
    );
    this.#pick(index?.length === shape.length ? index : grid.indexOf([0, 0]));
  }

  #pick(index: Index): void {
    if (!this.onPick) return;
    this.#cursor.pick(index);
    this.#refreshRings();
    this.onPick(index, this.#grid!.colourAxis);
  }

  /** So is a picture that has yet to follow its slider or zoom. */
  #refreshStale(): void {
    this.root.dataset.stale = String(this.#isStale || this.#asked !== undefined);
  }

  #slopesOf(grid: Grid): Overlay | null {
    return this.#overlay?.fits(grid) ? this.#overlay : null;
  }

  #refreshOverlay(grid: Grid): void {
    const slopes = this.#slopesOf(grid);
    const isMoved = !!slopes?.header.largest;
    this.root.dataset.slopes = String(isMoved);
    this.#slopes.replaceChildren(...slopes?.paint(grid, this.#room) ?? []);
    const numbers = isMoved
      ? slopes.header.numbers.map((each) => each || "0")
      : grid.header.numbers;
    const listed = grid.header.kind === "line" && !grid.showsNoError ? numbers : [];
    this.#list.replaceChildren(...listed.map((text) => element("span", "", text)));
    if (!isMoved) return this.#showLegend(grid.colours, legendEnds(grid));
    this.#showLegend(slopes.colours, formatApart(slopes.scale));
  }

  #showLegend(colours: Uint32Array, ends: string[]): void {
    paintPixels(this.#bar, colours, colours.length);
    this.#ends.forEach((end, at) => setText(end, ends[at]));
  }

  #refreshChips(grid: Grid): void {
    const { specials, outliers, scale, channelAxis, kind, role, unwritten } = grid.header;
    const leadingTo = (index: Index, label: string) =>
      button(label, `Go to ${formatIndex(index)}`, () => {
        if (this.onPick) this.onPick(index, grid.colourAxis);
        else this.mark({ ...this.#marks, selected: index });
        this.#reveal(index);
      });
    const chips = specials.map(({ kind, count, first }) => {
      const chip = leadingTo(first, `${count.toLocaleString("en")} ${kind}`);
      chip.dataset.special = kind;
      return chip;
    });
    if (unwritten) {
      chips.push(leadingTo(unwritten.first, `${unwritten.count.toLocaleString("en")} unwritten`));
      chips.at(-1)!.dataset.special = "unwritten";
    }
    for (const [value, index] of kind === "map" ? outliers : []) {
      chips.push(leadingTo(index, `${value > scale[1] ? "max" : "min"} ${grid.format(value, 3)}`));
    }
    this.#colours.ariaPressed = String(kind === "rgb");
    if (channelAxis !== null && role === "values") chips.unshift(this.#colours);
    if (grid.isZoomed) chips.push(this.#zoomOut);
    setChildren(this.#chips, chips);
  }

  #refreshMarks(): void {
    const [grid, { lit }] = [this.#grid, this.#marks];
    this.#veil.replaceChildren(...grid?.values.length && lit ? [spotlight(grid, lit)] : []);
    this.#refreshRings();
  }

  #refreshRings(): void {
    const grid = this.#grid;
    const marks = [
      ["pg-wrong", this.#marks.wrong],
      ["pg-selected", this.#cursor.index],
      ...this.#marks.touched?.map((index) => ["pg-touched", index] as const) ?? [],
    ] as const;
    const rings = marks.flatMap(([className, index]) => {
      const cell = index && grid?.hasCells && grid.cellOf(index);
      return cell ? [ring(grid!, cell, className)] : [];
    });
    this.#rings.replaceChildren(...rings);
    this.#refreshReadout();
  }

  #refreshReadout(): void {
    const [grid, point] = [this.#grid, this.#hovered];
    if (!grid) return;
    const { shape, dtype } = grid.header;
    const index = point ? this.#loneAt(grid, point)?.index : this.#cursor.index;
    const text = grid.hasCells &&
      (index ? grid.describeElement(index) : point && grid.describe(grid.cellAt(...point)));
    const cell = index ? grid.cellOf(index) : point && grid.cellAt(...point);
    const slope = text && cell && this.#slopesOf(grid)?.describe(grid, cell);
    const what = grid.hasCells && this.root.dataset.slopes === "true" ? "slopes" : dtype;
    const lines = [text || `${shape.join("×") || "scalar"} · ${what}`, slope];
    this.#readout.classList.toggle("pg-with-slope", !!slope);
    setText(this.#readout, lines.filter(Boolean).join("\n"));
  }
}

function legendEnds(grid: Grid): string[] {
  const { kind, scale, range } = grid.header;
  const [low, high] = grid.formatEnds(scale);
  if (kind === "line") return [`min ${low}`, `max ${high}`];
  return [(range[0] < scale[0] ? "≤ " : "") + low, (range[1] > scale[1] ? "≥ " : "") + high];
}
