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

/** Leaves the children alone if they are already these, since moving one takes its focus. */
export function setChildren(parent: Element, children: Element[]): void {
  for (const child of [...parent.children]) {
    if (!children.includes(child)) child.remove();
  }
  children.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}

/** Keeps keys from JupyterLab, where `b` would insert a cell. Ctrl-S still saves. */
export function keepKeysInside(host: HTMLElement): void {
  host.tabIndex = -1;
  host.dataset.lmSuppressShortcuts = "true";
  host.addEventListener("keydown", (event) => {
    if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      host.parentElement?.dispatchEvent(new KeyboardEvent("keydown", event));
    } else if (event.key === "Escape") {
      host.parentElement?.closest<HTMLElement>("[tabindex]")?.focus();
    }
  });
}
