/** How the op in the editors compares with the pinned version. */

import { button, element, setText } from "../common/dom.ts";
import { format } from "../common/numbers.ts";
import type { Pinned, Send, Status, Timing } from "./protocol.ts";

/** A ratio closer to 1 than this is within the noise of a shared machine. */
const SAME_WITHIN = 1.05;

export class PinView {
  readonly button: HTMLButtonElement;
  readonly root: HTMLElement;
  readonly #rows = element("div", "pg-pin-rows");
  readonly #note = element("div", "pg-note");
  #shown?: Pinned;

  constructor(send: Send) {
    const act = (action: "pin" | "unpin" | "revert") => () => send({ type: "pin", action });
    this.button = button("Pin", "Compare later edits with this version", act("pin"));
    const actions = [
      button("Pin this", "Compare later edits with this version instead", act("pin")),
      button("Back to pinned", "Your edits are kept as a draft", act("revert")),
      button("Unpin", "Stop comparing", act("unpin")),
    ];
    for (const each of actions) each.classList.add("pg-link");
    const title = element("span", "pg-group-title", "Against the pin");
    const head = element("div", "pg-pin-head", title, ...actions);
    this.root = element("section", "pg-pin", head, this.#rows, this.#note);
    this.root.ariaLabel = "Against the pinned version";
    this.root.hidden = true;
  }

  show(status: Status | undefined, isCurrent: boolean, pinned: Pinned | undefined): void {
    this.root.hidden = !status?.isPinned;
    this.button.hidden = !this.root.hidden;
    if (!status?.isPinned) return;
    const isFresh = isCurrent && pinned?.revision === status.revision;
    this.#rows.dataset.stale = String(!isFresh);
    const isBroken = isCurrent && status.cases[status.case] === "error";
    const pending = isBroken ? "Nothing is compared while there is an error." : "Measuring…";
    setText(
      this.#note,
      isFresh && pinned.isDone ? pinned.note : isCurrent ? pending : "Not up to date.",
    );
    if (!pinned || pinned === this.#shown) return;
    this.#shown = pinned;
    this.#rows.replaceChildren(
      ...pinned.distances.flatMap(({ title, text, agrees }) => row(title, text, agrees)),
      ...pinned.times.flatMap(timeRow),
    );
  }
}

function row(title: string, text: string, agrees = true): HTMLElement[] {
  const value = element("span", "", text);
  value.dataset.agrees = String(agrees);
  return [element("span", "pg-pin-name", title), value];
}

function timeRow(
  { what, seconds, pinnedSeconds, ratio, quartiles, repeats }: Timing,
): HTMLElement[] {
  const [low, high] = quartiles;
  const isSame = (low <= 1 && 1 <= high) || Math.max(ratio, 1 / ratio) < SAME_WITHIN;
  const change = `${Math.max(ratio, 1 / ratio).toFixed(2)}× ${ratio < 1 ? "faster" : "slower"}`;
  const [now, before] = [seconds, pinnedSeconds].map((each) => `${format(1000 * each, 3)} ms`);
  const cells = row(`${what} time`, isSame ? `no clear change, ${ratio.toFixed(2)}×` : change);
  cells[1].append(element("span", "pg-note", ` ${now} against ${before}`));
  cells[1].title =
    `Lower quartiles of ${repeats} pairs of runs, after warming up. In half the pairs ` +
    `it took ${low.toFixed(2)} to ${high.toFixed(2)} times as long as the pinned version.`;
  return cells;
}
