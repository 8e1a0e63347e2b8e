/** Lifts a picture out of its place, to float large beside the editor, which can still be used. */

import { button } from "../common/dom.ts";

const EVENT = "pg-enlarge"; // on the document, since each widget has its own copy of this module

export class Enlarging {
  readonly button = button("", "", () => this.#set(!this.sheet.popover));

  /** `sheet` is a popover meanwhile, and its parent keeps its place. */
  constructor(readonly sheet: HTMLElement) {
    this.button.classList.add("pg-enlarge");
    this.#label();
  }

  close = (): void => this.#set(false);

  #closeOnEscape = (event: KeyboardEvent): void => {
    // In an editor, Escape may only be closing a list of completions.
    if (event.key !== "Escape" || (event.target as HTMLElement).isContentEditable) return;
    event.preventDefault();
    this.close();
  };

  #set(isOn: boolean): void {
    const { sheet } = this;
    if (isOn === Boolean(sheet.popover)) return;
    sheet.parentElement!.style.height = isOn ? `${sheet.getBoundingClientRect().height}px` : "";
    sheet.popover = isOn ? "manual" : null;
    if (isOn) {
      document.dispatchEvent(new Event(EVENT));
      document.addEventListener(EVENT, this.close);
      document.addEventListener("keydown", this.#closeOnEscape, true);
      sheet.showPopover();
    } else {
      document.removeEventListener(EVENT, this.close);
      document.removeEventListener("keydown", this.#closeOnEscape, true);
    }
    this.#label();
  }

  #label(): void {
    this.button.title = this.button.ariaLabel = this.sheet.popover ? "Put back" : "Enlarge";
  }
}
