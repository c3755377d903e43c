// The block's line numbers.

function numberLines() {
  const lines = byId("block").value.split("\n");
  byId("block").rows = lines.length + 1; // the last is room for a scroll bar
  byId("numbers").replaceChildren(...lines.map((_, index) => make("div", { textContent: index + 1 })));
}

function markWrongLine() {
  const line = byId("output").querySelector(".error [data-line]")?.dataset.line;
  byId("numbers").children[line - 1]?.classList.add("wrong");
}

function goToLine(number) {
  const lines = byId("block").value.split("\n");
  const end = lines.slice(0, number).join("\n").length;
  byId("block").focus();
  byId("block").setSelectionRange(end - (lines[number - 1]?.length ?? 0), end);
}
