/** One CodeMirror editor for the kernel language. */

import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { shader } from "@codemirror/legacy-modes/mode/clike";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import { Annotation, type Text, Transaction } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { element } from "./dom.ts";
import type { Place } from "./protocol.ts";

const fromPython = Annotation.define<boolean>();

const highlighting = HighlightStyle.define([
  { tag: tags.keyword, class: "pg-keyword" },
  { tag: tags.typeName, class: "pg-type" },
  { tag: [tags.number, tags.atom], class: "pg-number" },
  { tag: tags.comment, class: "pg-comment" },
  { tag: tags.meta, class: "pg-pragma" },
  { tag: tags.standard(tags.variableName), class: "pg-builtin" },
]);

export class Editor {
  readonly root: HTMLElement;
  readonly #view: EditorView;
  #shownError = "null";

  constructor(title: string, note: string, hint: string, onEdit: (text: string) => void) {
    const heading = element("div", "pg-heading", title, element("span", "pg-note", note));
    this.root = element("section", "pg-editor", heading);
    this.#view = new EditorView({
      parent: this.root,
      extensions: [
        lineNumbers(),
        history(),
        indentOnInput(),
        bracketMatching(),
        EditorView.lineWrapping,
        placeholder(hint),
        StreamLanguage.define(shader),
        syntaxHighlighting(highlighting),
        keymap.of([...defaultKeymap, ...historyKeymap, indentWithTab]),
        EditorView.contentAttributes.of({ "aria-label": title }),
        EditorView.updateListener.of((update) => {
          if (update.transactions.some((each) => each.docChanged && !each.annotation(fromPython))) {
            onEdit(update.state.doc.toString());
          }
        }),
      ],
    });
  }

  setText(text: string): void {
    const { state } = this.#view;
    const insert = state.toText(text);
    if (insert.eq(state.doc)) return;
    const changes = { from: 0, to: state.doc.length, insert };
    // Undo brings back text that Python replaced, but never the blank of a new editor.
    const undoable = Transaction.addToHistory.of(state.doc.length > 0);
    this.#view.dispatch({ changes, annotations: [fromPython.of(true), undoable] });
  }

  /** `draft` tells the same error apart from one that has since moved with the typing. */
  underline(place: Place | null, draft: string): void {
    const key = JSON.stringify(place && [place, draft]);
    if (key === this.#shownError) return;
    this.#shownError = key;
    const { state } = this.#view;
    this.#view.dispatch(setDiagnostics(state, place ? [diagnostic(place, state.doc)] : []));
  }

  destroy(): void {
    this.#view.destroy();
  }
}

function diagnostic(place: Place, doc: Text): Diagnostic {
  const line = doc.line(Math.min(place.line, doc.lines));
  const codePoints = [...line.text];
  const offset = (count: number) => line.from + codePoints.slice(0, count).join("").length;
  const start = place.column - 1;
  return {
    from: offset(start),
    to: offset(start + place.length),
    severity: "error",
    message: place.message,
  };
}
