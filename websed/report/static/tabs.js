// The lists below the causes: runs, tests, flaky tests, slow tests and coverage.

/** @import { View } from "./address.js" */
/** @import { Report, Summary } from "./data.js" */
/** @import { Child, Page } from "./elements.js" */
import {
  badge,
  capitalised,
  cellsOfRuns,
  cellsOfTest,
  durationText,
  facts,
  having,
  leadingTo,
  lineChart,
  linkTo,
  make,
  outerLink,
  paged,
  platformMarks,
  plural,
  runAxis,
  runLink,
  testLink,
  thousands,
} from "./elements.js";

/** The states that tests can be chosen by. Those of the first kind are listed first, in this order. */
const URGENT_STATES = ["new", "failed", "flaky", "fixed", "has failed", "no result"];
const STATES = [...URGENT_STATES, "added", "gone", "skipped", "passed"];
const LEAST_SCALE = 8; // failures, so that a single one does not tower
const FIRST_RUNS = 10;
const FIRST_SLOWEST = 10;

/** @type {Record<string, (page: Page, view: View) => Child[]>} */
export const TABS = { runs: runsTab, tests: testsTab, flaky: flakyTab, slow: slowTab, coverage: coverageTab };

/** @param {Page} page */
function runsTab(page) {
  const { report } = page;
  const most = report.runs.reduce((most, run) => Math.max(most, run.failed), LEAST_SCALE);
  const bars = verdictCells(page, report.runs);
  bars.classList.add("websed-failures");
  report.runs.forEach((run, index) => {
    const bar = /** @type {HTMLElement} */ (bars.children[index]);
    bar.style.setProperty("--share", String(run.failed / most));
    bar.replaceChildren(make("span", "", run.failed ? thousands(run.failed) : bar.textContent));
  });
  const platforms = report.platforms.flatMap(({ name }, platform) => {
    const summaries = report.runs.map((run) => run.platforms[platform]);
    const cells = verdictCells(page, summaries);
    summaries.forEach((summary, run) => {
      if (summary?.failed && summary.failed < 1000) cells.children[run].textContent = String(summary.failed);
    });
    return [make("span", "", name), cells];
  });
  const row = (/** @type {number} */ index) => {
    const run = report.runs[index];
    const about = facts(
      run.causesText || run.counts,
      !run.causesText && run.causes[0]?.messages[0].slice(0, 80),
      ...run.labels.map(outerLink),
    );
    return make("div", "run", badge(run.verdict), runLink(page, index), about, make("span", "aside", run.time));
  };
  return [
    make(
      "div",
      "matrix",
      make("span", "", "Failures"),
      bars,
      ...(report.platforms.length > 1 ? platforms : []),
      make("span"),
      runAxis(report),
    ),
    paged([...report.runs.keys()].reverse(), row, FIRST_RUNS),
  ];
}

/** @param {Page} page @param {(Summary | null)[]} summaries One for each run. */
export function verdictCells(page, summaries) {
  return cellsOfRuns(page, (run) => {
    const summary = summaries[run];
    const text = summary ? `${summary.verdict}; ${summary.counts}` : "no result";
    return { word: summary?.verdict ?? "no result", text, view: { run: page.report.runs[run].name } };
  });
}

/** For each test, a bit for each of the STATES that it has on any of those platforms. @param {Report} report @param {number[]} platforms */
function stateBits(report, platforms) {
  const ofCourse = report.data.courses.map((course) =>
    course.states.reduce((bits, state) => bits | (1 << STATES.indexOf(state)), 0),
  );
  const bits = new Uint16Array(report.names.length);
  for (const platform of platforms) {
    const { tests, courses } = report.platforms[platform];
    for (let place = 0; place < tests.length; place++) bits[tests[place]] |= ofCourse[courses[place]];
  }
  return bits;
}

