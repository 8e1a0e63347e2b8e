/** Short notes at the ends of an editor's lines. */

import { type Range, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";
import { element } from "./dom.ts";

export interface LineNote {
  line: number;
  text: string;
  tone: "plain" | "faint" | "alarm";
}

const replace = StateEffect.define<DecorationSet>();

/** The extension that an editor needs for `setLineNotes`. */
export const lineNotes = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (notes, { effects, changes }) =>
    effects.find((each) => each.is(replace))?.value ?? notes.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});

export function setLineNotes(view: EditorView, notes: LineNote[]): void {
  const { doc } = view.state;
  if (!notes.length && !view.state.field(lineNotes).size) return;
  const ranges: Range<Decoration>[] = [];
  for (const note of notes.filter(({ line }) => line >= 1 && line <= doc.lines)) {
    const { from, to } = doc.line(note.line);
    ranges.push(Decoration.line({ attributes: { "data-tone": note.tone } }).range(from));
    ranges.push(Decoration.widget({ widget: new Note(note), side: 1 }).range(to));
  }
  view.dispatch({ effects: replace.of(Decoration.set(ranges, true)) });
}

class Note extends WidgetType {
  constructor(readonly note: LineNote) {
    super();
  }

  override eq({ note }: Note): boolean {
    return note.text === this.note.text && note.tone === this.note.tone;
  }

  toDOM(): HTMLElement {
    const result = element("span", "pg-line-note", this.note.text);
    result.dataset.tone = this.note.tone;
    return result;
  }
}
