/** Changes one input: its shape, a preset, or a file. */

import { Choice } from "../common/choice.ts";
import { button, element, onCommit, setText } from "../common/dom.ts";
import type { Input, Send } from "./protocol.ts";

const PIECE = 2_000_000; // bytes; Jupyter's server drops a connection that sends 10 MB at once
const LARGEST_UPLOAD = 150_000_000; // Python's limit: past it, the first piece gets the refusal

export class InputForm {
  readonly root: HTMLElement;
  readonly #name = element("strong", "");
  readonly #shape = element("input", "pg-field");
  readonly #sources = new Choice<string>("Values", (source) => {
    // Going back to what was given or uploaded brings its own shape back too.
    if (["given", "uploaded"].includes(source)) this.#isShapeChosen.delete(this.#input!.name);
    this.#choose(source);
  });
  readonly #file = element("input", "");
  #input?: Input;
  #isShapeChosen = new Set<string>();

  constructor(readonly send: Send, onClose: () => void) {
    this.#shape.ariaLabel = "Shape";
    this.#shape.placeholder = "scalar";
    this.#shape.spellcheck = false;
    onCommit(this.#shape, () => {
      this.#isShapeChosen.add(this.#input!.name);
      this.#choose(this.#input!.source);
    });
    this.#file.type = "file";
    this.#file.accept = ".png,.jpg,.jpeg,.npy";
    this.#file.hidden = true;
    this.#file.addEventListener("change", async () => {
      await this.#upload(this.#input!.name, this.#file.files![0]);
      this.#file.value = "";
    });
    const close = button("×", "Close", onClose);
    close.classList.add("pg-close");
    close.ariaLabel = "Close";
    const upload = button("Upload…", "A PNG, a JPEG or a .npy file", () => this.#file.click());
    this.root = element(
      "section",
      "pg-input-form",
      element("div", "", this.#name, "shape", this.#shape, upload, this.#file, close),
      this.#sources.root,
    );
    this.root.ariaLabel = "Change an input";
  }

  /** Until `isCurrent`, Python's shape is older than the one in the field. */
  show(input: Input | undefined, isCurrent: boolean): void {
    const before = this.#input;
    this.#input = input;
    this.root.hidden = !input;
    if (!input) return;
    setText(this.#name, input.name);
    const isTyping = this.#shape.matches(":focus") && String(before?.shape) === String(input.shape);
    if (before?.name !== input.name || (isCurrent && !isTyping)) {
      this.#shape.value = input.shape.join(", ");
    }
    this.#sources.show(
      input.sources.map((each) => [each, each]),
      input.isResampled ? null : input.source,
    );
  }

  #choose(source: string): void {
    const { name } = this.#input!;
    const shape = this.#isShapeChosen.has(name) ? this.#shape.value : null;
    this.send({ type: "input", input: name, source, shape });
  }

  async #upload(input: string, file: File): Promise<void> {
    const { name, size } = file;
    const end = size > LARGEST_UPLOAD ? 1 : Math.max(size, 1);
    this.#isShapeChosen.delete(input);
    for (let offset = 0; offset < end; offset += PIECE) {
      const piece = await file.slice(offset, offset + PIECE).arrayBuffer();
      this.send({ type: "upload", input, file: name, size, offset }, [piece]);
    }
  }
}
