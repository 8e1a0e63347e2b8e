/** The parts of JupyterLab's interfaces that are used. */

export type Bundle = Record<string, string | undefined>;

export interface Renderer {
  node: HTMLElement;
  renderModel(model: { data: Bundle }): Promise<void>;
}

export interface NotebookPanel {
  context: { path: string; ready: Promise<void> };
  sessionContext: { ready: Promise<void> };
  content: {
    rendermime: { createRenderer(mimeType: string): Renderer };
    widgets: { model: { sharedModel: { getSource(): string } } }[];
    activeCellIndex: number;
    deselectAll(): void;
  };
}

export interface Application {
  restored: Promise<void>;
  shell: { currentWidget: unknown };
  commands: { execute(name: string): Promise<unknown> };
  docRegistry: {
    addWidgetExtension(factory: string, extension: { createNew(panel: NotebookPanel): void }): void;
  };
}
