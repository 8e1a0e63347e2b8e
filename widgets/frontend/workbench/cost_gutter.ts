/** A gutter with each line's share of the work or its count, and a tint on the loops that are warned of. */

import { type Extension, RangeSet, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, gutter, GutterMarker } from "@codemirror/view";
import { element } from "../common/dom.ts";
import { type Costs, KERNEL_EDITOR } from "./protocol.ts";

const LEAST_SHOWN = 0.005;

interface Figure {
  line: number;
  text: string;
  /** From 0 to 1: how deep its colour is. */
  share: number;
  hint: string;
  isHigh?: boolean;
}

class Share extends GutterMarker {
  constructor(readonly figure: Figure) {
    super();
  }

  override eq({ figure }: Share): boolean {
    return (["text", "share", "hint", "isHigh"] as const).every((key) =>
      figure[key] === this.figure[key]
    );
  }

  override toDOM(): HTMLElement {
    const { text, share, hint, isHigh } = this.figure;
    const result = element("span", "pg-share", text);
    result.style.setProperty("--share", percent(share));
    result.classList.toggle("pg-high", !!isHigh);
    result.title = hint;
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

/** `name` is the editor's, and `column` the label of the counts to show. */
export function setCosts(view: EditorView, name: string, costs: Costs, column: string): void {
  const { doc } = view.state;
  const isHere = (mark: { editor: string; line: number }) =>
    mark.editor === name && mark.line <= doc.lines;
  const shares = figures(costs, column).filter(isHere)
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

function figures({ lines, counts }: Costs, column: string): (Figure & { editor: string })[] {
  const details = new Map(counts?.details);
  const cells = counts?.columns.find(({ label }) => label === column)?.cells ?? [];
  return [
    ...cells.map((each) => ({ ...each, editor: KERNEL_EDITOR, hint: details.get(each.line)! })),
    ...lines.filter(({ share }) => share >= LEAST_SHOWN).map((each) => {
      const text = percent(each.share);
      return { ...each, text, hint: `About ${text} of ${each.of}` };
    }),
  ];
}

function percent(share: number): string {
  return `${Math.round(100 * share)}%`;
}
