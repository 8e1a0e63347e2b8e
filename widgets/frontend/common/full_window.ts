/** Lets a widget fill the browser's window. */

import { button, setText } from "./dom.ts";

const [FILL, LEAVE] = ["Fill the window", "Back to the notebook"];

export class FullWindow {
  readonly button = button(FILL, "Escape goes back", () => this.#set(!this.isOn));

  /** `root` has `data-full="true"` meanwhile. */
  constructor(readonly root: HTMLElement, readonly onChange: () => void = () => {}) {
    root.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !event.defaultPrevented) this.#set(false);
    });
  }

  get isOn(): boolean {
    return this.root.dataset.full === "true";
  }

  destroy(): void {
    document.removeEventListener("focusin", this.#followFocus);
    document.removeEventListener("keydown", this.#takeKeys, true);
  }

  /** Whatever takes the focus, such as a dialog, must not lie hidden behind the widget. */
  #followFocus = ({ target }: FocusEvent): void => {
    if (!this.root.contains(target as Node)) this.#set(false);
  };

  /** The focus falls to the page when a button that has it goes, and Escape must still work. */
  #takeKeys = (event: KeyboardEvent): void => {
    if (event.target !== document.body) return;
    if (event.key === "Escape") this.#set(false);
    else this.root.focus();
  };

  #set(isOn: boolean): void {
    if (isOn === this.isOn) return;
    const { root } = this;
    // The notebook keeps its place, as the cell keeps its height.
    root.parentElement!.style.minHeight = isOn ? `${root.offsetHeight}px` : "";
    root.dataset.full = String(isOn);
    // Only the top layer escapes JupyterLab's panels, which contain even a fixed position.
    root.popover = isOn ? "manual" : null;
    this.destroy();
    if (isOn) {
      root.showPopover();
      document.addEventListener("focusin", this.#followFocus);
      document.addEventListener("keydown", this.#takeKeys, true);
    }
    setText(this.button, isOn ? LEAVE : FILL);
    this.onChange();
  }
}
