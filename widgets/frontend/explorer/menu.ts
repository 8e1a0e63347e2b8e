/** The op's name, which opens a menu of all ops that can be searched. */

import { button, element, setText } from "../common/dom.ts";
import type { Form, Menu } from "./protocol.ts";

export class OpMenu {
  readonly opener = button("", "Choose an op", () => this.#setOpen(Boolean(this.root.hidden)));
  readonly root: HTMLElement;
  readonly #search = element("input", "pg-field");
  readonly #groups = element("div", "pg-op-groups");
  #menu: Menu["groups"] = [];
  #form?: Form;

  constructor(readonly choose: (op: string | null) => void) {
    this.opener.classList.add("pg-op-name");
    this.#search.placeholder = this.#search.ariaLabel = "Find an op";
    this.#search.addEventListener("input", () => this.#list());
    this.root = element("div", "pg-op-menu", this.#search, this.#groups);
    this.root.hidden = true;
    this.root.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.#setOpen(false);
      else if (event.key === "Enter" && event.target === this.#search) this.#best()?.click();
      else return;
      event.preventDefault();
    });
  }

  setMenu({ groups }: Menu): void {
    this.#menu = groups;
  }

  show(form: Form): void {
    this.#form = form;
    setText(this.opener, form.op);
  }

  #setOpen(isOpen: boolean): void {
    this.root.hidden = !isOpen;
    this.opener.ariaExpanded = String(isOpen);
    this.#search.value = "";
    this.#list();
    (isOpen ? this.#search : this.opener).focus({ preventScroll: true });
  }

  /** The shortest name, so that "log" gives log, and not log10. */
  #best(): HTMLElement | undefined {
    const length = (each: Element) => each.textContent!.length;
    return [...this.#groups.querySelectorAll("button")].sort((a, b) => length(a) - length(b))[0];
  }

  #list(): void {
    const wanted = this.#search.value.trim().toLowerCase();
    const rowOf = (title: string, names: string[], isBuiltIn: boolean) => {
      const buttons = names.filter((name) => name.toLowerCase().includes(wanted)).map((name) => {
        const each = button(name, "", () => {
          this.#setOpen(false);
          this.choose(isBuiltIn ? name : null);
        });
        each.ariaPressed = String(name === this.#form?.op && isBuiltIn === this.#form.isBuiltIn);
        return each;
      });
      const row = [element("span", "pg-eyebrow", title), element("div", "", ...buttons)];
      return buttons.length ? row : [];
    };
    const rows = [
      ...rowOf("Your function", this.#form?.own ? [this.#form.own] : [], false),
      ...this.#menu.flatMap(([title, names]) => rowOf(title, names, true)),
    ];
    const nothing = element("span", "pg-note", "No such op");
    this.#groups.replaceChildren(...rows.length ? rows : [nothing]);
  }
}
