/** Small helpers for building a view. */

/** Makes an element. Strings become text nodes, so nothing that a user wrote is read as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const result = document.createElement(tag);
  result.className = className;
  result.append(...children);
  return result;
}

export function button(label: string, hint: string, onClick: () => void): HTMLButtonElement {
  const result = element("button", "pg-button", label);
  result.type = "button";
  result.title = hint;
  result.addEventListener("click", onClick);
  return result;
}

export function slider(label: string, onInput: (value: number) => void): HTMLInputElement {
  const result = element("input", "pg-slider");
  result.type = "range";
  result.ariaLabel = label;
  result.addEventListener("input", () => onInput(result.valueAsNumber));
  return result;
}

/** On Enter, or on leaving a changed field. In JupyterLab, Enter brings no `change` event. */
export function onCommit(field: HTMLInputElement, listener: () => void): void {
  field.addEventListener("change", listener);
  field.addEventListener("keydown", ({ key }) => key === "Enter" && listener());
}

/** Leaves the children alone if they are already these, since moving one takes its focus. */
export function setChildren(parent: Element, children: Element[]): void {
  for (const child of [...parent.children]) {
    if (!children.includes(child)) child.remove();
  }
  children.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}

/** Leaves the same text alone, so that a selection in it stays and it is not announced again. */
export function setText(node: Element, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

/** Keeps keys from JupyterLab, where `b` would insert a cell. Ctrl-S still saves. */
export function keepKeysInside(host: HTMLElement): void {
  host.tabIndex = -1;
  // JupyterLab's bindings match whatever has the focus, before it looks at any ancestor.
  host.addEventListener("focusin", ({ target }) => {
    (target as HTMLElement).dataset.lmSuppressShortcuts = "true";
  });
  host.addEventListener("keydown", (event) => {
    if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      host.parentElement?.dispatchEvent(new KeyboardEvent("keydown", event));
    } else if (event.key === "Escape" && !event.defaultPrevented) {
      host.parentElement?.closest<HTMLElement>("[tabindex]")?.focus();
    }
  });
}
