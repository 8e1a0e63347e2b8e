/** The page of the backward kernels that are derived for CUDA C. One's own stand in the kernel. */

import { button, setText } from "../common/dom.ts";
import type { Host, Tab } from "./tabs.ts";

const LIST = new Intl.ListFormat("en-GB");

export class BackwardPage {
  readonly #takeOver = button("Take over", "Append it to the kernel, to edit it there", () => {
    const source = `${this.host.draft().source.trimEnd()}\n\n`;
    this.host.edit({ source: `${source}${this.tab.editor.text}\n` });
    this.goTo(source.split("\n").length);
  });

  constructor(
    readonly tab: Tab,
    readonly host: Host,
    readonly goTo: (line: number) => void,
  ) {
    tab.actions.append(this.#takeOver);
  }

  refresh(): void {
    const { setup, texts } = this.host.state;
    const { editor, note, page } = this.tab;
    const floats = setup?.inputs.filter((each) => each.gradientPanel) ?? [];
    const [derived, written] = [true, false].map((isDerived) =>
      LIST.format(floats.filter((x) => (x.writtenIn === null) === isDerived).map((x) => x.name))
    );
    if (texts?.derived) editor.setText(texts.derived[0]?.[1] ?? "");
    const isFresh = !!texts?.derived && texts.draft === this.host.draft().id;
    page.dataset.stale = String(!isFresh);
    editor.root.hidden = !derived;
    const parts = [
      derived && `Derived for ${derived}, and follows the kernel.`,
      written && `The kernel's own #pragma backward covers ${written}.`,
    ];
    setText(note, parts.join(" ").trim());
    this.#takeOver.hidden = !derived || !/^#pragma backward /m.test(editor.text);
    this.#takeOver.disabled = !isFresh;
  }
}
