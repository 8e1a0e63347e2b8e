/**
 * Changes to one gradient's text. A text of the user's that gives way goes on the draft's shelf, so
 * it is kept even if Python never sees the edits in between.
 */

import type { Draft, Pairs } from "./protocol.ts";

type Texts = Pick<Draft, "gradients" | "shelved">;

export function typed({ gradients, shelved }: Texts, name: string, text: string): Texts {
  return { gradients: [...new Map(gradients).set(name, text)], shelved };
}

/** Puts in a text from the shelf, or with null the derived one. `takenOver` is nobody's own. */
export function swapped(texts: Texts, name: string, text: string | null, takenOver = ""): Texts {
  const old = new Map(texts.gradients).get(name) ?? "";
  const isOwn = ![takenOver, ""].map(withoutSpace).includes(withoutSpace(old));
  const rest = texts.shelved.filter(([input, each]) =>
    input !== name || ![text, old].includes(each)
  );
  const wasShelved = texts.shelved.some(([input, each]) => input === name && each === old);
  const shelved: Pairs = old !== text && (isOwn || wasShelved) ? [...rest, [name, old]] : rest;
  return text === null
    ? { gradients: texts.gradients.filter(([input]) => input !== name), shelved }
    : typed({ ...texts, shelved }, name, text);
}

/** The newest first. */
export function shelfOf({ shelved }: Texts, name: string): string[] {
  return shelved.filter(([input]) => input === name).map(([, text]) => text).reverse();
}

function withoutSpace(text: string): string {
  return text.replace(/\s/g, "");
}
