// Brings in the results that a live page still lacks. The page reloads itself only if its reader has not touched it.
(() => {
  const POLL_MILLISECONDS = 1000;
  const RUN = "websed-run"; // as in views.py

  /** @param {string} [run] The run of the page whose results the next load is to show. */
  function setRunInAddress(run) {
    const url = new URL(location.href);
    if (run) url.searchParams.set(RUN, run);
    else url.searchParams.delete(RUN);
    history.replaceState(history.state, "", url);
  }

  /** Gives a function that tells whether a reload would undo anything that the reader has done. */
  function watchReader() {
    let hasActed = false;
    for (const type of ["pointerdown", "click", "keydown", "input", "wheel"])
      addEventListener(type, () => (hasActed = true), { capture: true, passive: true });
    // Until the page has loaded, it is the browser that scrolls: to a fragment, or to where the page was.
    let start = NaN;
    addEventListener("load", () => setTimeout(() => (start = scrollY)));
    return () => hasActed || Math.abs(scrollY - start) > 1;
  }

  /** A modal pane covers all else, and takes every click. @param {HTMLElement} bar */
  function keepInReach(bar) {
    const place = () => {
      const holder = document.querySelector(":modal") ?? document.body;
      if (bar.parentElement !== holder) holder.append(bar);
    };
    new MutationObserver(place).observe(document.body, { subtree: true, childList: true, attributeFilter: ["open"] });
  }

  /** Resolves once the server has more than the page shows. @param {DOMStringMap} data */
  async function news({ url = "", progress }) {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      try {
        const reply = await fetch(url);
        if (reply.ok && (await reply.text()) !== progress) return;
      } catch {} // the server may be starting again
    }
  }

  /** @param {HTMLElement} bar */
  async function follow(bar) {
    const [text, link] = /** @type {HTMLElement[]} */ ([...bar.children]);
    const reload = () => {
      setRunInAddress(bar.dataset.run);
      location.reload(); // which scrolls back, and keeps the fragment with a report's filters
    };
    const isInUse = watchReader();
    keepInReach(bar);
    link.hidden = true;
    link.onclick = (event) => {
      event.preventDefault();
      reload();
    };

    await news(bar.dataset);
    document.documentElement.classList.add("site-outdated");
    text.textContent = "This page is now out of date.";
    link.textContent = "Show the latest";
    link.hidden = false;
    if (!isInUse()) reload();
  }

  setRunInAddress();
  const bar = document.querySelector("#site-waiting[data-run]");
  if (bar instanceof HTMLElement) follow(bar);
})();
