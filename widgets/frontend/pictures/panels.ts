/** A view's panels, by title: the other end of Python's `Panels`. */

import { Grid } from "./grid.ts";
import { Overlay } from "./overlay.ts";
import { Panel } from "./panel.ts";
import type { PanelRequest, PictureHeader, SlopesMessage } from "./protocol.ts";

export class Panels {
  readonly #panels = new Map<string, Panel>();

  constructor(readonly send: (request: PanelRequest) => void) {}

  /** Makes it if need be. The caller puts its `root` in the page. */
  get(title: string): Panel {
    if (!this.#panels.has(title)) {
      const panel = new Panel(title, (look) => this.send({ type: "look", panel: title, ...look }));
      this.#panels.set(title, panel);
    }
    return this.#panels.get(title)!;
  }

  receive(header: PictureHeader, buffers: DataView[]): Panel {
    const panel = this.get(header.panel);
    panel.draw(new Grid(header, buffers));
    return panel;
  }

  receiveSlopes({ panel, over }: SlopesMessage, buffers: DataView[]): void {
    this.#panels.get(panel)?.overlay(over && new Overlay(over, buffers));
  }

  /** Forgets the other panels. */
  keep(titles: string[]): void {
    for (const [title, panel] of this.#panels) {
      if (titles.includes(title)) continue;
      panel.destroy();
      this.#panels.delete(title);
    }
  }
}
