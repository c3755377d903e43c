// Asking the server.

const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const PAUSE_MS = 200;

// It throws an error whose message is fit to show.
async function ask(action, texts) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ action, ...texts }),
  };
  const response = await fetch("/try", request).catch(() => null);
  if (!response) throw new Error("The server did not answer. It may have stopped, or the pasted log may be too large.");
  if (response.ok) return response.json();
  if (response.status === 413) throw new Error("The log is too large to paste. Save it in the wiki, and pick it.");
  const why = (await response.text()).trim();
  throw new Error(why.charAt(0).toUpperCase() + why.slice(1));
}

// Runs a task after a pause, and one at a time, so that typing cannot pile up slow blocks on the server.
// The task is given a function that tells whether what it asked about has changed since.
class Latest {
  #task;
  #timer;
  #version = 0;
  #queue = Promise.resolve();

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
    const start = () => isStale() || this.#task(isStale);
    this.#timer = setTimeout(() => (this.#queue = this.#queue.then(start).catch(reportError)), pause);
  }
}
