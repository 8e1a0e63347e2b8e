/** The JupyterLab extension. */

import { runLaunchedCell } from "./first_run.ts";
import type { Application } from "./jupyterlab.ts";
import { showStills } from "./stills.ts";

const NAME = "kernel-playground"; // as in manifest.json

function activate(app: Application): void {
  app.docRegistry.addWidgetExtension("Notebook", {
    createNew(panel) {
      showStills(panel);
      runLaunchedCell(app, panel);
    },
  });
}

// JupyterLab loads a module federation container. One that shares no modules is only this.
const plugin = { id: `${NAME}:notebooks`, autoStart: true, activate };
const host = globalThis as { _JUPYTERLAB?: Record<string, unknown> };
(host._JUPYTERLAB ??= {})[NAME] = {
  init() {},
  get: () => Promise.resolve(() => ({ __esModule: true, default: plugin })),
};
