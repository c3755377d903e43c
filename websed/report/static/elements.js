// The small pieces that the tabs and the panes are made of. A value only ever becomes a text node or an attribute.

/** @import { Address, View } from "./address.js" */
/** @import { Label, Report } from "./data.js" */
import { statusOf } from "./data.js";

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {object} Page One report on a page.
 * @property {Report} report
 * @property {Address} address
 * @property {(view: View, replaces?: boolean) => void} show
 */

const FIRST_ROWS = 50;
const MORE_ROWS = 200;

/** The tone and the symbol of each status, verdict and state. @type {Record<string, [string, string]>} */
const LOOKS = {
  passed: ["good", "✓"],
  fixed: ["good", "✓"],
  "no longer fails": ["good", "✓"],
  "passed on a retry": ["warn", "≈"],
  flaky: ["warn", "≈"],
  failed: ["bad", "✗"],
  new: ["bad", "✗"],
  older: ["quiet", "✗"],
  known: ["quiet", "✗"],
  broken: ["warn", "⚠"],
  stale: ["warn", "⚠"],
  slower: ["warn", "↗"],
  skipped: ["quiet", "○"],
  added: ["info", "+"],
};

/** @param {string} word */
export const lookOf = (word) => LOOKS[word] ?? ["none", "–"];

/** @param {number} number */
export const thousands = (number) => number.toLocaleString("en");

/** @param {number} count @param {string} noun */
export const plural = (count, noun) =>
  `${thousands(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number | null} seconds */
export function durationText(seconds) {
  if (seconds === null || Number.isNaN(seconds)) return "";
  if (seconds < 0.9995) return seconds < 0.0005 ? "<1 ms" : `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.5) return `${Number(seconds.toPrecision(3))} s`;
  const [whole, large, small] =
    seconds < 3599.5 ? [Math.round(seconds), "min", "s"] : [Math.round(seconds / 60), "h", "min"];
  return `${Math.floor(whole / 60)} ${large}${whole % 60 ? ` ${whole % 60} ${small}` : ""}`;
}

