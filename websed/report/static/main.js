// Brings each report on the page to life. Its top is already there, and reads without this.

/** @import { View } from "./address.js" */
/** @import { Report } from "./data.js" */
import { Address } from "./address.js";
import { openReport } from "./data.js";
import { button, having, leadingTo, make, plural, present } from "./elements.js";
import { fillWhenOpened, paneOf } from "./panes.js";
import { TABS, tabLink, verdictCells } from "./tabs.js";

const MOST_CAUSES_AT_FIRST = 25; // beyond which the search would be far down the page
const FIRST_CAUSES = 20;
const FOUND = "websed-find"; // in a fragment, from output/findable.py

/** One report, which draws whatever the address says. */
class ReportPage {
  #tabs = make("div", "tabs");
  #search = having(make("input"), {
    type: "search",
    placeholder: "Find a test or a message",
    "aria-label": "Find a test",
  });
  #list = make("div", "list");
  #pane = make("dialog", "pane");
  #drawn = { list: "", pane: "" };

  /** @param {HTMLElement} root @param {Report} report @param {Address} address */
  constructor(root, report, address) {
    this.root = root;
    this.report = report;
    this.address = address;
    this.#linkTheTop();
    this.#search.oninput = () =>
      this.show({ ...address.lists(), tab: "tests", find: this.#search.value || undefined }, "find" in address.read());
    this.#search.onkeydown = (event) => {
      if (event.key === "Enter") /** @type {HTMLElement | null} */ (this.#list.querySelector(".websed-name"))?.click();
    };
    this.#pane.onclick = (event) => {
      if (event.target === this.#pane) this.#pane.close(); // on the backdrop
    };
    this.#pane.onclose = () => this.#pane.open || this.show(address.lists());
    this.#pane.onkeydown = (event) => event.stopPropagation(); // a host's shortcuts must not act behind it
    const bar = make("div", "tab-bar", this.#tabs, report.data.tabs.includes("tests") && this.#search);
    root.querySelector(".websed-explorer")?.replaceChildren(...(report.data.tabs.length ? [bar, this.#list] : []));
    root.append(this.#pane);

    // A host that swaps its pages leaves this one behind.
    const follow = () => (root.isConnected ? this.#draw() : removeEventListener("popstate", follow));
    addEventListener("popstate", follow);
    this.#draw();
  }

  /** @param {View} view */
  show(view, replaces = false) {
    this.address.write(view, replaces);
    this.#draw();
  }

  #linkTheTop() {
    const { root, report } = this;
    if (report.runs.length > 1) root.querySelector(".websed-head")?.append(verdictCells(this, report.runs));
    for (const link of root.querySelectorAll("a")) {
      if (!link.dataset.view) continue;
      leadingTo(this, link, Object.fromEntries(new URLSearchParams(link.dataset.view)));
      link.addEventListener("click", () => this.#pane.open || this.#tabs.scrollIntoView({ block: "center" }));
    }
    const lines = /** @type {HTMLDetailsElement[]} */ ([...root.querySelectorAll(".websed-cause")]);
    for (const [index, line] of lines.entries())
      fillWhenOpened(this, line, report.judged, report.runs[report.judged].causes[index]);
    if (lines.length > MOST_CAUSES_AT_FIRST) foldAway(lines.slice(FIRST_CAUSES));
  }

  #draw() {
    const view = this.address.read();
    const lists = this.address.lists();
    const wanted = { list: JSON.stringify(lists), pane: JSON.stringify([view.run, view.cause, view.test, view.on]) };
    if (wanted.list !== this.#drawn.list) this.#drawList(lists);
    if (wanted.pane !== this.#drawn.pane) this.#drawPane(view);
    this.#drawn = wanted;
  }

  /** @param {View} view */
  #drawList(view) {
    const { tabs } = this.report.data;
    const asked = view.tab ?? (view.find || view.state ? "tests" : "");
    const tab = Object.hasOwn(TABS, asked) ? asked : tabs[0];
    if (!tab) return;
    const focus =
      this.root.contains(document.activeElement) && /** @type {HTMLElement} */ (document.activeElement).dataset.focus;
    if (this.#search.value !== (view.find ?? "")) this.#search.value = view.find ?? "";
    this.#tabs.replaceChildren(...tabs.map((each) => tabLink(this, each, each === tab)));
    this.#list.replaceChildren(...present(TABS[tab](this, view)));
    if (focus) /** @type {HTMLElement | null} */ (this.root.querySelector(`[data-focus="${focus}"]`))?.focus();
  }

  /** @param {View} view */
  #drawPane(view) {
    const content = paneOf(this, view);
    if (!content) return this.#pane.close();
    const wasOnCell = this.#pane.contains(document.activeElement) && document.activeElement?.closest(".websed-cells");
    const title = having(make("h2", "", content.title), { tabindex: -1 });
    const head = make(
      "div",
      "pane-head",
      title,
      button("Close", () => this.#pane.close()),
    );
    this.#pane.replaceChildren(make("div", "", head, ...content.body));
    this.#pane.setAttribute("aria-label", content.title);
    this.#pane.style.backgroundColor = backgroundBehind(this.root);
    if (!this.#pane.open) this.#pane.showModal();
    const cell = /** @type {HTMLElement | null} */ (this.#pane.querySelector(".websed-cells [aria-current]"));
    ((wasOnCell && cell) || title).focus();
  }
}

/** Puts lines of causes behind a button. They still print. @param {HTMLElement[]} lines */
function foldAway(lines) {
  const more = button(`Show ${plural(lines.length, "more cause")}`, () => {
    for (const line of lines) line.classList.remove("websed-folded");
    more.remove();
    lines[0].querySelector("summary")?.focus();
  });
  for (const line of lines) line.classList.add("websed-folded");
  lines.at(-1)?.after(more);
}

/** The host's own colour, light or dark. @param {Element | null} element @returns {string} */
function backgroundBehind(element) {
  if (!element) return "Canvas";
  const colour = getComputedStyle(element).backgroundColor;
  return colour.startsWith("rgb(") ? colour : backgroundBehind(element.parentElement);
}

/** @param {Element} element @param {number} position @returns {Promise<ReportPage[]>} */
async function started(element, position) {
  const root = /** @type {HTMLElement} */ (element);
  if ("started" in root.dataset) return [];
  root.dataset.started = "";
  try {
    const holder = /** @type {HTMLTemplateElement} */ (root.querySelector("template"));
    return [new ReportPage(root, await openReport(holder), new Address(position))];
  } catch (error) {
    root
      .querySelector(".websed-explorer")
      ?.replaceChildren(make("p", "note warn", `The runs and the tests cannot be shown: ${error}`));
    return [];
  }
}

/** Shows what a host's search has led to, in the first report that has it. @param {ReportPage[]} pages @param {string} fragment */
function showFound(pages, fragment) {
  const text = new URLSearchParams(fragment.slice(1)).get(FOUND);
  if (text === null) return;
  history.replaceState(history.state, "", location.href.split("#")[0]);
  const holder = pages.find(({ report }) => report.names.includes(text));
  if (holder) return holder.show({ test: text }, true);
  const page = pages.find(({ report }) => report.search(text).length) ?? pages[0];
  page.show({ tab: "tests", find: text }, true);
  page.root.querySelector(".websed-explorer")?.scrollIntoView({ block: "center" });
}

async function startAll() {
  const { hash, pathname } = location; // before Material rewrites the fragment
  const pages = (await Promise.all([...document.querySelectorAll(".websed-report")].map(started))).flat();
  if (!pages.length) return;
  showFound(pages, hash);
  // Material's instant navigation changes the fragment after a click, and with no event.
  const leaving = new AbortController();
  const follow = () => {
    if (!pages[0].root.isConnected) leaving.abort();
    else if (location.pathname === pathname) showFound(pages, location.hash); // else the next page is on its way
  };
  for (const type of ["hashchange", "click"])
    addEventListener(type, () => setTimeout(follow), { capture: true, signal: leaving.signal });
}

// A host may run this once for each report, and again for each page that it swaps in.
startAll();
