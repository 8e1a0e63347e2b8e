/** The page of one input's gradient: the derived text or the user's, and the ways between them. */

import { button, setChildren, setText } from "../common/dom.ts";
import { shelfOf, swapped, typed } from "./shelf.ts";
import type { Host, Tab } from "./tabs.ts";

const LIST = new Intl.ListFormat("en-GB");

export class GradientPage {
  readonly #takeOver = button("Take over", "Edit this gradient by hand", () => {
    this.type(this.tab.editor.text);
    this.tab.editor.view.focus();
  });
  readonly #useDerived = button(
    "Use derived",
    "Go back to the derived gradient. Your text is kept",
    () => this.#swap(null),
  );
  readonly #shelf: HTMLButtonElement[] = [];
  /** The latest derived text, which stays while the kernel cannot be read. */
  #derived = "";
  /** The derived text that the user's began from. */
  #takenOver = "";

  constructor(
    readonly name: string,
    readonly tab: Tab,
    /** What its editor shows while it is empty. */
    readonly hint: HTMLElement,
    readonly host: Host,
    readonly onNewDerived: () => void,
  ) {}

  type(text: string): void {
    if (this.#own === undefined) this.#takenOver = this.#derived;
    this.host.edit(typed(this.host.draft(), this.name, text));
  }

  refresh(): void {
    const { setup, texts, words } = this.host.state;
    const { editor, note, page } = this.tab;
    const own = this.#own;
    const input = setup?.inputs.find((each) => each.name === this.name);
    const writtenIn = input?.writtenIn ?? this.name;
    const isDerived = writtenIn === this.name && (!setup || input?.gradientPanel);
    const kind = own !== undefined ? "own" : isDerived ? "derived" : "elsewhere";

    if (texts?.derived) this.#derived = new Map(texts.derived).get(this.name) ?? "";
    if (own !== undefined) editor.setText(own, { undoable: page.dataset.kind === "own" });
    else if (editor.text !== this.#derived) {
      editor.setText(this.#derived, { undoable: false });
      this.onNewDerived();
    }
    page.dataset.kind = kind;
    const readable = LIST.format(words?.readable ?? ["Dy", "Result"]);
    setText(
      this.hint,
      `Write a main() for each element of ${this.name}. It can read ${readable} too.`,
    );
    const isFresh = texts?.derived && texts.draft === this.host.draft().id;
    page.dataset.stale = String(kind === "derived" && !isFresh);
    editor.root.hidden = kind === "elsewhere";
    setText(
      note,
      {
        own: own?.trim() ? "Hand-written" : "Empty, so the derived gradient is used",
        derived: "Derived from the kernel, and follows it",
        elsewhere: input?.gradientPanel
          ? `Written in the tab ${writtenIn ? `of ${writtenIn}` : "of the kernel"}`
          : input
          ? `${this.name} has no gradient: that takes a float input and a float output`
          : `The kernel has no float input ${this.name}`,
      }[kind],
    );
    this.#takeOver.hidden = kind !== "derived" || !this.#derived;
    this.#useDerived.hidden = kind !== "own";
    setChildren(this.tab.actions, [this.#takeOver, this.#useDerived, ...this.#shelfButtons()]);
  }

  get #own(): string | undefined {
    return new Map(this.host.draft().gradients).get(this.name);
  }

  #shelfButtons(): HTMLElement[] {
    const shelf = () => shelfOf(this.host.draft(), this.name);
    return shelf().map((text, at) => {
      const label = at ? `Older ${at}` : "Back to mine";
      this.#shelf[at] ??= button(label, "", () => this.#swap(shelf()[at]));
      this.#shelf[at].title = text;
      return this.#shelf[at];
    });
  }

  #swap(text: string | null): void {
    const takenOver = this.#takenOver;
    this.#takenOver = "";
    this.tab.page.dataset.kind = ""; // so that undo does not mix the two texts
    this.host.edit(swapped(this.host.draft(), this.name, text, takenOver));
  }
}
