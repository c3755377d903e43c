// Keeps what a reader is looking at in the page's address, so that it can be sent, and Back works.

/** @typedef {Partial<Record<"tab" | "find" | "state" | "platform" | "run" | "cause" | "test" | "on", string>>} View */

const LIST_KEYS = /** @type {const} */ (["tab", "find", "state", "platform"]);
const PANE_KEYS = /** @type {const} */ (["run", "cause", "test", "on"]);

export class Address {
  /** @param {number} position Of the report among those of its page. Each but the first has its own keys. */
  constructor(position) {
    this.prefix = position ? `${position + 1}.` : "";
    // Material and Zensical rewrite the fragment as the reader scrolls. Elsewhere a query could spoil a signed URL.
    this.part = document.querySelector("[data-md-component]")
      ? /** @type {const} */ ("search")
      : /** @type {const} */ ("hash");
  }

  /** @returns {View} */
  read() {
    const given = new URLSearchParams(location[this.part].slice(1));
    const keys = [...LIST_KEYS, ...PANE_KEYS].filter((key) => given.has(this.prefix + key));
    return Object.fromEntries(keys.map((key) => [key, given.get(this.prefix + key)]));
  }

  /** The view of the lists, with no pane open. @returns {View} */
  lists() {
    const view = this.read();
    for (const key of PANE_KEYS) delete view[key];
    return view;
  }

  /** The whole URL of a view. What it says of other reports stays. @param {View} view */
  of(view) {
    const url = new URL(location.href);
    const values = new URLSearchParams(url[this.part].includes("=") ? url[this.part].slice(1) : "");
    for (const key of [...LIST_KEYS, ...PANE_KEYS]) {
      values.delete(this.prefix + key);
      if (view[key] !== undefined) values.set(this.prefix + key, view[key]);
    }
    url.hash = "";
    url[this.part] = values.toString();
    return url.href;
  }

  /** @param {View} view @param {boolean} replaces Whether Back passes over the present view. */
  write(view, replaces) {
    const url = this.of(view);
    if (url !== location.href) history[replaces ? "replaceState" : "pushState"](history.state, "", url);
  }
}
