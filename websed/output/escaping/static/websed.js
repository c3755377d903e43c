// Adds to a page that already reads without it. Text from the page is only ever written back as text.
(() => {
  "use strict";
  const LONG_TABLE = 16; // rows, with that of the headings
  const FIRST_ROWS = 100;
  const MORE_ROWS = 1000;
  const SHORT_CELL = 20; // characters
  const WORST_FIRST = ["bad", "warn", "info", "quiet", "none", "good"].map((tone) => `websed-${tone}`);
  const NUMBER = /^[-+]?\d[\d,]*(\.\d+)?(e[-+]?\d+)?\s*%?$/;
  const BARE_RESULTS = {
    I: { className: "websed-good", title: "passed" },
    U: { className: "websed-none", title: "no result" },
  };
  const root = document.documentElement;
  const collator = new Intl.Collator("en", { numeric: true });

  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const counted = (number) => number.toLocaleString("en");
  const severity = (mark) => WORST_FIRST.findIndex((tone) => mark.classList.contains(tone));

  // A host may load the script again for each page that it swaps in.
  function fresh(selector) {
    const elements = all(`${selector}:not([data-ready])`);
    for (const element of elements) element.dataset.ready = "";
    return elements;
  }

  // Banners

  function inWords(seconds) {
    const units = [["day", 86400], ["hour", 3600]];
    const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["minute", 60];
    const count = Math.floor(seconds / length);
    return `${counted(count)} ${unit}${count === 1 ? "" : "s"}`;
  }

  function goStale(banner, limit) {
    const verdict = banner.querySelector(".websed-verdict");
    const text = `This run is more than ${inWords(limit)} old, and this page shows no newer one.`;
    verdict.after(make("strong", { textContent: text }));
    banner.dataset.stale = "";
    if (banner.classList.contains("websed-good")) {
      banner.classList.replace("websed-good", "websed-warn");
      banner.querySelector(".websed-symbol").textContent = "\u26a0";
      verdict.textContent = "Stale";
      document.title = document.title.replace(/^\u2713 Passed:/, "\u26a0 Stale:");
    }
    root.classList.toggle("websed-gone-stale", !document.querySelector(".websed-banner:not([data-stale])"));
  }

  function showAge(time) {
    const banner = time.parentElement;
    const date = time.textContent;
    const limit = Number(time.dataset.fresh ?? Infinity);
    const update = () => {
      const age = (Date.now() - Date.parse(time.dateTime)) / 1000;
      const text = age >= 60 ? `${date}, ${inWords(age)} ago` : date;
      if (time.textContent !== text) time.textContent = text;
      if (age > limit && !("stale" in banner.dataset)) goStale(banner, limit);
    };
    update();
    setInterval(update, 60000);
  }

  // Strips get a cell for each run only when they are reached, as a grid may have a million.

  function splitIntoRuns(strip) {
    const legend = document.querySelector(`template[data-websed-runs="${CSS.escape(strip.dataset.runs)}"]`);
    delete strip.dataset.runs;
    if (!legend) return;
    const runs = JSON.parse(legend.dataset.list).values();
    const cells = [...strip.children].flatMap((stretch) =>
      [...stretch.textContent].map((symbol) => {
        const { className, title } = BARE_RESULTS[stretch.tagName] ?? stretch;
        const [name, url] = runs.next().value;
        const cell = make("a", { textContent: symbol, className, title: `${name}: ${title}`, tabIndex: -1 });
        cell.ariaLabel = cell.title;
        if (/^https?:\/\//i.test(url)) cell.href = url;
        return cell;
      }),
    );
    strip.role = "group";
    strip.replaceChildren(...cells);
  }

  function moveInStrip(event) {
    const strip = event.currentTarget;
    const side = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
    if (!side) return;
    event.preventDefault();
    (event.target === strip ? strip.lastElementChild : event.target[side])?.focus();
  }

  function prepareStrip(strip) {
    strip.role = "img";
    if (!strip.dataset.runs) return;
    const split = () => strip.dataset.runs && splitIntoRuns(strip);
    Object.assign(strip, { tabIndex: 0, onpointerover: split, onfocus: split, onkeydown: moveInStrip });
  }

  // Tables

  function sortKey(cell) {
    const text = cell?.textContent.trim() ?? "";
    const mark = cell?.querySelector(".websed-mark");
    if (mark) return { number: severity(mark), text };
    if (cell?.querySelector(".websed-strip")) {
      return { number: -all(".websed-bad", cell).reduce((sum, part) => sum + part.textContent.length, 0), text: "-" };
    }
    return { number: NUMBER.test(text) ? parseFloat(text.replaceAll(",", "")) : Infinity, text };
  }

  function sorted(rows, column, direction) {
    const keyed = rows.map((row) => ({ row, ...sortKey(row.cells[column]) }));
    const order = (a, b) => a.number - b.number || collator.compare(a.text, b.text);
    keyed.sort((a, b) => !a.text - !b.text || direction * order(a, b)); // empty cells go last either way
    return keyed.map(({ row }) => row);
  }

  // Only long texts give way when there is little room, and numbers line up.
  function fitColumns(head, rows) {
    [...head.cells].forEach((heading, column) => {
      const cells = rows.map((row) => row.cells[column]).filter(Boolean);
      const texts = cells.map((cell) => cell.textContent.trim()).filter(Boolean);
      if (texts.some((text) => text.length > SHORT_CELL)) return;
      const isNumbers = column > 0 && texts.length > 0 && texts.every((text) => NUMBER.test(text));
      for (const cell of cells) cell.classList.add("websed-short");
      if (isNumbers) for (const cell of [heading, ...cells]) cell.classList.add("websed-number");
    });
  }

  // A box that scrolls cannot keep its headings fixed, so it scrolls only if it must.
  function scrollIfWide(table) {
    const box = make("div");
    table.replaceWith(box);
    box.append(table);
    const check = () => box.classList.toggle("websed-scrolls", table.offsetWidth > box.clientWidth + 1);
    const observer = new ResizeObserver(() => requestAnimationFrame(check));
    observer.observe(box);
    observer.observe(table);
    return box;
  }

  class LongTable {
    constructor(box, head, rows) {
      this.body = rows[0].parentElement;
      this.asWritten = this.rows = rows;
      this.texts = new Map(rows.map((row) => [row, [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase()]));
      this.chosen = new Set(); // for each status that is chosen, the set of its rows
      this.limit = FIRST_ROWS;
      this.search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search the table" });
      this.search.oninput = () => this.show(FIRST_ROWS);
      this.count = make("output");
      this.more = make("button", { type: "button", onclick: () => this.show(this.limit + MORE_ROWS) });

      const [above, below] = [make("div", { className: "websed-tools" }), make("div", { className: "websed-tools" })];
      above.append(this.search, ...this.statusButtons(), this.count);
      below.append(this.more);
      box.before(above);
      box.after(below);
      for (const heading of head.cells) this.sortBy(heading, head);
      addEventListener("beforeprint", () => this.draw(Infinity));
      addEventListener("afterprint", () => this.draw(this.limit));
      this.draw(this.limit);
    }

    statusButtons() {
      const statuses = new Map();
      for (const mark of all(".websed-mark", this.body)) {
        if (!statuses.has(mark.textContent)) statuses.set(mark.textContent, { mark, rows: new Set() });
        statuses.get(mark.textContent).rows.add(mark.closest("tr"));
      }
      const worstFirst = [...statuses.values()].sort((a, b) => severity(a.mark) - severity(b.mark));
      return worstFirst.map(({ mark, rows }) => {
        const textContent = `${mark.textContent} ${counted(rows.size)}`;
        const button = make("button", { type: "button", className: WORST_FIRST[severity(mark)], textContent });
        button.ariaPressed = "false";
        button.onclick = () => {
          if (!this.chosen.delete(rows)) this.chosen.add(rows);
          button.ariaPressed = String(this.chosen.has(rows));
          this.show(FIRST_ROWS);
        };
        return button;
      });
    }

    sortBy(heading, head) {
      if (!heading.textContent.trim()) return;
      const button = make("button", { type: "button" });
      button.append(...heading.childNodes);
      heading.append(button);
      button.onclick = () => {
        const next = { null: "ascending", ascending: "descending", descending: null }[heading.ariaSort];
        for (const other of head.cells) other.ariaSort = other === heading ? next : null;
        this.rows = next ? sorted(this.asWritten, heading.cellIndex, next === "ascending" ? 1 : -1) : this.asWritten;
        this.show(FIRST_ROWS);
      };
    }

    show(limit) {
      this.limit = limit;
      this.draw(limit);
    }

    draw(limit) {
      const words = this.search.value.toLowerCase().split(/\s+/);
      const chosen = [...this.chosen];
      const hasWords = (row) => words.every((word) => this.texts.get(row).includes(word));
      const hasStatus = (row) => !chosen.length || chosen.some((rows) => rows.has(row));
      const found = this.rows.filter((row) => hasStatus(row) && hasWords(row));
      const shown = found.slice(0, limit);
      this.body.replaceChildren();
      for (const row of shown) this.body.append(row);

      const left = found.length - shown.length;
      const part = found.length < this.rows.length ? `${counted(found.length)} of ` : "";
      this.count.value = `${part}${counted(this.rows.length)} rows`;
      this.more.textContent = left > MORE_ROWS ? `Show ${counted(MORE_ROWS)} more of ${counted(left)}` : `Show ${counted(left)} more`;
      this.more.hidden = !left;
    }
  }

  function prepareTable(table) {
    const [head, ...rows] = table.rows;
    const box = scrollIfWide(table);
    const isRegular = head && !head.querySelector("td") && !table.querySelector("[rowspan], [colspan], tfoot, tbody + tbody");
    if (!isRegular) return;
    table.createTHead().append(head); // so that it is repeated on each printed page
    fitColumns(head, rows);
    if (rows.length + 1 >= LONG_TABLE) new LongTable(box, head, rows);
  }

  function openFoldsInPrint(folds) {
    let closed = [];
    addEventListener("beforeprint", () => {
      closed = folds.filter((fold) => !fold.open);
      for (const fold of closed) fold.open = true;
    });
    addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)));
  }

  function start() {
    root.classList.remove("websed-loading", "websed-gone-stale");
    fresh(".websed-banner > time").forEach(showAge);
    fresh(".websed-strip").forEach(prepareStrip);
    openFoldsInPrint(fresh(".websed-fold"));
    fresh("table.websed-table").forEach(prepareTable);
  }

  if (document.readyState === "loading") {
    root.classList.add("websed-loading");
    document.addEventListener("DOMContentLoaded", start);
  } else {
    start();
  }
})();
