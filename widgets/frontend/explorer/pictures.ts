/** The pictures: the values, the gradients, and one input's Jacobians. */

import { Choice } from "../common/choice.ts";
import { button, element, setChildren, setText } from "../common/dom.ts";
import { Panels } from "../pictures/panels.ts";
import type { Request, Scene } from "./protocol.ts";

class Section {
  readonly root: HTMLElement;
  readonly note = element("span", "pg-note");
  readonly row = element("div", "pg-picture-row");

  constructor(title: string, before: Element[] = [], after: Element[] = []) {
    const heading = element("span", "pg-eyebrow", title);
    const head = element("div", "pg-section-head", heading, ...before, this.note, ...after);
    this.root = element("section", "pg-section", head, this.row);
  }

  show(pictures: Element[], note: string): void {
    setChildren(this.row, pictures);
    setText(this.note, note);
    this.note.title = note;
    this.root.hidden = !pictures.length && !note;
    this.root.style.setProperty("--count", `${pictures.length}`);
  }
}

export class Pictures {
  readonly panels: Panels;
  readonly values = new Section("Values");
  readonly gradients: Section;
  readonly jacobians: Section;
  readonly #by: Choice<string>;
  readonly #unpick: HTMLElement;

  constructor(readonly send: (request: Request) => void) {
    this.panels = new Panels(send);
    this.#by = new Choice("Jacobian by", (input) => send({ type: "by", input }));
    this.#unpick = button("Back to ones", "Show the gradients for a dy of ones", () => {
      send({ type: "pick", panel: "", index: null });
    });
    this.#unpick.classList.add("pg-link");
    this.gradients = new Section("Gradients", [], [this.#unpick]);
    this.jacobians = new Section("Jacobian", [this.#by.root]);
  }

  show({ groups, marks, jacobians, by, isPicked }: Scene): void {
    const { inputs, output, gradients } = groups;
    const titles = Object.values(groups).flatMap((each) => each.titles);
    const pickable = jacobians.length ? [...output.titles, ...groups.jacobians.titles] : [];
    this.panels.keep(titles);
    for (const title of titles) {
      const panel = this.panels.get(title);
      panel.mark(new Map(marks).get(title) ?? {});
      panel.onPick = pickable.includes(title)
        ? (index) => this.send({ type: "pick", panel: title, index })
        : undefined;
    }
    const roots = (titles: string[]) => titles.map((title) => this.panels.get(title).root);
    const hint = isPicked ? "what it depends on is lit" : "click an element of the output";
    this.values.show(roots([...inputs.titles, ...output.titles]), pickable.length ? hint : "");
    this.gradients.show(roots(gradients.titles), gradients.titles.length ? gradients.note : "");
    this.jacobians.show(roots(groups.jacobians.titles), groups.jacobians.note);
    this.#unpick.hidden = !isPicked;
    this.#by.show(jacobians.map((name) => [name, `by ${name}`]), by);
    this.#by.root.hidden = jacobians.length < 2;
  }

  /** `isCurrent` says whether the scene is of all that the viewer has done. */
  dim({ groups, stale }: Scene, isCurrent: boolean): void {
    for (const title of Object.values(groups).flatMap((each) => each.titles)) {
      this.panels.get(title).stale = !isCurrent || stale.includes(title);
    }
  }
}
