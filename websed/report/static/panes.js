// What opens over the page: one test, one cause or one run.

/** @import { View } from "./address.js" */
/** @import { Attachment, Cause, Result } from "./data.js" */
/** @import { Child, Page } from "./elements.js" */
import { bugButtons, bugOfCause, bugOfTest } from "./bugs.js";
import { statusOf } from "./data.js";
import {
  badge,
  capitalised,
  cellsOfRuns,
  cellsOfTest,
  codeBox,
  durationText,
  facts,
  having,
  lineChart,
  linkTo,
  lookOf,
  make,
  outerLink,
  paged,
  platformMarks,
  plural,
  present,
  runAxis,
  runLink,
  testLink,
  thousands,
  viewOfTest,
} from "./elements.js";
import { flakinessText, platformChips, slowdownText } from "./tabs.js";

const FIRST_OF_A_CAUSE = 8; // tests, and messages
const LEAST_CHARTED = 0.005; // seconds
const SHORT_MESSAGE = 70; // characters, which a cause's line has room for
/** The lines of a traceback that say what went wrong. */
const TELLING_LINE = /^(?:[E>] {2,}|\s*(?:Caused by: )?[\w.$]*(?:Error|Exception)\b|\s*panic:)|\berror(?:\[\w+\])?:/;

/** @typedef {{title: string, body: Child[]}} Pane */

/** The pane that a view asks for, if any. @param {Page} page @param {View} view @returns {Pane | null} */
export function paneOf(page, view) {
  const { report } = page;
  if (view.run === undefined && view.test === undefined && view.cause === undefined) return null;
  const named = view.run === undefined ? report.judged : report.runs.findIndex((run) => run.name === view.run);
  const lost = named < 0 && make("p", "note warn", `This report does not hold run ${view.run}.`);
  if (view.test !== undefined) {
    const test = report.names.indexOf(view.test);
    if (test < 0) return { title: view.test, body: [make("p", "note warn", "No run of this report has that test.")] };
    return { title: view.test, body: [lost, ...testPane(page, test, lost ? report.judged : named, view.on)] };
  }
  if (lost) return { title: `Run ${view.run}`, body: [lost] };
  const cause = report.runs[named].causes.find((each) => String(each.number) === view.cause);
  if (!cause) return { title: capitalised(report.runName(named)), body: runPane(page, named) };
  const heading = facts(badge(cause.state), cause.size, runLink(page, named));
  return { title: cause.messages[0], body: [earlierRunNote(page, named), heading, ...causeBody(page, named, cause)] };
}

/** A result that is not from the judged run must never look as if it were. @param {Page} page @param {number} run */
function earlierRunNote(page, run) {
  const { judged, runs } = page.report;
  if (run === judged) return null;
  const back = `This is ${page.report.runName(run)}, ${plural(judged - run, "run")} before `;
  return make("p", "note info", back, runLink(page, judged), `, whose verdict is ${runs[judged].verdict}.`);
}

/** @param {Page} page @param {number} index */
function runPane(page, index) {
  const { report } = page;
  const run = report.runs[index];
  const [tone, symbol] = lookOf(run.verdict);
  const describe = (/** @type {number} */ each) => ({
    word: report.runs[each].verdict,
    view: { run: report.runs[each].name },
  });
  const changes = Object.entries(run.changes).flatMap(([change, tests]) => [
    make("h3", "", `${plural(tests.length, "test")} ${change}`),
    paged(tests, (test) => make("div", "test", testLink(page, test, index)), FIRST_OF_A_CAUSE),
  ]);
  return [
    report.runs.length > 1 && cellsOfRuns(page, describe, index),
    earlierRunNote(page, index),
    make("p", `outcome ${tone}`, make("b", "", `${symbol} ${capitalised(run.verdict)}`), " ", run.news),
    facts(run.time, ...run.labels.map(outerLink), run.facts),
    platformChips(page, index),
    ...run.problems.map((problem) => make("p", "note warn", problem)),
    run.causes.length > 0 && make("h3", "", run.causesText || "Causes"),
    run.causes.length > 0 &&
      make(
        "div",
        "causes",
        paged(run.causes, (cause) => causeLine(page, index, cause)),
      ),
    run.leftOut && make("p", "note info", run.leftOut),
    ...changes,
  ];
}

/** As page.jinja draws it. @param {Page} page @param {number} run @param {Cause} cause */
function causeLine(page, run, cause) {
  const parts = [
    badge(cause.state),
    make("span", "size", cause.size),
    make("span", "message", cause.messages[0]),
    make("span", "aside", cause.aside),
  ];
  const line = make("details", "cause", make("summary", "", ...parts), make("div", "body"));
  fillWhenOpened(page, line, run, cause);
  return line;
}

/** @param {Page} page @param {HTMLDetailsElement} line @param {number} run @param {Cause} cause */
export function fillWhenOpened(page, line, run, cause) {
  const fill = () => {
    line.ontoggle = null;
    line.lastElementChild?.replaceChildren(...present(causeBody(page, run, cause)));
  };
  if (line.open) fill();
  else line.ontoggle = fill;
}