/** @param {Page} page @param {View} view */
function testsTab(page, view) {
  const { report } = page;
  const named = report.platforms.findIndex(({ name }) => name === view.platform);
  const platforms = named < 0 ? [...report.platforms.keys()] : [named];
  const bits = stateBits(report, platforms);
  const counts = STATES.map(() => 0);
  const wanted = STATES.indexOf(view.state ?? "");
  /** @type {number[][]} */
  const byUrgency = [...URGENT_STATES.map(() => []), []];
  let total = 0;
  for (const test of report.search(view.find ?? "")) {
    // A test that went before the judged run has no state, and is listed only if it is searched for.
    if (!bits[test] && !(view.find && platforms.some((platform) => report.places[platform][test] >= 0))) continue;
    total++;
    for (let state = 0; state < STATES.length; state++) counts[state] += (bits[test] >> state) & 1;
    const first = 31 - Math.clz32(bits[test] & -bits[test]);
    if (wanted < 0 || (bits[test] >> wanted) & 1) (byUrgency[first] ?? byUrgency[URGENT_STATES.length]).push(test);
  }
  const found = /** @type {number[]} */ ([]).concat(...byUrgency);

  const choice = (/** @type {string | undefined} */ state, /** @type {number} */ count) => {
    const link = make("a", "choice", `${capitalised(state ?? "all")} `, make("b", "", thousands(count)));
    having(link, { "aria-current": String(state === STATES[wanted]), "data-focus": `state ${state}` });
    return leadingTo(page, link, { ...view, tab: "tests", state });
  };
  const choices = STATES.map((state, index) => (counts[index] > 0 || index === wanted) && choice(state, counts[index]));
  const select = make(
    "select",
    "",
    new Option("All platforms", ""),
    ...report.platforms.map(({ name }) => new Option(name, name)),
  );
  having(select, { "aria-label": "Platform", "data-focus": "platform" }).selectedIndex = named + 1;
  select.onchange = () => page.show({ ...view, tab: "tests", platform: select.value || undefined });
  return [
    make("div", "choices", choice(undefined, total), ...choices, report.platforms.length > 1 && select),
    found.length ? paged(found, (test) => testRow(page, test, platforms)) : make("p", "empty", "No test fits."),
  ];
}

/** One test, with a mark for each platform and a cell for each run. @param {Page} page @param {number} test @param {number[]} among @param {Child} [note] @param {number} [on] The platform that its pane opens on. */
function testRow(page, test, among, note, on) {
  const { report } = page;
  const platforms = report.platformsOf(test).filter((platform) => among.includes(platform));
  const states = new Set(platforms.flatMap((platform) => report.course(test, platform).states));
  const tags = ["new", "flaky", "fixed", "added", "gone"]
    .filter((state) => states.has(state))
    .map((state) => badge(state));
  const result = report.result(test, report.worst(test, platforms, report.judged), report.judged);
  const below = note || (result && report.data.texts[result.message]);
  const title = make(
    "span",
    "title",
    testLink(page, test, report.judged, on),
    ...tags,
    below && make("span", "below", below),
  );
  const cells = report.runs.length > 1 && cellsWhenInSight(page, test, platforms);
  const took = make("span", "aside", durationText(longest(report, test, platforms)));
  return make("div", "test", title, platformMarks(report, test, report.judged, platforms), cells, took);
}

/**
 * A list is drawn again at each key of a search, and cells are most of its cost.
 * @param {Page} page @param {number} test @param {number[]} platforms
 */
function cellsWhenInSight(page, test, platforms) {
  const room = make("span", "cells");
  room.style.setProperty("--runs", String(page.report.runs.length));
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      const cells = cellsOfTest(page, test, platforms);
      /** @type {HTMLElement} */ (cells.lastChild).tabIndex = -1; // the keyboard reaches them in the test's pane
      room.replaceWith(cells);
    },
    { rootMargin: "200px" },
  );
  observer.observe(room);
  return room;
}

/** A test's longest duration in the judged run, or NaN. @param {Report} report @param {number} test @param {number[]} platforms */
function longest(report, test, platforms) {
  let most = NaN;
  for (const platform of platforms) {
    const seconds = report.duration(test, platform, report.judged);
    if (seconds > most || Number.isNaN(most)) most = seconds;
  }
  return most;
}

