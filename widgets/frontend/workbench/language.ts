/** The kernel languages in an editor: highlighting and completion. */

import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
  completionKeymap,
  type CompletionResult,
  selectedCompletionIndex,
} from "@codemirror/autocomplete";
import { type EditorState, type Extension, Prec } from "@codemirror/state";
import { type EditorView, keymap } from "@codemirror/view";
import { CUDA_KEYWORDS, CUDA_VARIABLES, highlighted, isCuda } from "./highlighting.ts";

type Word = [name: string, parameters: string];

const KEYWORDS = ("break case const continue default do else false for highp if in inout lowp " +
  "mediump out precision return struct switch true uniform while").split(" ");
const CPP_KEYWORDS = ("break case const constexpr continue default do else extern false for if " +
  "nullptr reinterpret_cast return sizeof static_cast struct switch template true typename while")
  .split(" ");
/** What can follow each start of a directive. */
const IN_DIRECTIVES: [RegExp, (text: string) => string[]][] = [
  [/#\s*pragma\s+\w*$/, () => ["signature", "output", "out_of_bounds", "gradient", "adjoint"]],
  [/#\s*pragma\s+out_of_bounds\s+\w*$/, () => ["raise", "zero", "clamp"]],
  [/#\s*pragma\s+output\s+\w*$/, namedOutputs],
  [/#\s*pragma\s+output\s+\w+\s+\w+$/, () => ["over"]],
];
const IN_CUDA_DIRECTIVES: typeof IN_DIRECTIVES = [
  [/#\s*pragma\s+\w*$/, () => ["signature", "launch", "backward", "unroll"]],
];
const COMMENTS = /\/\/.*|\/\*[^]*?(\*\/|$)/g;

export function kernelLanguage(words: () => Word[]): Extension {
  return [
    highlighted,
    autocompletion({
      override: [(context) => complete(context, words())],
      icons: false,
      defaultKeymap: false,
    }),
    Prec.highest(keymap.of([
      ...completionKeymap.filter(({ key }) => key !== "Enter"),
      { key: "Enter", run: (view) => isEnterAChoice(view, words()) && acceptCompletion(view) },
      { key: "Tab", run: acceptCompletion },
    ])),
  ];
}

/** Where a line may well end, Enter ends it: in a directive, and after a word that is whole. */
function isEnterAChoice({ state }: EditorView, words: Word[]): boolean {
  const { head } = state.selection.main;
  const line = codeBefore(state, head);
  if (line === null || isDirective(line)) return false;
  const typed = lastWord(line);
  const hasChosen = !!selectedCompletionIndex(state);
  return hasChosen || !knownWords(state, head - typed.length, head, words).has(typed);
}

function complete({ state, pos, explicit }: CompletionContext, words: Word[]) {
  const line = codeBefore(state, pos);
  if (line === null) return null;
  const typed = lastWord(line);
  const from = pos - typed.length;
  if (!/^([A-Za-z_]\w*)?$/.test(typed)) return null;
  const directives = isCuda(state) ? IN_CUDA_DIRECTIVES : IN_DIRECTIVES;
  const labels = directives.find(([start]) => start.test(line))?.[1](state.doc.toString());
  if (labels?.includes(typed)) return null;
  if (labels) return { from, options: labels.map((label) => ({ label })) };

  const next = state.sliceDoc(pos, pos + 1);
  const isUnwanted = typed.length < 2 || /\w/.test(next) || isDirective(line) || isNewName(line);
  if (!explicit && isUnwanted) return null;
  const known = knownWords(state, from, pos, words);
  if (!explicit && known.get(typed) === "") return null;
  const options = [...known].map(([label, detail]): Completion => ({
    label,
    detail,
    apply: !detail || next === "(" ? label : detail === "()" ? `${label}()` : `${label}(`,
  }));
  return { from, options } satisfies CompletionResult;
}

/** From the text, since Python cannot read a kernel whose output still lacks its section. */
function namedOutputs(text: string): string[] {
  const code = text.replace(/\\[ \t]*\n/g, "").replace(COMMENTS, " ");
  const outputs = code.match(/#\s*pragma\s+signature.*?->(.*)/)?.[1] ?? "";
  const words = outputs.replace(/\[[^\]]*\]/g, " ").match(/\w+/g) ?? [];
  return words.filter((each) => each !== "int" && each !== "float");
}

/** The line up to a position, with those that it continues and no comments. Null in a comment. */
function codeBefore(state: EditorState, position: number): string | null {
  const cursor = "\0";
  const text = (state.sliceDoc(0, position) + cursor).replace(/\\[ \t]*\n/g, "");
  const code = text.replace(COMMENTS, " ");
  return code.endsWith(cursor) ? code.slice(code.lastIndexOf("\n") + 1, -1) : null;
}

/** With its dots, so that a number or a member is not taken for a name. */
function lastWord(line: string): string {
  return line.split(/[^\w.]/).at(-1)!;
}

function isDirective(line: string): boolean {
  return line.trimStart().startsWith("#");
}

/** Whether the last word follows a type, and so is being declared. */
function isNewName(line: string): boolean {
  const before = line.match(/\b([A-Za-z_]\w*)\s+\w*$/)?.[1];
  return before !== undefined && (before === "struct" || !KEYWORDS.includes(before));
}

/** With their parameters. The word that is being typed does not count. */
function knownWords(state: EditorState, from: number, to: number, words: Word[]) {
  const others = `${state.sliceDoc(0, from)} ${state.sliceDoc(to)}`.replace(COMMENTS, " ");
  const code = others.replace(/#\s*(define\s+(\w+))?.*/g, "$2");
  const written = code.match(/\b[A-Za-z_]\w+/g) ?? [];
  const own = isCuda(state) ? [...CPP_KEYWORDS, ...CUDA_KEYWORDS, ...CUDA_VARIABLES] : KEYWORDS;
  return new Map([...[...written, ...own].map((name): Word => [name, ""]), ...words]);
}
