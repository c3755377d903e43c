"use strict";

const byId = (id) => document.getElementById(id);
const PAUSE_MS = 200;
let timer;
let isRunning = false;
let isStale = false;

// One request at a time, so that typing cannot pile up slow blocks on the server.
async function refresh() {
  isStale = isRunning;
  if (isRunning) return;
  isRunning = true;
  byId("results").setAttribute("aria-busy", "true");
  try {
    const response = await fetch("/try", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ block: byId("block").value, sample: byId("sample").value }),
    });
    if (!response.ok) throw new Error(await response.text());
    for (const [id, html] of Object.entries(await response.json())) byId(id).innerHTML = html;
    for (const source of document.querySelectorAll(".source")) {
      const mark = source.querySelector("mark");
      if (mark) source.scrollTop = mark.offsetTop - source.offsetTop - 60;
    }
  } catch (error) {
    for (const id of ["records", "source", "explanation"]) byId(id).textContent = "";
    byId("output").textContent = `The server did not answer: ${error.message}`;
  }
  byId("results").setAttribute("aria-busy", "false");
  isRunning = false;
  if (isStale) refresh();
}

for (const id of ["block", "sample"]) {
  byId(id).addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, PAUSE_MS);
  });
}
refresh();