/** @param {Page} page */
function flakyTab(page) {
  const { report } = page;
  const all = [...report.platforms.keys()];
  const bits = stateBits(report, all);
  const flaky = [...report.names.keys()]
    .filter((test) => (bits[test] >> STATES.indexOf("flaky")) & 1)
    .map((test) => {
      const courses = report
        .platformsOf(test)
        .map((platform) => ({ test, platform, ...report.course(test, platform) }));
      return courses.reduce((worst, course) => (course.flakes > worst.flakes ? course : worst));
    })
    .sort((one, other) => other.flakes - one.flakes);
  if (!flaky.length) return [make("p", "empty", "No test is flaky.")];
  return [paged(flaky, (each) => testRow(page, each.test, all, flakinessText(each), each.platform))];
}

/** @param {{flakes: number, passesNeeded: number}} course */
export const flakinessText = ({ flakes, passesNeeded }) =>
  `${plural(flakes, "flake")}; mended after ${plural(passesNeeded, "more pass")}`;

/** @param {Page} page */
function slowTab(page) {
  const { report } = page;
  const all = [...report.platforms.keys()];
  const seconds = report.names.map((_, test) => longest(report, test, all));
  const timed = [...seconds.keys()]
    .filter((test) => seconds[test] >= 0)
    .sort((one, other) => seconds[other] - seconds[one]);
  const slower = [...new Map(report.data.slowdowns.toReversed().map((rise) => [rise.test, rise])).values()];
  slower.sort((one, other) => other.now - other.before - (one.now - one.before));
  return [
    slower.length > 0 && make("h2", "", "Have become slower"),
    paged(slower, (rise) => testRow(page, rise.test, all, slowdownText(report, rise), rise.platform), FIRST_SLOWEST),
    make("h2", "", "Slowest"),
    paged(timed, (test) => testRow(page, test, all), FIRST_SLOWEST),
  ];
}

/** @param {Report} report @param {import("./data.js").Slowdown} rise */
export function slowdownText(report, rise) {
  const on = report.platforms.length > 1 ? ` on ${report.platforms[rise.platform].name}` : "";
  return `${durationText(rise.before)} → ${durationText(rise.now)}${on}, since ${report.runName(rise.since)}`;
}

/** @param {Page} page */
function coverageTab(page) {
  const { report } = page;
  const text = (/** @type {number} */ percent) => `${percent.toFixed(1)}%`;
  const ofPlatforms = report.platforms.map(({ name }, platform) => ({
    name,
    summaries: report.runs.map((run) => run.platforms[platform]),
  }));
  const series = [{ name: "All lines", summaries: report.runs }, ...(ofPlatforms.length > 1 ? ofPlatforms : [])];
  const charts = series.map(({ name, summaries }) => {
    const values = summaries.map((summary) => summary?.coverage ?? NaN);
    const known = values.filter(Number.isFinite);
    if (!known.length) return null;
    const now = Number.isFinite(values[report.judged])
      ? text(values[report.judged])
      : `not known in ${report.runName(report.judged)}`;
    const view = (/** @type {number} */ run) => ({ run: report.runs[run].name });
    const chart = {
      lines: [values],
      text,
      view,
      label: `${name}: coverage in each run`,
      low: Math.max(Math.floor(Math.min(...known) - 1), 0),
    };
    return make("div", "", make("h2", "", `${name}: ${now}`), values.length > 1 && lineChart(page, chart));
  });
  return [make("div", "charts", ...charts)];
}

/** The chips of a run's platforms. @param {Page} page @param {number} run */
export function platformChips(page, run) {
  const chips = page.report.platforms.map(({ name }, platform) => {
    const summary = page.report.runs[run].platforms[platform];
    if (!name || !summary) return null;
    const log = page.report.logLink(summary.log);
    return make(
      "span",
      "platform",
      make("b", "", name),
      badge(summary.verdict, summary.brief),
      log && outerLink({ text: "log", url: log }),
    );
  });
  return make("p", "platforms", ...chips);
}

/** @param {Page} page @param {string} tab @param {boolean} isShown */
export function tabLink(page, tab, isShown) {
  return having(linkTo(page, { tab }, capitalised(tab)), {
    "aria-current": String(isShown),
    "data-focus": `tab ${tab}`,
  });
}
