// Keeping the work. All of it is in the tab's history entry, which only this page can write.
// The address has only what the server says may be passed around.

function keep(work, { asNewEntry = false } = {}) {
  try {
    if (asNewEntry) history.pushState(work, "", location.pathname);
    else history.replaceState(work, "");
  } catch {
    // A browser limits how much is kept, and how often. The next change tries again.
  }
}

function putInAddress({ block, log }) {
  const parts = new URLSearchParams(log ? { block, log } : { block });
  history.replaceState(history.state, "", block ? `#${parts}` : location.pathname);
}

// Anyone can write a link, so its work is held until the reader asks for it to run.
function keptWork() {
  if (history.state) return history.state;
  const parts = new URLSearchParams(location.hash.slice(1));
  if (!parts.has("block")) return null;
  return { block: parts.get("block"), sample: parts.get("log") ?? "", where: "", isHeld: true };
}