/** @param {Page} page @param {number} run @param {Cause} cause @returns {Child[]} */
function causeBody(page, run, cause) {
  const { report } = page;
  const results = cause.results.map((index) => report.runs[run].results[index]);
  const byTest = Map.groupBy(
    results.filter(({ test }) => test >= 0),
    ({ test }) => test,
  );
  const view = { run: report.runs[run].name || undefined, cause: String(cause.number) };
  const row = (/** @type {[number, Result[]]} */ [test, own]) => {
    const isFlaky = run === report.judged && own.some(({ platform }) => report.course(test, platform).flakes);
    const message = cause.messages.length > 1 && make("span", "below", report.data.texts[own[0].message]);
    const title = make("span", "title", testLink(page, test, run, own[0].platform), isFlaky && badge("flaky"), message);
    return make(
      "div",
      "test",
      title,
      report.platforms.length > 1 && platformMarks(report, test, run, report.platformsOf(test)),
    );
  };
  // A failure with no name has no pane of its own, so each is shown here.
  const shown = results.filter((result, index) => !index || result.test < 0);
  const inSight = new Set(
    [...shown, ...[...byTest.values()].slice(0, FIRST_OF_A_CAUSE).map((own) => own[0])].map(
      ({ message }) => report.data.texts[message] || "No message",
    ),
  );
  const others = cause.messages.length > 1 ? cause.messages.filter((message) => !inSight.has(message)) : [];
  return [
    make(
      "div",
      "actions",
      historyOf(page, cause),
      bugButtons(page, view, () => bugOfCause(page, run, cause, view)),
    ),
    paged(shown, (result) => make("div", "", ...resultBody(page, run, result, true)), 2),
    (byTest.size > 1 || results.length > shown.length) && paged([...byTest], row, FIRST_OF_A_CAUSE),
    others.length > 0 && make("h3", "", plural(others.length, "other message")),
    paged(others, (message) => make("div", "failure message", message), FIRST_OF_A_CAUSE),
  ];
}

/** When a cause began, and what changed then. @param {Page} page @param {Cause} cause */
function historyOf(page, cause) {
  const lastGood =
    cause.lastGood !== null &&
    make("span", "", cause.since ? "last passed in " : "Last passed in ", runLink(page, cause.lastGood));
  return facts(
    capitalised(cause.since),
    lastGood,
    ...cause.differences.map(outerLink),
    ...(cause.issues.length ? cause.issues.flatMap((row) => [outerLink(row), row.beside]) : [cause.known]),
  );
}

/** A result's message, its details and its place in the log. @param {Page} page @param {number} run @param {Result} result @param {boolean} namesIt */
function resultBody(page, run, result, namesIt) {
  const { report } = page;
  const { texts, logs } = report.data;
  const platform = report.platforms[result.platform].name;
  const name = result.test >= 0 ? testLink(page, result.test, run, result.platform) : "The job";
  const subject = namesIt && make("span", "", name, platform && ` on ${platform}`);
  const where = `${logs[result.log] ?? ""}${result.line ? `, line ${thousands(result.line)}` : ""}`;
  const log = result.log >= 0 && outerLink({ text: where, url: report.logLink(result.log, result.line) });
  const message = texts[result.message];
  const ofCause = report.runs[run].causes[(result.cause ?? 0) - 1]?.messages[0];
  const isInLine = namesIt && message === ofCause && message.length <= SHORT_MESSAGE;
  const details = texts[result.details];
  const around = result.around && linesAround(result.around, result.line);
  const hasDetails = Boolean(details) && details !== message;
  return [
    result.problem && make("p", "", result.problem),
    !isInLine && message && make("p", "said", message),
    hasDetails && traceback(details),
    result.details < 0 && make("p", "note info", report.runs[run].leftOut),
    facts(subject, result.place, log),
    ...(result.attachments ?? []).map((each) => attachment(page, each)),
    around &&
      (hasDetails ? make("details", "around", make("summary", "", "Lines around it in the log"), around) : around),
  ];
}

/** A picture, which a click shows at its full size. Anything else is named. @param {Page} page @param {Attachment} attached */
function attachment(page, attached) {
  if (attached.picture === undefined) return facts(outerLink(attached), attached.note);
  const picture = having(make("img"), { src: page.report.data.pictures[attached.picture], alt: attached.text });
  const button = having(make("button", "picture", picture), { "aria-pressed": "false", title: "Full size" });
  button.onclick = () => having(button, { "aria-pressed": String(button.getAttribute("aria-pressed") === "false") });
  return make("div", "attached", button, facts(attached.text));
}

/** Details, with the lines that tell most marked, and scrolled to the first of them. @param {string} details */
function traceback(details) {
  const lines = details
    .split(/(?<=\n)/)
    .map((line) => (TELLING_LINE.test(line.slice(0, 300)) ? make("mark", "", line) : line));
  const box = codeBox(...lines);
  const first = box.querySelector("mark");
  if (first) requestAnimationFrame(() => box.scrollTo(0, first.offsetTop - box.clientHeight * 0.6));
  return box;
}

