/**
 * A JupyterLab extension. A widget's output also holds a still picture and a text form, but once
 * the kernel is gone, ipywidgets shows an error in their place. This puts them back.
 */

import { element } from "../common/dom.ts";

const NAME = "kernel-playground"; // as in manifest.json
const WIDGET_VIEW = "application/vnd.jupyter.widget-view+json";
const LOADING_MS = 500; // a live widget comes sooner, so that its still does not flash by

// The parts of JupyterLab's interfaces that are used.
type Bundle = Record<string, string | undefined>;

interface Renderer {
  node: HTMLElement;
  renderModel(model: { data: Bundle }): Promise<void>;
}

interface NotebookPanel {
  content: { rendermime: { createRenderer(mimeType: string): Renderer } };
}

interface Application {
  docRegistry: {
    addWidgetExtension(factory: string, extension: { createNew(panel: NotebookPanel): void }): void;
  };
}

/** Null for an output with nothing to show, which is left to ipywidgets. */
function stillOf({ "image/png": png, "text/plain": text = "" }: Bundle): HTMLElement | null {
  if (!png && !/^(Workbench|OpExplorer)\b/.test(text)) return null;
  const picture = png
    ? Object.assign(element("img", ""), { src: `data:image/png;base64,${png}`, alt: text })
    : element("pre", "", text);
  const note = element("div", "", "As it was when the cell last ran. Run the cell to use it.");
  note.style.cssText = "color: var(--jp-ui-font-color2); font-size: var(--jp-ui-font-size0)";
  return element("div", `pg-still jp-Rendered${png ? "Image" : "Text"}`, picture, note);
}

/** The renderer's node holds either a live view, or bare text that says why it has none. */
function withStill(renderer: Renderer): Renderer {
  const { node } = renderer;
  const render = renderer.renderModel.bind(renderer);
  let still: HTMLElement | null = null;
  const cover = () => still && !node.childElementCount && node.replaceChildren(still);
  const observer = new MutationObserver(cover);
  renderer.renderModel = (model) => {
    still = stillOf(model.data);
    setTimeout(() => {
      cover();
      observer.observe(node, { childList: true });
    }, LOADING_MS);
    return render(model);
  };
  return renderer;
}

function activate({ docRegistry }: Application): void {
  docRegistry.addWidgetExtension("Notebook", {
    // ipywidgets replaces its renderer's factory for each notebook, so wrap what calls the factory.
    createNew({ content: { rendermime } }) {
      const create = rendermime.createRenderer.bind(rendermime);
      rendermime.createRenderer = (type) =>
        type === WIDGET_VIEW ? withStill(create(type)) : create(type);
    },
  });
}

// JupyterLab loads a module federation container. One that shares no modules is only this.
const plugin = { id: `${NAME}:stills`, autoStart: true, activate };
const host = globalThis as { _JUPYTERLAB?: Record<string, unknown> };
(host._JUPYTERLAB ??= {})[NAME] = {
  init() {},
  get: () => Promise.resolve(() => ({ __esModule: true, default: plugin })),
};
