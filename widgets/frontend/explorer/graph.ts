/** The recorded graph, from the inputs on the left to the output on the right. */

import { button, element } from "../common/dom.ts";
import type { GraphNode, Scene } from "./protocol.ts";

const [ROW, HEIGHT, GAP] = [42, 34, 30];
const SVG = "http://www.w3.org/2000/svg";

interface Box {
  column: number;
  row: number;
}

export class Graph {
  readonly root = element("div", "pg-graph");
  #drawn = "";

  constructor(readonly open: (op: string) => void) {}

  show(graph: Scene["graph"], opened: string | undefined, edited: string[]): void {
    const key = JSON.stringify(graph);
    if (key !== this.#drawn) this.root.replaceChildren(...graph ? [this.#draw(graph)] : []);
    this.#drawn = key;
    for (const each of this.root.querySelectorAll("button")) {
      each.ariaPressed = String(each.dataset.op === opened);
      each.dataset.edited = String(edited.includes(each.dataset.op!));
    }
  }

  #draw({ nodes, more }: NonNullable<Scene["graph"]>): HTMLElement {
    const boxes = layOut(nodes);
    const widths: number[] = [];
    nodes.forEach((node, at) => {
      const { column } = boxes[at];
      widths[column] = Math.max(widths[column] ?? 0, widthOf(node));
    });
    const left = (column: number) => widths.slice(0, column).reduce((a, b) => a + b + GAP, 0);
    const edges = document.createElementNS(SVG, "svg");
    const sheet = element("div", "pg-graph-sheet");
    sheet.append(edges);
    nodes.forEach((node, at) => {
      const { column, row } = boxes[at];
      const each = this.#node(node);
      const place = { left: left(column), top: row * ROW, width: widths[column], height: HEIGHT };
      for (const [name, size] of Object.entries(place)) each.style.setProperty(name, `${size}px`);
      sheet.append(each);
      node.inputs.forEach((source, order) => {
        const from = boxes[source];
        const [x0, y0] = [left(from.column) + widths[from.column], from.row * ROW + HEIGHT / 2];
        const [x1, y1] = [
          left(column),
          row * ROW + HEIGHT * (order + 1) / (node.inputs.length + 1),
        ];
        const path = document.createElementNS(SVG, "path");
        const [bend, middle] = [x1 - GAP, x1 - GAP / 2];
        const curve = `M${x0} ${y0}H${bend}C${middle} ${y0} ${middle} ${y1} ${x1 - 4} ${y1}H${x1}`;
        path.setAttribute("d", `${curve}m-4 -3l4 3l-4 3`);
        edges.append(path);
      });
    });
    sheet.style.width = `${left(widths.length) - GAP}px`;
    sheet.style.height = `${Math.max(...boxes.map(({ row }) => row)) * ROW + HEIGHT}px`;
    if (more) sheet.dataset.more = `and ${more.toLocaleString("en")} more`;
    return sheet;
  }

  #node({ label, kind, shape, detail }: GraphNode): HTMLElement {
    const each = kind === "rule"
      ? button("", `${label}(${detail}). Click to edit its rule`, () => this.open(label))
      : element("div", "");
    if (kind === "own rule") each.title = "It brings its own gradient, whatever the registry";
    each.className = "pg-node";
    Object.assign(each.dataset, { kind, op: label });
    each.append(element("span", "", label), element("small", "", shapeText(shape)));
    return each;
  }
}

function shapeText(shape: number[]): string {
  return shape.join("×") || "scalar";
}

function widthOf({ label, shape }: GraphNode): number {
  return Math.ceil(Math.max(7.4 * label.length, 6.2 * shapeText(shape).length)) + 18;
}

/** A node keeps its row up to its last use, so that no edge passes behind another node. */
function layOut(nodes: GraphNode[]): Box[] {
  const columns: number[] = [];
  for (const { inputs } of nodes) columns.push(Math.max(-1, ...inputs.map((x) => columns[x])) + 1);
  const uses = nodes.map((_, at) => columns.filter((_, user) => nodes[user].inputs.includes(at)));
  nodes.forEach(({ kind }, at) => {
    if (kind === "constant") columns[at] = Math.min(...uses[at]) - 1;
  });

  const boxes: Box[] = [];
  const takenUntil: number[] = [];
  for (const at of [...nodes.keys()].sort((a, b) => columns[a] - columns[b])) {
    const column = columns[at];
    const isFree = (row: number) => (takenUntil[row] ?? -1) < column;
    const wishes = [...nodes[at].inputs.map((x) => boxes[x].row), ...takenUntil.keys()];
    const row = wishes.find(isFree) ?? takenUntil.length;
    takenUntil[row] = Math.max(column, ...uses[at].map((each) => each - 1));
    boxes[at] = { column, row };
  }
  return boxes;
}
