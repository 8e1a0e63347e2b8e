/** Says where the edits are, and offers back those from before. */

import { button, element, setText } from "../common/dom.ts";
import type { Draft, Keeping, Offer, Send } from "./protocol.ts";

export class KeepingView {
  /** A few words for the toolbar. */
  readonly label = element("span", "pg-saved");
  readonly opener = button("", "Earlier versions of this op", () => {
    this.#turnTo(this.#offered ? undefined : this.#keeping!.offers[0]);
  });
  readonly banners = element("div", "pg-banners");
  #keeping?: Keeping;
  #shown = "";
  /** The name of the draft in the banner. */
  #offered?: string;
  readonly #announced = new Set<string>();

  constructor(readonly send: Send) {
    this.opener.hidden = true;
  }

  show(keeping: Keeping, draft: Draft, isHeard: boolean): void {
    this.#keeping = keeping;
    this.label.dataset.waiting = String(!isHeard);
    setText(this.label, this.label.title = whereabouts(keeping, draft));
    this.opener.hidden = !keeping.offers.length;
    setText(this.opener, `Drafts (${keeping.offers.length})`);

    // What has just been replaced comes to the front, even after "Not now".
    const pressing = keeping.offers.filter((each) => !each.isQuiet);
    const news = pressing.find(({ name, saved }) => !this.#announced.has(name + saved));
    for (const { name, saved } of pressing) this.#announced.add(name + saved);
    const same = keeping.offers.find((each) => each.name === this.#offered);
    this.#turnTo(news ?? same);
  }

  #turnTo(offer: Offer | undefined): void {
    const { file, conflict, trouble, offers } = this.#keeping!;
    this.#offered = offer?.name;
    this.opener.ariaPressed = String(!!offer);
    const key = JSON.stringify([conflict, trouble, offer, offer && offers.map(({ name }) => name)]);
    if (key === this.#shown) return;
    this.#shown = key;
    this.banners.replaceChildren(
      ...trouble ? [banner("error", [trouble])] : [],
      ...conflict ? [this.#conflictBanner(file!, conflict)] : [],
      ...offer ? [this.#offerBanner(offer, offers)] : [],
    );
  }

  #conflictBanner(file: string, conflict: "changed" | "deleted"): HTMLElement {
    const settle = (action: "reload" | "overwrite") => () => this.send({ type: "keep", action });
    return conflict === "deleted"
      ? banner(
        "warning",
        [`${file} was deleted or moved, so your edits are not saved to it.`],
        button("Save it again", "Write the editors' text to a new file", settle("overwrite")),
      )
      : banner(
        "warning",
        [`${file} was changed outside, so your edits are not saved to it.`],
        button("Load the file", "Your edits are kept as a draft", settle("reload")),
        button("Overwrite it", "What it holds now is kept as a draft", settle("overwrite")),
      );
  }

  #offerBanner(offer: Offer, offers: Offer[]): HTMLElement {
    const at = offers.indexOf(offer);
    const { name, saved, line } = offer;
    const when = new Date(saved).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const older = () => this.#turnTo(this.#keeping!.offers[(at + 1) % offers.length]);
    const next = button(`${at + 1} of ${offers.length} ›`, "Show an older draft", older);
    next.hidden = offers.length < 2;
    return banner(
      "offer",
      [`A draft from ${when} `, element("code", "", line)],
      next,
      button("Restore", "Put it in the editors. Their text is kept as a draft", () => {
        this.send({ type: "keep", action: "restore", name });
      }),
      button("Discard", "Delete it for good", () => {
        this.send({ type: "keep", action: "discard", name });
      }),
      button("Not now", "It stays under Drafts", () => this.#turnTo(undefined)),
    );
  }
}

export function banner(tone: string, text: (Node | string)[], ...actions: Node[]): HTMLElement {
  const result = element("div", "pg-banner", element("span", "", ...text), ...actions);
  result.dataset.tone = tone;
  result.role = "alert";
  return result;
}

function whereabouts({ file, isSaved, trouble }: Keeping, draft: Draft): string {
  if (file) return `${isSaved ? "Saved" : "Not saved"} in ${file}`;
  if (trouble) return "Not saved";
  return isSaved || draft.by === "code" ? "" : "Kept as a draft";
}
