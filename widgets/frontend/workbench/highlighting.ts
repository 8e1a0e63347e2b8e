/** Colours a text as GLSL or as CUDA C, whichever it looks like. */

import { StreamLanguage } from "@codemirror/language";
import { cpp, shader } from "@codemirror/legacy-modes/mode/clike";
import { Compartment, EditorState, type Extension } from "@codemirror/state";

export const CUDA_KEYWORDS = ("__constant__ __device__ __forceinline__ __global__ __host__ " +
  "__launch_bounds__ __restrict__ __shared__").split(" ");
export const CUDA_VARIABLES = "blockDim blockIdx gridDim threadIdx warpSize".split(" ");

const CUDA_TYPE =
  /^(dim3|(__)?half2?|(__)?nv_bfloat162?|(u?(char|short|int|long)|float|double)[1-4])$/;
const CUDA_FUNCTION = /^(__\w+|atomic[A-Z]\w+)$/;
const SIGNS_OF_CUDA = /^[^/\n]*(__global__|#\s*pragma\s+launch\b)/m;

const glsl = StreamLanguage.define(shader);
const cuda = StreamLanguage.define({
  ...cpp,
  token(stream, state) {
    const style = cpp.token(stream, state);
    return /comment|string|meta/.test(style ?? "") ? style : cudaStyle(stream.current()) ?? style;
  },
});
const language = new Compartment();

/** By the text alone, since Python cannot say while it does not compile. */
export const highlighted: Extension = [
  language.of(glsl),
  EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
    if (!docChanged) return null;
    const wanted = SIGNS_OF_CUDA.test(newDoc.toString()) ? cuda : glsl;
    return wanted === language.get(startState) ? null : { effects: language.reconfigure(wanted) };
  }),
];

export function isCuda(state: EditorState): boolean {
  return language.get(state) === cuda;
}

function cudaStyle(word: string): string | null {
  if (CUDA_KEYWORDS.includes(word)) return "keyword";
  if (CUDA_TYPE.test(word)) return "type";
  return CUDA_VARIABLES.includes(word) || CUDA_FUNCTION.test(word) ? "builtin" : null;
}
