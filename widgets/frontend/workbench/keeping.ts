/** Says where the edits are, and offers back those from before. */

import { button, element, setText } from "../common/dom.ts";
import type { Draft, Keeping, Send } from "./protocol.ts";

export class KeepingView {
  /** A few words for the toolbar. */
  readonly label = element("span", "pg-saved");
  readonly banners = element("div", "pg-banners");
  #shown = "";
  #offer = 0;
  #areOffersHidden = false;
  #storageKey?: string;

  constructor(readonly send: Send) {}

  /** The browser holds an edit until Python has it: the notebook's kernel may be busy, or gone. */
  hold(draft: Draft): void {
    this.#withStorage((key) => localStorage.setItem(key, JSON.stringify(draft)));
  }

  show(keeping: Keeping, draft: Draft): void {
    const isFirst = !this.#storageKey;
    this.#storageKey = `kernel-playground:unsent:${keeping.origin}`;
    this.#withStorage((key) => {
      const held: Draft | null = JSON.parse(localStorage.getItem(key) ?? "null");
      const isKept = held?.id === keeping.draft;
      if (held && !isKept && isFirst) this.send({ type: "keep", action: "rescue", draft: held });
      if (isKept || isFirst) localStorage.removeItem(key);
    });
    this.label.dataset.waiting = String(keeping.draft !== draft.id);
    setText(this.label, whereabouts(keeping, draft));
    this.#showBanners(keeping);
  }

  #showBanners(keeping: Keeping): void {
    const { file, conflict, trouble, offers } = keeping;
    const key = JSON.stringify([conflict, trouble, offers, this.#offer, this.#areOffersHidden]);
    if (key === this.#shown) return;
    this.#shown = key;
    const banners = [];
    if (trouble) banners.push(banner("error", [trouble]));
    if (conflict) {
      const settle = (action: "reload" | "overwrite") => () => this.send({ type: "keep", action });
      banners.push(banner(
        "warning",
        [`${file} was changed outside, so your edits are not saved to it.`],
        button("Load the file", "Your edits are kept as a draft", settle("reload")),
        button("Overwrite it", "What it holds now is kept as a draft", settle("overwrite")),
      ));
    }
    if (offers.length && !this.#areOffersHidden) banners.push(this.#offerBanner(keeping));
    this.banners.replaceChildren(...banners);
  }

  #offerBanner(keeping: Keeping): HTMLElement {
    const at = this.#offer % keeping.offers.length;
    const { name, saved, line } = keeping.offers[at];
    const when = new Date(saved).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const act = (action: "restore" | "discard") => () => this.send({ type: "keep", action, name });
    const next = button(`${at + 1} of ${keeping.offers.length} ›`, "Show an older draft", () => {
      this.#offer = at + 1;
      this.#showBanners(keeping);
    });
    next.hidden = keeping.offers.length < 2;
    return banner(
      "offer",
      [`A draft from ${when} `, element("code", "", line)],
      next,
      button("Restore", "Put it in the editors", act("restore")),
      button("Discard", "Delete it for good", act("discard")),
      button("Not now", "Offer it again next time", () => {
        this.#areOffersHidden = true;
        this.#showBanners(keeping);
      }),
    );
  }

  #withStorage(use: (key: string) => void): void {
    try {
      if (this.#storageKey) use(this.#storageKey);
    } catch {
      // A browser may refuse storage. Python's draft is then the only one.
    }
  }
}

export function banner(tone: string, text: (Node | string)[], ...actions: Node[]): HTMLElement {
  const result = element("div", "pg-banner", element("span", "", ...text), ...actions);
  result.dataset.tone = tone;
  result.role = "alert";
  return result;
}

function whereabouts({ file, isSaved, trouble }: Keeping, draft: Draft): string {
  if (trouble) return "Not saved";
  if (file && isSaved) return `Saved in ${file}`;
  return isSaved || (draft.by === "code" && !file) ? "" : "Kept as a draft";
}