/**
 * An element. Each of its classes is given WebSed's prefix.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function make(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes.replace(/\S+/g, "websed-$&");
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
export const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/** @template {Element} Kind @param {Kind} element @param {Record<string, string | number>} attributes */
export function having(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** Short facts in a row, with a dot between them. @param {Child[]} children */
export const facts = (...children) => make("p", "facts", ...present(children).map((child) => make("span", "", child)));

/** @param {string} word @param {string} [text] */
export function badge(word, text = word) {
  const [tone, symbol] = lookOf(word);
  return make("span", `badge ${tone}`, `${symbol} ${text}`.trim());
}

/** @param {string} text @param {(event: MouseEvent) => void} onclick */
export const button = (text, onclick) => Object.assign(make("button", "button", text), { type: "button", onclick });

/** A text that may be long, in a box that the keyboard can scroll. @param {Child[]} children */
export const codeBox = (...children) => having(make("pre", "code", ...children), { tabindex: 0 });

/** A link out of the report, or just its text. @param {Label} label */
export const outerLink = ({ text, url }) => (url ? having(make("a", "", text), { href: url }) : text);

/**
 * Makes an element a link to a view. One that opens a pane leaves the lists as they are.
 * @param {Page} page @param {HTMLAnchorElement} element @param {View} view
 */
export function leadingTo(page, element, view) {
  element.href = page.address.of(view);
  element.onclick = (event) => {
    event.stopPropagation(); // or a host's instant navigation would take the click
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    page.show(view.tab ? view : { ...page.address.lists(), ...view });
  };
  return element;
}

/** @param {Page} page @param {View} view @param {Child[]} children */
export const linkTo = (page, view, ...children) => leadingTo(page, make("a", "", ...children), view);

/** @param {Page} page @param {number} run */
export const runLink = (page, run) => linkTo(page, { run: page.report.runs[run].name }, page.report.runName(run));

/** A link names its run, so that it means the same on tomorrow's page. @param {Report} report @param {number} test @param {number} run @param {number} [platform] @returns {View} */
export function viewOfTest(report, test, run, platform) {
  const on = platform === undefined ? "" : report.platforms[platform].name;
  return { test: report.names[test], run: report.runs[run].name || undefined, on: on || undefined };
}

/** @param {Page} page @param {number} test @param {number} run @param {number} [platform] */
export function testLink(page, test, run, platform) {
  return leadingTo(page, make("a", "name", page.report.names[test]), viewOfTest(page.report, test, run, platform));
}

/**
 * A link for each run, in a row. It is one stop for Tab, and the arrow keys move within it.
 * @param {Page} page
 * @param {(run: number) => {word: string, view: View, text?: string}} describe
 * @param {number} [chosen]
 */
export function cellsOfRuns(page, describe, chosen) {
  const cells = page.report.runs.map((_, run) => {
    const { word, view, text = word } = describe(run);
    const [tone, symbol] = lookOf(word);
    const title = `${capitalised(page.report.runName(run))}: ${text}`;
    const cell = having(make("a", tone, tone === "good" || tone === "none" ? "" : symbol), {
      title,
      "aria-label": title,
    });
    cell.tabIndex = run === (chosen ?? page.report.judged) ? 0 : -1;
    if (run === chosen) cell.setAttribute("aria-current", "true");
    return leadingTo(page, cell, view);
  });
  const row = make("span", "cells", ...cells);
  row.style.setProperty("--runs", String(cells.length));
  row.onkeydown = (event) => {
    const at = cells.indexOf(/** @type {HTMLAnchorElement} */ (event.target));
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: cells.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    cells[next]?.focus();
  };
  return row;
}

/** A test's worst result in each run, on those platforms. @param {Page} page @param {number} test @param {number[]} platforms @param {number} [chosen] */
export function cellsOfTest(page, test, platforms, chosen) {
  const { report } = page;
  const describe = (/** @type {number} */ run) => {
    const platform = report.worst(test, platforms, run);
    return { word: statusOf(report.course(test, platform).cells[run]), view: viewOfTest(report, test, run, platform) };
  };
  return cellsOfRuns(page, describe, chosen);
}

/** A mark for each platform, with what a test did there. @param {Report} report @param {number} test @param {number} run @param {number[]} platforms */
export function platformMarks(report, test, run, platforms) {
  const marks = platforms.map((platform) => {
    const { name } = report.platforms[platform];
    const status = statusOf(report.course(test, platform).cells[run]);
    const title = name ? `${status} on ${name}` : status;
    const text = report.platforms.length === 1 ? status : platforms.length > 4 ? "" : name;
    return having(badge(status, text), { title, role: "img", "aria-label": title });
  });
  return make("span", "marks", ...marks);
}

/** The first items, and a button for more. @template Item @param {Item[]} items @param {(item: Item) => Node} draw @param {number} [first] */
export function paged(items, draw, first = FIRST_ROWS) {
  const list = make("div", "rows");
  const more = button("", () => {
    const next = list.childElementCount;
    add(MORE_ROWS);
    /** @type {HTMLElement | null} */ (list.children[next].querySelector("a, summary"))?.focus();
  });
  const add = (/** @type {number} */ count) => {
    list.append(...items.slice(list.childElementCount, list.childElementCount + count).map(draw));
    const left = items.length - list.childElementCount;
    more.textContent =
      left > MORE_ROWS ? `Show ${MORE_ROWS} more of ${thousands(left)}` : `Show ${thousands(left)} more`;
    more.hidden = !left;
  };
  add(first);
  return make("div", "paged", list, more);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const element = having(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  element.append(...children);
  return element;
}

/** The names of the first run and the last, below a chart. @param {Report} report */
export function runAxis(report) {
  const ends = new Set([0, report.judged]);
  return make("span", "axis", ...[...ends].map((run) => make("span", "", report.runs[run].name)));
}

/**
 * Lines over the runs. The first is drawn strongly, and each of its points is a link.
 * @param {Page} page
 * @param {{lines: number[][], text: (value: number) => string, view: (run: number) => View, label: string, low?: number, marked?: number}} chart
 */
export function lineChart(page, { lines, text, view, label, low = 0, marked }) {
  const { report } = page;
  const high = Math.max(low + 0.001, ...lines.flat().filter(Number.isFinite));
  const x = (/** @type {number} */ run) => `${((run + 0.5) / report.runs.length) * 100}%`;
  const y = (/** @type {number} */ value) => `${100 - ((value - low) / (high - low)) * 100}%`;
  const picture = shape("svg", { role: "img", "aria-label": label });
  for (const level of [low, (low + high) / 2, high]) {
    picture.append(shape("line", { class: "websed-level", x1: 0, x2: "100%", y1: y(level), y2: y(level) }));
    picture.append(shape("text", { x: -8, y: y(level), dy: ".35em" }, level ? text(level) : "0"));
  }
  if (marked !== undefined)
    picture.append(shape("line", { class: "websed-rise", x1: x(marked), x2: x(marked), y1: 0, y2: "100%" }));
  lines.forEach((values, index) => {
    const group = shape("g", { class: index ? "websed-faint" : "websed-strong" });
    const known = [...values.keys()].filter((run) => Number.isFinite(values[run]));
    known.forEach((run, at) => {
      const before = known[Math.max(at - 1, 0)];
      group.append(shape("line", { x1: x(before), y1: y(values[before]), x2: x(run), y2: y(values[run]) }));
      if (index) return;
      const title = shape("title", {}, `${capitalised(report.runName(run))}: ${text(values[run])}`);
      const point = shape("circle", { cx: x(run), cy: y(values[run]), r: 3 }, title);
      point.onclick = () => page.show({ ...page.address.lists(), ...view(run) });
      group.append(point);
    });
    if (index) picture.prepend(group);
    else picture.append(group);
  });
  return make("div", "lines-chart", picture, runAxis(report));
}
