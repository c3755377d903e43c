// Narrows a rendered site's index to the pages that hold every word, as search.py does for a live one.
(() => {
  const [BEFORE, AFTER] = [60, 140];
  const MOST_NAMED = 10;

  const query = new URLSearchParams(location.search).get("q") ?? "";
  const folded = (/** @type {string} */ text) => text.normalize().toLowerCase();
  const words = folded(query).split(/\s+/).filter(Boolean);

  /** @param {string} selector @param {ParentNode} within */
  const one = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));

  /** @param {string} text */
  function holds(text) {
    const whole = folded(text);
    return words.every((word) => whole.includes(word));
  }

  /** @param {string} text */
  function excerpt(text) {
    const lower = text.toLowerCase();
    const positions = words.map((word) => lower.indexOf(word)).filter((position) => position >= 0);
    const position = positions.length ? Math.min(...positions) : 0;
    const [start, end] = [Math.max(position - BEFORE, 0), position + AFTER];
    return (start > 0 ? "…" : "") + text.slice(start, end) + (end < text.length ? "…" : "");
  }

  /** A link to the tests that a page's report finds for a text. @param {Element} page @param {string} text */
  function linkInto(page, text, label = text) {
    const href = `${one("a", page).getAttribute("href")}#websed-find=${encodeURIComponent(text)}`;
    return Object.assign(document.createElement("a"), { href, textContent: label });
  }

  /** Leaves of a page's entry what has to do with the words. @param {Element} page */
  function narrow(page) {
    const [text, output, tests] = page.querySelectorAll("p");
    const names = words.length ? [...tests.children].map((test) => test.textContent).filter(holds) : [];
    tests.replaceChildren(...names.slice(0, MOST_NAMED).map((name) => linkInto(page, name)));
    if (names.length > MOST_NAMED) tests.append(linkInto(page, query, `and ${names.length - MOST_NAMED} more`));

    const hits = output.textContent.split(" ").filter((each) => words.some((word) => folded(each).includes(word)));
    output.hidden = names.length > 0 || !hits.length;
    output.textContent = `In its results: ${hits.slice(0, MOST_NAMED).join(" ")}`;
    text.textContent = excerpt(text.textContent);
  }

  const list = one("#site-found");
  const isNamed = (/** @type {Element} */ page) =>
    Number(holds(`${one("a", page).textContent} ${one("small", page).textContent}`));
  const found = [...list.children].filter((page) => holds(page.textContent));
  found.sort((a, b) => isNamed(b) - isNamed(a));
  found.forEach(narrow);
  list.replaceChildren(...found);

  for (const note of document.querySelectorAll(".site-unlisted")) {
    if (words.length) one("a", note).replaceWith(linkInto(note, query, one("a", note).textContent));
    else note.remove();
  }

  const noun = found.length === 1 ? "page" : "pages";
  one("#site-status").textContent = words.length ? `${found.length} ${noun} with “${query}”` : "Every page";
  /** @type {HTMLInputElement} */ (one("input[name=q]")).value = query;
})();
