/** The op's name, which opens a menu of all ops that can be searched. */

import { button, element, setText } from "../common/dom.ts";
import type { Form, Menu } from "./protocol.ts";
import { rank } from "./search.ts";

export class OpMenu {
  readonly opener = button("", "Choose an op", () => this.#setOpen(Boolean(this.root.hidden)));
  readonly root: HTMLElement;
  readonly #search = element("input", "pg-field");
  readonly #groups = element("div", "pg-op-groups");
  #menu: Menu["groups"] = [];
  #form?: Form;
  /** What Enter chooses. */
  #best?: HTMLElement;

  constructor(readonly choose: (op: string | null) => void) {
    this.opener.classList.add("pg-op-name");
    this.#search.placeholder = this.#search.ariaLabel = "Find an op";
    this.#search.addEventListener("input", () => this.#list());
    this.root = element("div", "pg-op-menu", this.#search, this.#groups);
    this.root.hidden = true;
    this.root.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.#setOpen(false);
      else if (event.key === "Enter" && event.target === this.#search) this.#best?.click();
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

  #list(): void {
    const typed = this.#search.value.trim();
    const rowOf = (title: string, names: string[], isBuiltIn: boolean) => {
      const buttons = names.filter((name) => rank(name, typed) < Infinity).map((name) => {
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
    const rankOf = (each: Element) => rank(each.textContent!, typed);
    const found = typed ? [...this.#groups.querySelectorAll("button")] : [];
    [this.#best] = found.sort((a, b) => rankOf(a) - rankOf(b));
    this.#best?.classList.add("pg-best");
  }
}
