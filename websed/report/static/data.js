// Opens the data that page_data.py packs, and looks things up in it. All judgements were made there.

/**
 * @typedef {"passed" | "failed" | "broken" | "stale"} Verdict
 * @typedef {{text: string, url: string | null}} Label
 * @typedef {Label & {picture?: number, note?: string}} Attachment With an index of the pictures, or why it has none.
 *
 * @typedef {object} Summary The verdict on a run, or on one platform of it.
 * @property {Verdict} verdict
 * @property {number} failed
 * @property {string} counts
 * @property {string} brief Beside a platform's name.
 * @property {number | null} coverage
 * @property {number} log
 *
 * @typedef {object} Result One that has something to say: a failure, a retry or a skip.
 * @property {number} platform
 * @property {number} test An index of the names, or -1 if it has none.
 * @property {number} message An index of the texts.
 * @property {number} details The same, or -1 if they were left out.
 * @property {number} log
 * @property {number | null} line
 * @property {number} [cause]
 * @property {string} [place] The file and line of the test's own code.
 * @property {Attachment[]} [attachments]
 * @property {string} [problem] Of a broken record: what is wrong, where its message says why.
 * @property {{first: number, text: string}} [around] The lines of the log around `line`.
 *
 * @typedef {object} Cause
 * @property {number} number
 * @property {"broken" | "new" | "failed" | "older" | "known" | "flaky"} state
 * @property {string} size
 * @property {string[]} messages
 * @property {string} since
 * @property {string} known
 * @property {{text: string, url: string | null, beside: string}[]} issues
 * @property {string} aside What its line says beside the message.
 * @property {number | null} lastGood
 * @property {Label[]} differences
 * @property {number[]} results Indexes of its run's results.
 *
 * @typedef {object} RunFacts
 * @property {string} name
 * @property {string} title What to call it, if not by its name.
 * @property {string} time
 * @property {string} news
 * @property {string} facts
 * @property {string} causesText
 * @property {string[]} problems
 * @property {Label[]} labels
 * @property {(Summary | null)[]} platforms
 * @property {Result[]} results
 * @property {Cause[]} causes
 * @property {Record<string, number[]>} changes The tests that were fixed, added or gone.
 * @property {number} durationBytes How many of the eight bytes of each duration are there.
 * @property {string} leftOut
 * @typedef {Summary & RunFacts} Run
 *
 * @typedef {{cells: string, states: string[], flakes: number, passesNeeded: number}} Course
 * @typedef {{name: string, tests: number[], courses: number[]}} Platform
 * @typedef {{test: number, platform: number, since: number, before: number, now: number}} Slowdown
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string[]} tabs
 * @property {string[]} names
 * @property {Record<number, string>} keywords What else a test is found by: its suite and its owner.
 * @property {string[]} texts
 * @property {string[]} pictures Each is a `data:` URL.
 * @property {string[]} logs The path of each.
 * @property {Course[]} courses
 * @property {Platform[]} platforms
 * @property {Run[]} runs
 * @property {Slowdown[]} slowdowns
 */

/** What a test did in one run, by its letter in a course. The worst is first. @type {Record<string, string>} */
const STATUSES = {
  f: "failed",
  r: "passed on a retry",
  p: "passed",
  i: "no longer fails",
  s: "skipped",
  n: "no result",
};
const WORST_FIRST = Object.keys(STATUSES);

/** @param {string} letter */
export const statusOf = (letter) => STATUSES[letter];

