// Joins the parts: each change to the work is kept, run, and put in the address.

const KEEP_PAUSE_MS = 60;
const TEXTS = ["block", "sample", "where"];
const RESULTS = ["output", "records", "source", "explanation"];
const FIRST_WORK = { block: byId("block").defaultValue, sample: byId("sample").defaultValue, where: "", isHeld: false };
let source = "-"; // the block's
let isPasted = true; // whether the block reads the pasted log

const say = (text) => (byId("status").textContent = text);

function currentWork() {
  const texts = Object.fromEntries(TEXTS.map((id) => [id, byId(id).value]));
  return { ...texts, isHeld: !byId("held").hidden };
}

function showResults(parts) {
  const log = byId("source");
  const top = log.scrollTop;
  closeOffer();
  for (const id of RESULTS) byId(id).innerHTML = parts[id] ?? "";
  byId("output").setAttribute("aria-busy", "false");
  log.scrollTop = top;
  const marks = [...log.querySelectorAll("mark")].map((mark) => mark.parentElement.offsetTop);
  const isInView = (offset) => offset >= top && offset < top + log.clientHeight;
  if (marks.length && !marks.some(isInView)) log.scrollTop = marks[0] - log.clientHeight / 3;
  markWrongLine();
  prepareDrawings();
}

const running = new Latest(async (isStale, signal) => {
  const parts = await ask("run", currentWork(), signal).catch((error) => error);
  if (isStale()) return;
  if (parts instanceof Error) {
    showResults({});
    byId("output").append(make("p", { className: "message error", textContent: parts.message }));
  } else {
    showResults(parts);
  }
});

const sharing = new Latest(async (isStale, signal) => {
  const shared = await ask("share", currentWork(), signal).catch(() => null);
  if (isStale()) return;
  if (history.state) putInAddress(shared ?? {}); // a first visit keeps its plain address
  if (!shared) return;
  ({ source, isPasted } = shared);
  byId("left-out").textContent = shared.note;
  byId("file").value = shared.source;
  if (byId("file").selectedIndex < 0) byId("file").value = "";
  if (!isPasted) byId("destination").hidden = true;
});

function refresh(pause) {
  numberLines();
  closeOffer();
  say("");
  const { isHeld } = currentWork();
  for (const id of ["file", "paste", "restart"]) byId(id).disabled = isHeld;
  if (isHeld) {
    running.cancel();
    sharing.cancel();
    showResults({ output: '<p class="hint">It has not run yet.</p>' });
    return;
  }
  byId("output").setAttribute("aria-busy", "true");
  running.request(pause);
  sharing.request(pause);
}

function showPasteBox(isShown) {
  byId("sample").hidden = !isShown;
  byId("paste").setAttribute("aria-expanded", isShown);
}

function restore() {
  const work = keptWork() ?? FIRST_WORK;
  keeping.cancel();
  opening.cancel();
  for (const id of TEXTS) byId(id).value = work[id];
  byId("held").hidden = !work.isHeld;
  showPasteBox(work.isHeld && work.sample !== "");
  refresh(0);
}

// Not on each key, since a browser ignores a page that writes its history too often.
const keeping = new Latest(() => keep(currentWork()));

function edited() {
  keeping.request(KEEP_PAUSE_MS);
  refresh();
}

// A change that the page makes is an entry of its own, so that Back undoes it.
function replaceBlock(block) {
  const isNew = block !== byId("block").value;
  byId("block").value = block;
  keep(currentWork(), { asNewEntry: isNew });
  refresh(0);
}

let toOpen = {};
const opening = new Latest(async (isStale, signal) => {
  const answer = await ask("open", { ...currentWork(), ...toOpen }, signal).catch((error) => error);
  if (isStale()) return;
  if (answer instanceof Error) {
    refresh(0);
    say(answer.message);
  } else {
    replaceBlock(answer.block);
  }
});

function openLog(texts, pause = 0) {
  toOpen = texts;
  opening.request(pause);
}

async function copyBlock() {
  const { block, where } = currentWork();
  const answer = await ask("copy", { block, source: where }).catch((error) => error);
  if (answer instanceof Error) {
    say(answer.message);
    byId("destination").hidden = !isPasted;
    byId("where").focus();
    return;
  }
  try {
    await navigator.clipboard.writeText(answer.block);
    say("Copied. Paste it into a page.");
  } catch {
    replaceBlock(answer.block);
    byId("block").select();
    say("The browser would not copy it. It is selected, for you to copy.");
  }
}

byId("block").addEventListener("input", () => {
  opening.cancel();
  edited();
});
byId("sample").addEventListener("input", () => {
  edited();
  if (!currentWork().isHeld) openLog({ source: "-" }, PAUSE_MS);
});
byId("where").addEventListener("input", () => keeping.request(KEEP_PAUSE_MS));
byId("where").addEventListener("keydown", (event) => event.key === "Enter" && copyBlock());
byId("file").addEventListener("change", () => {
  showPasteBox(false);
  openLog({ source: byId("file").value });
});
byId("paste").addEventListener("click", () => {
  showPasteBox(byId("sample").hidden);
  byId("sample").focus();
  byId("sample").select();
});
byId("restart").addEventListener("click", () => openLog({ block: "", source }));
byId("copy").addEventListener("click", copyBlock);
byId("run").addEventListener("click", () => {
  byId("held").hidden = true;
  keep(currentWork());
  refresh(0);
});
byId("output").addEventListener("click", ({ target }) => target.dataset.line && goToLine(Number(target.dataset.line)));
addEventListener("beforeunload", () => keep(currentWork()));
addEventListener("popstate", () => {
  const isLinkWithinOutput = location.hash && !keptWork();
  if (isLinkWithinOutput) keep(currentWork());
  else restore();
});
watchSelection(replaceBlock);
restore();
