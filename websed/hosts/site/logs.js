// Shows a log at the lines that the address names, from the parts that logs.py cut.
// It imports nothing and is loaded as a classic script, since a browser loads no module from disk.
(() => {
  // biome-ignore lint/suspicious/noRedundantUseStrict: a classic script is not strict by itself
  "use strict";

  /**
   * How text looks after the escape sequences so far. A colour is in CSS.
   * @typedef {{bold?: boolean, dim?: boolean, italic?: boolean, underline?: boolean, inverse?: boolean,
   *   colour?: string, background?: string}} Pen
   */

  const CONTEXT = 200; // lines that are shown on each side of the one asked for, at least
  // As in matching/chunks.py: a note of Jenkins, or a sequence of ECMA-48. The group has the codes of a style.
  const SEQUENCE =
    // biome-ignore lint/suspicious/noControlCharactersInRegex: escape sequences are made of them
    /\x1b(?:\[8mha:[^\x1b]*\x1b\[0m|\[([\d;:]*)m|\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])/;
  /** @type {Record<number, Pen>} */
  const CHANGES = {
    1: { bold: true },
    2: { dim: true },
    3: { italic: true },
    4: { underline: true },
    7: { inverse: true },
    22: { bold: false, dim: false },
    23: { italic: false },
    24: { underline: false },
    27: { inverse: false },
    39: { colour: "" },
    49: { background: "" },
  };

  /** @param {string} id */
  const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const list = byId("lines");
  const status = byId("status");
  const earlier = byId("earlier");
  const later = byId("later");
  const box = /** @type {HTMLInputElement} */ (byId("go"));
  const starts = (list.dataset.starts ?? "").split(" ").map(Number); // ends with the line after the last
  const partCount = starts.length - 1;
  const lineCount = starts[partCount] - 1;

  let shown = { from: 0, to: 0 }; // parts; `to` is the first that is not shown
  let marked = { anchor: 0, focus: 0 }; // lines; `focus` is the end that the keys move
  let queue = Promise.resolve();

  list.style.setProperty("--digits", `${String(lineCount).length}ch`);
  history.scrollRestoration = "manual"; // other parts may be shown than last time
  inTurn(openAddress);
  addEventListener("hashchange", () => inTurn(openAddress));
  earlier.addEventListener("click", () => inTurn(() => extend(shown.from - 1, shown.to, starts[shown.from])));
  later.addEventListener("click", () => inTurn(() => extend(shown.from, shown.to + 1, starts[shown.to] - 1)));

  box.addEventListener("keydown", (event) => {
    const numbers = box.value.replaceAll(",", "").match(/\d+/g);
    if (event.key !== "Enter" || !numbers) return;
    event.preventDefault();
    goTo(`#L${numbers.slice(0, 2).join("-L")}`);
  });

  document.addEventListener("click", (event) => {
    const link = event.target;
    if (!(link instanceof HTMLAnchorElement) || !link.hash || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (list.contains(link)) inTurn(() => choose(Number(link.textContent), event.shiftKey));
    else goTo(link.hash);
  });

  list.addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    inTurn(() => choose(inLog(Number(document.activeElement?.textContent) + step), event.shiftKey));
  });

  /**
   * Runs a task after those before it, so that parts arrive in order, and says so if it fails.
   * @param {() => Promise<void>} task
   */
  function inTurn(task) {
    queue = queue.then(task).catch(() => {
      status.textContent = "A part of the log could not be loaded. Reload the page, or open the raw file.";
    });
  }

  /** @param {string} hash */
  function goTo(hash) {
    if (hash === location.hash) inTurn(openAddress);
    else location.hash = hash;
  }

  /** Shows and marks the lines of `#L12` or `#L12-L30`, or else shows the start. */
  async function openAddress() {
    if (!lineCount) return;
    const [, one, other = one] = /^#L(\d+)(?:-L?(\d+))?$/.exec(location.hash) ?? ["", "0"];
    const [first, last] = [Number(one), Number(other)].sort((a, b) => a - b);
    const line = inLog(first);
    await show(partOf(line - CONTEXT), partOf(line + CONTEXT) + 1);
    // Another line must not pass for the one that a link means.
    const isThere = line === first;
    status.textContent = first > lineCount ? `The log has no line ${first.toLocaleString("en")}.` : "";
    marked = isThere ? { anchor: inLog(last), focus: line } : { anchor: 0, focus: 0 };
    mark();
    scrollBy(0, rowOf(line).getBoundingClientRect().top - innerHeight / 3);
    if (isThere) numberOf(line).focus({ preventScroll: true });
  }

  /**
   * Marks a line, or all from the last one chosen, and puts that in the address.
   * @param {number} line
   * @param {boolean} isRange
   */
  async function choose(line, isRange) {
    await show(Math.min(shown.from, partOf(line)), Math.max(shown.to, partOf(line) + 1));
    marked = { anchor: (isRange && marked.anchor) || line, focus: line };
    const [first, last] = markedRange();
    history.replaceState(null, "", first === last ? `#L${first}` : `#L${first}-L${last}`);
    mark();
    numberOf(line).focus({ preventScroll: true });
    numberOf(line).scrollIntoView({ block: "nearest" });
  }

  /**
   * Shows more parts, while the line at the old edge stays where it is on the screen.
   * @param {number} from
   * @param {number} to
   * @param {number} edge
   */
  async function extend(from, to, edge) {
    if (from < 0 || to > partCount) return;
    const top = rowOf(edge).getBoundingClientRect().top;
    await show(from, to);
    mark();
    scrollBy(0, rowOf(edge).getBoundingClientRect().top - top);
    numberOf(edge).focus({ preventScroll: true });
  }

  /**
   * Shows these parts. Those that are shown already stay, if they overlap.
   * @param {number} from
   * @param {number} to
   */
  async function show(from, to) {
    const overlaps = from < shown.to && to > shown.from;
    const kept = overlaps ? shown : { from: to, to };
    const [before, after] = await Promise.all([rowsOfParts(from, kept.from), rowsOfParts(kept.to, to)]);
    if (!overlaps) list.replaceChildren();
    list.prepend(...before);
    list.append(...after);
    shown = { from: Math.min(from, kept.from), to: Math.max(to, kept.to) };
    offer(earlier, "earlier", starts[shown.from] - 1);
    offer(later, "later", lineCount + 1 - starts[shown.to]);
  }

  /**
   * @param {HTMLElement} button
   * @param {string} side
   * @param {number} count of the lines that are not shown on that side
   */
  function offer(button, side, count) {
    button.hidden = !count;
    button.textContent = `Show ${side} lines (${count.toLocaleString("en")} more)`;
  }

  function mark() {
    for (const row of list.querySelectorAll(".marked")) row.classList.remove("marked");
    const [first, last] = markedRange();
    const end = Math.min(last + 1, starts[shown.to]);
    for (let line = Math.max(first, starts[shown.from]); line < end; line++) rowOf(line).classList.add("marked");
    // Tab stops at one number, not at thousands.
    list.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    numberOf(Math.min(Math.max(marked.focus, starts[shown.from]), starts[shown.to] - 1)).tabIndex = 0;
  }

  function markedRange() {
    return [marked.anchor, marked.focus].sort((a, b) => a - b);
  }

  /** @param {number} line */
  function inLog(line) {
    return Math.min(Math.max(line, 1), lineCount);
  }

  /** @param {number} line */
  function partOf(line) {
    return starts.findIndex((start) => start > inLog(line)) - 1;
  }

  /** @param {number} line */
  function rowOf(line) {
    return list.children[line - starts[shown.from]];
  }

  /** @param {number} line */
  function numberOf(line) {
    return /** @type {HTMLElement} */ (rowOf(line).firstChild);
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  function rowsOfParts(from, to) {
    const parts = Array.from({ length: Math.max(to - from, 0) }, (_, index) => from + index);
    return Promise.all(parts.map(async (part) => rowsOf(await linesOf(part), starts[part])));
  }

  /** @param {number} part */
  async function linesOf(part) {
    const script = document.createElement("script");
    script.src = `${starts[part]}.js?${list.dataset.version}`;
    await new Promise((resolve, reject) => {
      script.onload = resolve;
      script.onerror = reject;
      document.head.append(script);
    }).finally(() => script.remove());
    const packed = Uint8Array.from(atob(script.dataset.lines ?? ""), (character) => character.charCodeAt(0));
    const text = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
    // A log that is still being written may have grown since the page was made.
    return text.split("\n").slice(0, starts[part + 1] - starts[part]);
  }

  /**
   * @param {string[]} lines
   * @param {number} firstNumber
   */
  function rowsOf(lines, firstNumber) {
    const rows = new DocumentFragment();
    /** @type {Pen} */
    let pen = {};
    lines.forEach((line, index) => {
      const row = rows.appendChild(document.createElement("div"));
      const number = row.appendChild(document.createElement("a"));
      number.textContent = String(firstNumber + index);
      number.href = `#L${firstNumber + index}`;
      number.tabIndex = -1;
      // Texts and sequences take turns. A sequence that is not a style leaves `undefined`.
      line.split(SEQUENCE).forEach((piece, position) => {
        if (position % 2) pen = piece === undefined ? pen : changed(pen, piece);
        else if (piece) row.append(written(piece, pen));
      });
    });
    return rows;
  }

  /**
   * The pen after a sequence such as `1;31`. Codes that hide text or make it blink are passed over.
   * @param {Pen} pen
   * @param {string} sequence
   */
  function changed(pen, sequence) {
    const codes = sequence.split(";");
    while (codes.length) {
      const [code, ...own] = (codes.shift() ?? "").split(":").map(Number);
      const side = code < 40 || (code >= 90 && code < 100) ? "colour" : "background";
      if (code === 38 || code === 48 || code === 58) {
        const [kind, ...values] = own.length ? own : codes.splice(0, codes[0] === "5" ? 2 : 4).map(Number);
        const colour = kind === 5 ? numberedColour(values[0]) : exactColour(values.slice(-3));
        if (code !== 58) pen = { ...pen, [side]: colour }; // 58 is for the underline
      } else if ([3, 4, 9, 10].includes(Math.floor(code / 10)) && code % 10 < 8) {
        pen = { ...pen, [side]: numberedColour(code % 10) };
      } else {
        pen = code ? { ...pen, ...CHANGES[code] } : {};
      }
    }
    return pen;
  }

  /**
   * One of xterm's 256 colours: 16 by name, a cube of 216, and 24 greys.
   * @param {number} number
   */
  function numberedColour(number) {
    if (number < 16) return `var(--ansi-${number % 8})`;
    if (number >= 232) return exactColour(Array(3).fill(8 + (number - 232) * 10));
    const steps = [36, 6, 1].map((size) => Math.floor((number - 16) / size) % 6);
    return exactColour(steps.map((step) => step && 55 + step * 40));
  }

  /**
   * A colour, drawn towards that of the text, since it was chosen for another paper.
   * @param {number[]} channels
   */
  function exactColour(channels) {
    return `color-mix(in srgb, rgb(${channels.join(" ")}) 50%, var(--text))`;
  }

  /**
   * The text as the pen writes it. A background is only a tint, so that any colour can be read on it.
   * @param {string} text
   * @param {Pen} pen
   */
  function written(text, pen) {
    if (!Object.values(pen).some(Boolean)) return text;
    const span = document.createElement("span");
    const tint = pen.inverse ? pen.colour || "var(--text)" : pen.background;
    span.textContent = text;
    if (tint) span.style.background = `color-mix(in srgb, ${tint} 22%, transparent)`;
    else if (pen.colour || pen.dim) span.style.color = pen.colour || "var(--quiet)";
    if (pen.bold) span.style.fontWeight = "bold";
    if (pen.italic) span.style.fontStyle = "italic";
    if (pen.underline) span.style.textDecoration = "underline";
    return span;
  }
})();