/** @param {string} base64 */
async function inflated(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {HTMLTemplateElement} holder */
export async function openReport(holder) {
  const [json, durations] = await Promise.all([
    inflated(holder.dataset.json ?? ""),
    inflated(holder.dataset.durations ?? ""),
  ]);
  // The host has made a link of each log that its readers can reach.
  const links = [...holder.content.children].map((log) => log.querySelector("a")?.getAttribute("href") ?? null);
  return new Report(JSON.parse(new TextDecoder().decode(json)), durations, links);
}

/** Tests, platforms and runs are indexes throughout. */
export class Report {
  #durations;
  #links;
  #float = new DataView(new ArrayBuffer(8));
  /** @type {Map<number, Map<number, Result>>} */
  #results = new Map();
  /** @type {string[] | undefined} */
  #searched;

  /**
   * @param {Data} data
   * @param {Uint8Array} durations
   * @param {(string | null)[]} links
   */
  constructor(data, durations, links) {
    this.data = data;
    this.runs = data.runs;
    this.names = data.names;
    this.platforms = data.platforms;
    this.judged = data.runs.length - 1;
    this.#durations = durations;
    this.#links = links;
    /** For each platform, the place of each test among its own, or -1. */
    this.places = data.platforms.map((platform) => {
      const places = new Int32Array(data.names.length).fill(-1);
      platform.tests.forEach((test, place) => {
        places[test] = place;
      });
      return places;
    });
    let end = 0;
    this.starts = data.platforms.map((platform) =>
      data.runs.map((run) => {
        const start = end;
        end += platform.tests.length * run.durationBytes;
        return start;
      }),
    );
  }

  /** @param {number} run */
  runName(run) {
    const { name, title } = this.runs[run];
    return title || (name ? `run ${name}` : "this run");
  }

  /** The platforms that have ever run a test. @param {number} test */
  platformsOf(test) {
    return [...this.platforms.keys()].filter((platform) => this.places[platform][test] >= 0);
  }

  /** @param {number} test @param {number} platform */
  course(test, platform) {
    return this.data.courses[this.platforms[platform].courses[this.places[platform][test]]];
  }

  /** Of those platforms, the one on which a test did worst in a run. @param {number} test @param {number[]} platforms @param {number} run */
  worst(test, platforms, run) {
    const rank = (/** @type {number} */ platform) => WORST_FIRST.indexOf(this.course(test, platform).cells[run]);
    return platforms.reduce((worst, platform) => (rank(platform) < rank(worst) ? platform : worst));
  }

  /** In seconds, or NaN. @param {number} test @param {number} platform @param {number} run */
  duration(test, platform, run) {
    const place = this.places[platform][test];
    if (place < 0) return NaN;
    const size = this.platforms[platform].tests.length;
    const bytes = this.runs[run].durationBytes;
    this.#float.setFloat64(0, 0);
    for (let byte = 0; byte < bytes; byte++) {
      this.#float.setUint8(byte, this.#durations[this.starts[platform][run] + byte * size + place]);
    }
    this.#float.setUint8(bytes, 0x80); // halfway through what was cut off
    return this.#float.getFloat64(0);
  }

  /** @param {number} test @param {number} platform @param {number} run */
  result(test, platform, run) {
    const key = (/** @type {{test: number, platform: number}} */ of) => of.test * this.platforms.length + of.platform;
    if (!this.#results.has(run))
      this.#results.set(run, new Map(this.runs[run].results.map((each) => [key(each), each])));
    return this.#results.get(run)?.get(key({ test, platform }));
  }

  /** @param {number} log @param {number | null} [line] */
  logLink(log, line) {
    const link = this.#links[log];
    return link && line && !link.includes("#") ? `${link}#L${line}` : link;
  }

  /** The tests that have every word in their name, suite or owner, or in a message of any run. @param {string} query */
  search(query) {
    let found = this.names.map((_, test) => test);
    for (const word of query.toLowerCase().split(/\s+/).filter(Boolean)) {
      this.#searched ??= this.#textsToSearch();
      const texts = this.#searched;
      found = found.filter((test) => texts[test].includes(word));
    }
    return found;
  }

  #textsToSearch() {
    const texts = this.names.map((name) => name.toLowerCase());
    for (const [test, words] of Object.entries(this.data.keywords)) texts[Number(test)] += `\n${words.toLowerCase()}`;
    for (const [test, results] of Map.groupBy(
      this.runs.flatMap((run) => run.results),
      ({ test }) => test,
    )) {
      if (test < 0) continue;
      for (const message of new Set(results.map(({ message }) => message)))
        texts[test] += `\n${this.data.texts[message].toLowerCase()}`;
    }
    return texts;
  }
}
