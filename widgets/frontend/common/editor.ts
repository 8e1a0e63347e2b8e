/** One CodeMirror editor, for any language. */

import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  syntaxHighlighting,
} from "@codemirror/language";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import { Annotation, Compartment, EditorState, type Extension, type Text } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { element } from "./dom.ts";

/** Line and column are from 1. Column and length count code points, as Python does. */
export interface Place {
  line: number;
  column: number;
  length: number;
  message: string;
}

export interface EditorOptions {
  /** What a screen reader calls it. */
  label: string;
  /** The language, and anything more. */
  extensions: Extension;
  /** Shown while it is empty. */
  hint?: string | HTMLElement;
  /** Hears the user's edits, but not `setText`. Without it, the editor is read-only. */
  onEdit?: (text: string) => void;
}

type Severity = "error" | "warning";

const fromOutside = Annotation.define<boolean>();
const undoing = new Compartment();

const highlighting = HighlightStyle.define([
  { tag: tags.keyword, class: "pg-keyword" },
  { tag: tags.typeName, class: "pg-type" },
  { tag: [tags.number, tags.atom], class: "pg-number" },
  { tag: tags.string, class: "pg-string" },
  { tag: tags.comment, class: "pg-comment" },
  { tag: tags.meta, class: "pg-pragma" },
  { tag: tags.standard(tags.variableName), class: "pg-builtin" },
]);

/** A line that wraps goes on under its own indentation. */
const hangingIndent = EditorView.decorations.compute(
  ["doc"],
  ({ doc }) =>
    Decoration.set(Array.from({ length: doc.lines }, (_, at) => {
      const { from, text } = doc.line(at + 1);
      const style = `--hang: ${Math.min(text.search(/[^ ]|$/), 16) + 4}ch`;
      return Decoration.line({ attributes: { style } }).range(from);
    })),
);

export class Editor {
  readonly root = element("div", "pg-editor");
  readonly view: EditorView;
  #shownError = "null";

  constructor({ label, extensions, hint = "", onEdit }: EditorOptions) {
    this.view = new EditorView({
      parent: this.root,
      extensions: [
        extensions,
        lineNumbers(),
        onEdit ? undoing.of(history()) : EditorState.readOnly.of(true),
        indentOnInput(),
        bracketMatching(),
        EditorView.lineWrapping,
        hangingIndent,
        placeholder(hint),
        syntaxHighlighting(highlighting),
        keymap.of([...defaultKeymap, ...historyKeymap, indentWithTab]),
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorView.updateListener.of((update) => {
          if (
            update.transactions.some((each) => each.docChanged && !each.annotation(fromOutside))
          ) {
            onEdit?.(update.state.doc.toString());
          }
        }),
      ],
    });
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  /** Undo brings back the text that this replaces, unless that was blank or nobody's own. */
  setText(text: string, { undoable = true } = {}): void {
    const { state } = this.view;
    const insert = state.toText(text);
    if (insert.eq(state.doc)) return;
    const changes = { from: 0, to: state.doc.length, insert };
    this.view.dispatch({ changes, annotations: fromOutside.of(true) });
    if (undoable && state.doc.length) return;
    // Earlier steps belong to the text that has gone, and would be undone into this one.
    this.view.dispatch({ effects: undoing.reconfigure([]) });
    this.view.dispatch({ effects: undoing.reconfigure(history()) });
  }

  /** `version` tells the same error apart from one that has since moved with the typing. */
  underline(places: Place[], version: string, severity: Severity = "error"): void {
    const key = JSON.stringify(places.length ? [places, version] : null);
    if (key === this.#shownError) return;
    this.#shownError = key;
    const { state } = this.view;
    const diagnostics = places.map((each) => diagnostic(each, state.doc, severity));
    this.view.dispatch(setDiagnostics(state, diagnostics));
  }

  /** At the start of a line. It takes the focus. */
  placeCursor(line: number): void {
    const { doc } = this.view.state;
    this.view.dispatch({ selection: { anchor: doc.line(Math.min(line, doc.lines)).from } });
    this.view.focus();
  }

  /** Scrolls only if the line is out of sight. */
  reveal(line: number): void {
    const { state: { doc }, scrollDOM: { scrollTop, clientHeight } } = this.view;
    const { top, height } = this.view.lineBlockAt(doc.line(Math.min(line, doc.lines)).from);
    if (top < scrollTop || top + 2 * height > scrollTop + clientHeight) this.scrollTo(line);
  }

  scrollTo(line: number): void {
    const { state: { doc }, scrollDOM } = this.view;
    const { top } = this.view.lineBlockAt(doc.line(Math.min(line, doc.lines)).from);
    // Not CodeMirror's own way, which scrolls the notebook too.
    scrollDOM.scrollTop = top - scrollDOM.clientHeight / 2;
  }

  destroy(): void {
    this.view.destroy();
  }
}

function diagnostic(place: Place, doc: Text, severity: Severity): Diagnostic {
  const line = doc.line(Math.min(place.line, doc.lines));
  const codePoints = [...line.text];
  const offset = (count: number) => line.from + codePoints.slice(0, count).join("").length;
  const start = place.column - 1;
  return {
    from: offset(start),
    to: offset(start + place.length),
    severity,
    message: place.message,
  };
}
