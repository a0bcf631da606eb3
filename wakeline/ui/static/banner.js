// What is always in view: whether the data is stale, and the installation's problems.

import { $, element, fill } from "./dom.js";
import { dateAndTime } from "./words.js";

// Above the pauses between two polls, and far enough below the 5 s that the manual promises.
export const STALE_AFTER_MS = 3500;

const problems = new Map();
let currentAt = null;

export function showProblems(source, texts) {
  const hasRecovered = problems.get(source)?.length && !texts.length;
  problems.set(source, texts);
  if (hasRecovered) dispatchEvent(new Event("recovery"));
  const all = new Set([...problems.values()].flat());
  fill($("#problems"), [...all].map((text) => element("li", { "data-key": text }, text)));
}

// When the data was last known to be current, in milliseconds by this browser's clock.
export function noteCurrent(time) {
  currentAt = time;
  showStaleness();
}

// It goes by a timer, since a stalled connection gives neither an answer nor an error.
function showStaleness() {
  const isStale = currentAt !== null && Date.now() - currentAt > STALE_AFTER_MS;
  if (isStale && $("#stale").hidden) {
    const since = dateAndTime(currentAt / 1000);
    $("#stale").textContent = `Stale since ${since} UTC. The page keeps trying to reconnect.`;
  }
  $("#stale").hidden = !isStale;
  document.body.classList.toggle("stale", isStale);
}

setInterval(showStaleness, 250);
