/**
 * A widget's output also holds a still picture and a text form, but once the kernel is gone,
 * ipywidgets shows an error in their place. This puts them back.
 */

import { element } from "../common/dom.ts";
import type { Bundle, NotebookPanel, Renderer } from "./jupyterlab.ts";

const WIDGET_VIEW = "application/vnd.jupyter.widget-view+json";
const LOADING_MS = 500; // a live widget comes sooner, so that its still does not flash by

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

/** ipywidgets replaces its renderer's factory for each notebook, so wrap what calls the factory. */
export function showStills({ content: { rendermime } }: NotebookPanel): void {
  const create = rendermime.createRenderer.bind(rendermime);
  rendermime.createRenderer = (type) =>
    type === WIDGET_VIEW ? withStill(create(type)) : create(type);
}