/** @param {{first: number, text: string}} around @param {number | null} marked */
function linesAround({ first, text }, marked) {
  const lines = text.split("\n").map((line, index) => {
    return having(make(first + index === marked ? "mark" : "span", "numbered", `${line}\n`), {
      "data-line": first + index,
    });
  });
  return codeBox(...lines);
}

/** @param {Page} page @param {number} test @param {number} run @param {string | undefined} on @returns {Child[]} */
function testPane(page, test, run, on) {
  const { report } = page;
  const platforms = report.platformsOf(test);
  const platform = platforms.find((each) => report.platforms[each].name === on) ?? report.worst(test, platforms, run);
  const course = report.course(test, platform);
  const result = report.result(test, platform, run);
  const cause = report.runs[run].causes.find(({ number }) => number === result?.cause);
  const view = viewOfTest(report, test, run, platform);
  const name = report.platforms[platform].name;
  const rows = platforms.flatMap((each) => [
    make("span", "", report.platforms[each].name),
    cellsOfTest(page, test, [each], each === platform ? run : undefined),
  ]);
  const status = statusOf(course.cells[run]);
  const [tone, symbol] = lookOf(status);
  const seconds = report.duration(test, platform, run);
  const took = seconds >= 0 && `Took ${report.runs[run].durationBytes < 3 ? "about " : ""}${durationText(seconds)}`;
  const log = !result && report.logLink(report.runs[run].platforms[platform]?.log ?? -1);
  const ofCause =
    cause && linkTo(page, { run: view.run, cause: String(cause.number) }, `Its cause strikes ${cause.size}`);
  const outcome = make(
    "p",
    `outcome ${tone}`,
    make("b", "", `${symbol} ${capitalised(status)}`),
    " in ",
    runLink(page, run),
    name && ` on ${name}`,
  );
  return [
    (report.runs.length > 1 || platforms.length > 1) && make("div", "matrix", ...rows, make("span"), runAxis(report)),
    earlierRunNote(page, run),
    make(
      "div",
      "actions",
      outcome,
      bugButtons(page, view, () => bugOfTest(page, test, run, platform, view)),
    ),
    facts(took, ofCause, log && outerLink({ text: "log", url: log })),
    cause && historyOf(page, cause),
    course.flakes > 0 && facts(badge("flaky"), flakinessText(course)),
    ...(result ? resultBody(page, run, result, false) : []),
    !result && status === "failed" && make("p", "note info", report.runs[run].leftOut),
    ...durationsOf(page, test, [platform, ...platforms.filter((each) => each !== platform)]),
    ...failuresOf(page, test, platforms),
  ];
}

/** A chart, in which the first platform stands out. @param {Page} page @param {number} test @param {number[]} platforms */
function durationsOf(page, test, platforms) {
  const { report } = page;
  const lines = platforms.map((platform) => report.runs.map((_, run) => report.duration(test, platform, run)));
  if (lines[0].filter(Number.isFinite).length < 2 || !lines.flat().some((seconds) => seconds >= LEAST_CHARTED))
    return [];
  const rises = report.data.slowdowns.filter((rise) => rise.test === test);
  const own = rises.find((rise) => rise.platform === platforms[0]);
  const others = rises.length > 1 && `and on ${plural(rises.length - 1, "other platform")}`;
  const label = platforms.length > 1 ? `Duration on ${report.platforms[platforms[0]].name}` : "Duration";
  const view = (/** @type {number} */ run) => viewOfTest(report, test, run, platforms[0]);
  return [
    make("h3", "", label),
    rises.length > 0 && facts(badge("slower"), slowdownText(report, own ?? rises[0]), others),
    lineChart(page, { lines, text: durationText, view, label, marked: own?.since }),
  ];
}

/** Each message that a test has failed with, newest first, and the runs that had it. @param {Page} page @param {number} test @param {number[]} platforms */
function failuresOf(page, test, platforms) {
  const { report } = page;
  const failures = [...report.runs.keys()].reverse().flatMap((run) =>
    platforms.flatMap((platform) => {
      const result = report.course(test, platform).cells[run] === "f" && report.result(test, platform, run);
      return result ? [{ run, platform, message: report.data.texts[result.message] || "No message" }] : [];
    }),
  );
  if (!failures.length || report.runs.length === 1) return [];
  const row = (/** @type {[string, typeof failures]} */ [message, own]) => {
    const links = [...Map.groupBy(own, ({ run }) => run)].map(([run, [{ platform }]]) => {
      return linkTo(page, viewOfTest(report, test, run, platform), report.runName(run));
    });
    return make("div", "failure", make("span", "message", message), facts(...links));
  };
  return [
    make("h3", "", "Failures"),
    paged([...Map.groupBy(failures, ({ message }) => message)], row, FIRST_OF_A_CAUSE),
  ];
}
