// Copies a cause or a test as a bug report, in Markdown. Each value stands in code, where it can mention no one.

/** @import { View } from "./address.js" */
/** @import { Cause, Report, Result } from "./data.js" */
/** @import { Page } from "./elements.js" */
import { statusOf } from "./data.js";
import { button, having, make, thousands } from "./elements.js";

const MOST_LISTED = 20;
const LONGEST_DETAILS = 40_000; // GitHub takes an issue of 65,536 characters

/** @param {Page} page @param {View} view @param {() => string} bugReport */
export function bugButtons(page, view, bugReport) {
  const link = copyButton("Copy link", () => page.address.of(view));
  return make("span", "buttons", copyButton("Copy bug report", bugReport), link);
}

/** @param {string} label @param {() => string} text */
function copyButton(label, text) {
  const element = button(label, async () => {
    element.textContent = (await copied(text(), element)) ? "✓ Copied" : "Could not copy";
    setTimeout(() => element.replaceChildren(label), 2000);
  });
  return having(element, { "aria-live": "polite" });
}

/** @param {string} text @param {HTMLElement} beside */
async function copied(text, beside) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A wiki on plain HTTP has no clipboard object.
    const area = make("textarea", "unseen", text);
    beside.after(area);
    area.select();
    const isDone = document.execCommand("copy");
    area.remove();
    beside.focus();
    return isDone;
  }
}

/** More backticks than the text has in a row. @param {string} text @param {number} least */
function backticks(text, least) {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** @param {string} text */
function code(text) {
  const padding = text.includes("`") ? " " : "";
  return [backticks(text, 1), text.replace(/\s+/g, " "), backticks(text, 1)].join(padding);
}

/** @param {string} text */
const fenced = (text) => `${backticks(text, 3)}text\n${text}\n${backticks(text, 3)}`;

/** @param {{text: string, url: string | null}} label */
const labelText = ({ text, url }) => (url ? `[${code(text)}](<${url}>)` : code(text));

/** @param {string[]} items */
function listed(items) {
  const more = items.length > MOST_LISTED ? [`and ${thousands(items.length - MOST_LISTED)} more`] : [];
  return [...items.slice(0, MOST_LISTED), ...more].map((item) => `- ${item}`).join("\n");
}

/** @param {Page} page @param {number} run @param {Cause} cause @param {View} view */
export function bugOfCause(page, run, cause, view) {
  const { report } = page;
  const results = cause.results.map((index) => report.runs[run].results[index]);
  const tests = [...Map.groupBy(results, ({ test }) => test)].map(([test, own]) => {
    return `${test < 0 ? "The run" : code(report.names[test])}${onPlatforms(
      report,
      own.map(({ platform }) => platform),
    )}`;
  });
  const messages = cause.messages.length > 1 ? ["**Messages**", listed(cause.messages.map(code))] : [];
  return bugText(page, run, view, code(cause.messages[0]), cause, results[0], [
    "**What fails**",
    listed(tests),
    ...messages,
  ]);
}

/** @param {Page} page @param {number} test @param {number} run @param {number} platform @param {View} view */
export function bugOfTest(page, test, run, platform, view) {
  const { report } = page;
  const letter = report.course(test, platform).cells[run];
  const alike = report.platformsOf(test).filter((each) => report.course(test, each).cells[run] === letter);
  const result = report.result(test, platform, run);
  const cause = report.runs[run].causes.find(({ number }) => number === result?.cause);
  const message = result && report.data.texts[result.message];
  const heading = `${code(report.names[test])}: ${statusOf(letter)}${onPlatforms(report, alike)}`;
  return bugText(page, run, view, heading, cause, result, message ? [fenced(message)] : []);
}

/** @param {Report} report @param {number[]} platforms */
function onPlatforms(report, platforms) {
  const names = [...new Set(platforms)].map((platform) => report.platforms[platform].name).filter(Boolean);
  return names.length ? ` on ${names.map(code).join(", ")}` : "";
}

/**
 * @param {Page} page @param {number} run @param {View} view @param {string} heading
 * @param {Cause | undefined} cause @param {Result | undefined} result @param {string[]} paragraphs
 */
function bugText(page, run, view, heading, cause, result, paragraphs) {
  const { report } = page;
  const { name, time, labels } = report.runs[run];
  const log = result && report.logLink(result.log, result.line);
  const facts = {
    Run: [report.data.title && code(report.data.title), name && code(name), time, ...labels.map(labelText)]
      .filter(Boolean)
      .join(", "),
    Failing: cause?.since && code(cause.since),
    "Last passed": cause && cause.lastGood !== null && code(report.runName(cause.lastGood)),
    Changed: cause?.differences.map(labelText).join(", "),
    Known: cause?.known && code(cause.known),
    Place: result?.place && code(result.place),
    Log: log && `<${new URL(log, location.href)}>`,
    Report: `<${page.address.of(view)}>`,
  };
  const lines = Object.entries(facts).flatMap(([label, text]) => (text ? [`**${label}:** ${text}`] : []));
  const details = (result && report.data.texts[result.details]) || result?.around?.text || "";
  const half = LONGEST_DETAILS / 2;
  const kept = details.length > LONGEST_DETAILS ? `${details.slice(0, half)}\n[…]\n${details.slice(-half)}` : details;
  return `${[`### ${heading}`, listed(lines), ...paragraphs, ...(kept ? ["**Details**", fenced(kept)] : [])].join("\n\n")}\n`;
}
