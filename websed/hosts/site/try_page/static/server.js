// Asking the server.

const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const PAUSE_MS = 200;
const PATIENCE_MS = 1000;
const TAB = String(Math.random()); // tells the server which run a new one replaces

// It throws an error whose message is fit to show.
async function ask(action, texts, signal) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ action, tab: TAB, ...texts }),
    signal,
  };
  const response = await fetch("/try", request).catch(() => null);
  if (!response) throw new Error("The server did not answer. It may have stopped, or the pasted log may be too large.");
  if (response.ok) return response.json();
  if (response.status === 413) throw new Error("The log is too large to paste. Save it in the wiki, and pick it.");
  const why = (await response.text()).trim();
  throw new Error(why.charAt(0).toUpperCase() + why.slice(1));
}

// Runs a task after a pause. It is given a function that tells whether what it asked about has changed since, and a
// signal for its request. A task that has hung for PATIENCE_MS is aborted when a newer one is due. Until then the newer
// one waits, since the server stops only that block's downloads, and typing must not use up its threads.
class Latest {
  #task;
  #timer;
  #version = 0;
  #running = new AbortController();
  #turn = Promise.resolve();

  constructor(task) {
    this.#task = task;
  }

  cancel() {
    clearTimeout(this.#timer);
    this.#version += 1;
  }

  request(pause = PAUSE_MS) {
    this.cancel();
    const version = this.#version;
    const isStale = () => version !== this.#version;
    this.#timer = setTimeout(() => this.#turn.then(() => isStale() || this.#start(isStale)), pause);
  }

  #start(isStale) {
    this.#running.abort(); // a browser has only six connections to a server
    this.#running = new AbortController();
    const done = Promise.resolve(this.#task(isStale, this.#running.signal)).catch(reportError);
    this.#turn = Promise.race([done, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
  }
}
