/** A gutter with each line's share of the work, and a tint on the loops that are warned of. */

import { type Extension, RangeSet, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, gutter, GutterMarker } from "@codemirror/view";
import { element } from "../common/dom.ts";
import type { Costs, LineShare } from "./protocol.ts";

const LEAST_SHOWN = 0.005;

class Share extends GutterMarker {
  constructor(readonly line: LineShare) {
    super();
  }

  override eq({ line }: Share): boolean {
    return line.share === this.line.share && line.of === this.line.of;
  }

  override toDOM(): HTMLElement {
    const percent = `${Math.round(100 * this.line.share)}%`;
    const result = element("span", "pg-share", percent);
    result.style.setProperty("--share", percent);
    result.title = `About ${percent} of ${this.line.of}`;
    return result;
  }
}

interface Marks {
  shares: RangeSet<Share>;
  warned: RangeSet<Decoration>;
}

const replace = StateEffect.define<Marks>();

/** They move with the typing until new ones come. */
const marks = StateField.define<Marks>({
  create: () => ({ shares: RangeSet.empty, warned: Decoration.none }),
  update: ({ shares, warned }, { effects, changes }) =>
    effects.find((each) => each.is(replace))?.value ??
      { shares: shares.map(changes), warned: warned.map(changes) },
  provide: (field) => EditorView.decorations.from(field, ({ warned }) => warned),
});

/** The extension that an editor needs for `setCosts`. */
export const costGutter: Extension = [
  marks,
  gutter({ class: "pg-shares", markers: (view) => view.state.field(marks).shares }),
];

/** `name` is the editor's. */
export function setCosts(view: EditorView, name: string, costs: Costs): void {
  const { doc } = view.state;
  const isHere = (mark: { editor: string; line: number }) =>
    mark.editor === name && mark.line <= doc.lines;
  const shares = costs.lines.filter((each) => isHere(each) && each.share >= LEAST_SHOWN)
    .map((each) => new Share(each).range(doc.line(each.line).from));
  const warned = costs.warnings.filter(isHere)
    .map(({ line }) => Decoration.line({ class: "pg-redone" }).range(doc.line(line).from));
  view.dispatch({
    effects: replace.of({
      shares: RangeSet.of(shares, true),
      warned: Decoration.set(warned, true),
    }),
  });
}
