/** The browser holds an edit until Python has it: the notebook's kernel may be busy, or gone. */

import type { Draft, Keeping, Send } from "./protocol.ts";

/** Then the draft's name, OP-CELL-ID; or from the first release, OP alone. */
const PREFIX = "kernel-playground:unsent:";

export class HeldEdits {
  /** The keys that Python has yet to confirm, once it has been asked. */
  #keys?: Set<string>;

  constructor(readonly send: Send) {}

  hold(draft: Draft): void {
    this.#keys?.add(PREFIX + draft.name);
    withStorage(() => localStorage.setItem(PREFIX + draft.name, JSON.stringify(draft)));
  }

  /** Hands Python what earlier widgets left, and lets go of whatever Python has kept. */
  hand({ draft: kept, rescued, trouble }: Keeping, draft: Draft): void {
    withStorage(() => {
      const isFirst = !this.#keys;
      this.#keys ??= new Set(Object.keys(localStorage).filter((key) => isRelated(key, draft)));
      for (const key of this.#keys) {
        const held: Draft | null = JSON.parse(localStorage.getItem(key) ?? "null");
        if (!held || rescued.includes(held.id) || (held.id === kept && !trouble)) {
          localStorage.removeItem(key);
          this.#keys.delete(key);
        } else if (isFirst && held.id !== draft.id) {
          this.send({ type: "keep", action: "rescue", draft: held });
        }
      }
    });
  }
}

/** Of the same op, or from the same cell. */
function isRelated(key: string, { name }: Draft): boolean {
  const [op, cell] = key.slice(PREFIX.length).split("-");
  const [ownOp, ownCell] = name.split("-");
  return key.startsWith(PREFIX) && (op === ownOp || cell === ownCell);
}

function withStorage(use: () => void): void {
  try {
    use();
  } catch {
    // A browser may refuse storage. Python's draft is then the only one.
  }
}
