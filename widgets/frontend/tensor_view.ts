/** The TensorView's view: one panel. */

import type { RenderProps } from "@anywidget/types";
import { element, keepKeysInside, setChildren } from "./common/dom.ts";
import { Requests } from "./common/waiting.ts";
import { Panels } from "./pictures/panels.ts";
import type { PanelRequest, PictureHeader } from "./pictures/protocol.ts";

function render({ model, el }: RenderProps): () => void {
  const root = element("div", "pg-widget pg-tensor-view");
  const requests = new Requests<PanelRequest>(model);
  const panels = new Panels((request) => requests.send(request));
  const receive = (header: PictureHeader, buffers: DataView[]) => {
    const panel = panels.receive(header, buffers);
    panel.onPick = (selected) => panel.mark({ selected });
    setChildren(root, [panel.root]);
  };
  keepKeysInside(root);
  el.append(root);
  model.on("msg:custom", receive);
  requests.send({ type: "resend" });
  return () => {
    model.off("msg:custom", receive);
    panels.keep([]);
  };
}

export default { render };
