// From a selection in the log to a field. The log's text is only ever written back as text.

const SHOWN_VALUES = 20;
const SHOWN_LEFT_OUT = 50;
const MARGIN_PX = 30;
let selectedParts = null; // the line, in three parts
let chosenBlock = null; // the block with the chosen proposal in it

const logLines = () => [...byId("source").querySelectorAll(".line")];

function selectionInLog() {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const start = range.startContainer;
  const line = (start instanceof Element ? start : start.parentElement).closest("#source .line");
  if (!line) return null;

  const lead = new Range();
  lead.setStart(line, 0);
  lead.setEnd(start, range.startOffset);
  const before = lead.toString();
  const rest = line.textContent.slice(before.length);
  const selected = rest.slice(0, range.toString().length); // a pattern matches within one line
  return selected.trim() ? { before, selected, after: rest.slice(selected.length) } : null;
}

// The text node that holds an offset of a line, which marks may have split, and the offset within it.
function pointIn(line, offset) {
  const texts = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
  let node = texts.nextNode();
  while (offset > node.length) {
    offset -= node.length;
    node = texts.nextNode();
  }
  return [node, offset];
}

// A highlight leaves the page's nodes alone, so the selection can still be dragged.
function highlight(matches) {
  if (!CSS.highlights) return;
  const lines = logLines();
  const ranges = new Highlight();
  for (const [index, start, value] of matches) {
    const range = new Range();
    range.setStart(...pointIn(lines[index], start));
    range.setEnd(...pointIn(lines[index], start + value.length));
    ranges.add(range);
  }
  CSS.highlights.set("proposed", ranges);
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function leftOutSummary({ leftOut, failuresLeftOut }) {
  const failures = failuresLeftOut ? `, ${failuresLeftOut.toLocaleString("en")} with a failure` : "";
  return `Leaves out ${counted(leftOut.length, "like line")}${failures}`;
}

// Lists the lines that resemble the selected one and do not match, and marks them in the log.
function showLeftOut(proposal) {
  const lines = logLines();
  const missed = (proposal?.leftOut ?? []).map((index) => lines[index]);
  for (const line of byId("source").querySelectorAll(".missed")) line.classList.remove("missed");
  for (const line of missed) line.classList.add("missed");
  const copies = missed.slice(0, SHOWN_LEFT_OUT).map((line) => line.cloneNode(true));
  byId("missed-lines").replaceChildren(...copies);
  byId("missed").hidden = !missed.length;
  if (!missed.length) return;
  byId("missed").classList.toggle("error", proposal.failuresLeftOut > 0);
  const some = missed.length > SHOWN_LEFT_OUT ? `. The first ${SHOWN_LEFT_OUT}` : "";
  byId("missed-summary").textContent = `${leftOutSummary(proposal)}${some}:`;
}

function choose(proposal) {
  chosenBlock = proposal?.block;
  byId("add").disabled = !proposal;
  highlight(proposal?.matches ?? []);
  showLeftOut(proposal);
}

function proposalRow(proposal, isChosen) {
  const { pattern, matches } = proposal;
  const values = matches.slice(0, SHOWN_VALUES).map(([, , value]) => value);
  const row = make("label");
  row.append(
    make("input", { type: "radio", name: "proposal", checked: isChosen, onchange: () => choose(proposal) }),
    make("code", { textContent: pattern }),
    make("b", { textContent: counted(matches.length, "line") }),
    make("small", { textContent: values.join(" · ") }),
  );
  if (proposal.failuresLeftOut) row.append(make("em", { textContent: leftOutSummary(proposal) }));
  return row;
}

function showOffer({ name, proposals, startsAnew }) {
  const radios = [...byId("proposals").querySelectorAll("input")];
  const chosen = Math.max(radios.findIndex((radio) => radio.checked), 0); // naming the field keeps the choice
  const notes = [
    startsAnew && "A field cannot stand beside this @view, so it starts a new block. Back undoes that.",
    byId("source").querySelector(".gap") && "Only the lines that are shown are counted.",
    !proposals.length && "No pattern fits this selection. Select less.",
  ];
  byId("name").placeholder = name;
  byId("proposals").replaceChildren(...proposals.map((each, index) => proposalRow(each, index === chosen)));
  byId("offer-note").textContent = notes.filter(Boolean).join(" ");
  choose(proposals[chosen]);
}

function keepSelectionInView() {
  if (!selectionInLog()) return;
  const below = getSelection().getRangeAt(0).getClientRects()[0].bottom - byId("source").getBoundingClientRect().bottom;
  byId("source").scrollTop += Math.max(below + MARGIN_PX, 0);
}

const proposing = new Latest(async (isStale, signal) => {
  const lines = logLines().map((line) => line.textContent).join("\n");
  const texts = { ...selectedParts, lines, block: byId("block").value, name: byId("name").value.trim() };
  const offer = await ask("propose", texts, signal).catch((error) => error);
  if (isStale()) return;
  if (offer instanceof Error) byId("offer-note").textContent = offer.message;
  else showOffer(offer);
  byId("offer").hidden = false;
  byId("how").hidden = true;
  keepSelectionInView();
  byId("offer").scrollIntoView({ block: "nearest" });
});

function closeOffer() {
  proposing.cancel();
  choose(null);
  selectedParts = null;
  byId("name").value = "";
  byId("offer").hidden = true;
  byId("how").hidden = false;
}

function proposeAgain() {
  byId("add").disabled = true;
  proposing.request();
}

function takeSelection() {
  const parts = selectionInLog();
  if (!parts || JSON.stringify(parts) === JSON.stringify(selectedParts)) return;
  selectedParts = parts;
  byId("proposals").replaceChildren();
  choose(null);
  proposeAgain();
}

function watchSelection(onAdd) {
  // The offer takes room from the log, which must not move under a mouse that is still selecting.
  let isDragging = false;
  byId("source").addEventListener("mousedown", ({ button }) => (isDragging = button === 0));
  document.addEventListener("mouseup", () => {
    if (isDragging) takeSelection();
    isDragging = false;
  });
  document.addEventListener("selectionchange", () => isDragging || takeSelection());
  document.addEventListener("keydown", (event) => event.key === "Escape" && closeOffer());
  byId("name").addEventListener("input", proposeAgain);
  byId("name").addEventListener("keydown", (event) => event.key === "Enter" && byId("add").click());
  byId("cancel").addEventListener("click", closeOffer);
  byId("add").addEventListener("click", () => onAdd(chosenBlock));
}
