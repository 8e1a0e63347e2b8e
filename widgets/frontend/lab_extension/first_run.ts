/**
 * Runs the cell that `kernel-playground FILE` wrote, so that the page opens on a live Workbench.
 * The command gives the cell's code, so nothing else that a notebook holds can be run this way.
 */

import type { Application, NotebookPanel } from "./jupyterlab.ts";

export async function runLaunchedCell(app: Application, panel: NotebookPanel): Promise<void> {
  const config = JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "{}");
  const run: { path: string; code: string } | undefined = config.kernelPlaygroundRun;
  if (run?.path !== panel.context.path) return;
  await Promise.all([app.restored, panel.context.ready, panel.sessionContext.ready]);
  const { content } = panel;
  const index = content.widgets.findIndex((c) => c.model.sharedModel.getSource() === run.code);
  // The command runs whatever is selected in the current notebook.
  if (index < 0 || app.shell.currentWidget !== panel) return;
  content.deselectAll();
  content.activeCellIndex = index;
  await app.commands.execute("notebook:run-cell");
}
