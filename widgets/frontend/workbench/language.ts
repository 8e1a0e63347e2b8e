/** The kernel language in an editor: highlighting and completion. */

import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
} from "@codemirror/autocomplete";
import { StreamLanguage, syntaxTree } from "@codemirror/language";
import { shader } from "@codemirror/legacy-modes/mode/clike";
import { type Extension, Prec } from "@codemirror/state";
import { keymap } from "@codemirror/view";

type Word = [name: string, parameters: string];

const KEYWORDS = "break case const continue default do else false for if in inout out return " +
  "struct switch true uniform while";
const PRAGMAS = ["signature", "out_of_bounds", "gradient", "adjoint"];

export const highlighted = StreamLanguage.define(shader);

export function kernelLanguage(words: () => Word[]): Extension {
  return [
    highlighted,
    autocompletion({ override: [(context) => complete(context, words())], icons: false }),
    Prec.high(keymap.of([{ key: "Tab", run: acceptCompletion }])),
  ];
}

function complete(context: CompletionContext, words: Word[]): CompletionResult | null {
  const { state, pos, explicit } = context;
  const typed = context.matchBefore(/[\w.]*/)!;
  const isComment = /comment/i.test(syntaxTree(state).resolveInner(pos, -1).name);
  if (isComment || !/^([A-Za-z_]\w*)?$/.test(typed.text)) return null;
  if (context.matchBefore(/#pragma\s+\w*/)) {
    return { from: typed.from, options: PRAGMAS.map((label) => ({ label })) };
  }
  // A name that is being declared is a new one.
  const isDeclared = context.matchBefore(/\b(float|u?int|bool|void|[biu]?vec\d|mat\w+)\s+\w*/);
  if (!explicit && (typed.text.length < 2 || isDeclared)) return null;

  const others = state.sliceDoc(0, typed.from) + " " + state.sliceDoc(pos);
  const written = others.replace(/\/\/.*|#.*/g, "").match(/\b[A-Za-z_]\w+/g) ?? [];
  const plain = [...written, ...KEYWORDS.split(" ")].map((name): Word => [name, ""]);
  const known = new Map([...plain, ...words]);
  // Else Enter after a whole name would put another in its place.
  if (!explicit && known.get(typed.text) === "") return null;
  const hasBracket = state.sliceDoc(pos, pos + 1) === "(";
  const options = [...known].map(([label, detail]): Completion => ({
    label,
    detail,
    apply: !detail || hasBracket ? label : detail === "()" ? `${label}()` : `${label}(`,
  }));
  return { from: typed.from, options };
}
