// Keeps each part of the page up to date, and handles the keys.

import { showActivity } from "./activity.js";
import { go, view } from "./address.js";
import { showProblems } from "./banner.js";
import { showFamily, showMoment } from "./chosen.js";
import { $ } from "./dom.js";
import { showObjects } from "./objects.js";
import { showOverview } from "./overview.js";
import { showStuck } from "./stuck.js";
import { showTimeline } from "./timeline.js";

const PAUSES_MS = new Map([
  [showOverview, 700],
  [showStuck, 1000],
  [showObjects, 1000],
  [showFamily, 1000],
  [showTimeline, 1500],
  [showActivity, 2000],
  [showMoment, 10_000],
]);

// A part has one request out at a time, so a slow server gets no pile of them.
async function keepShowing(show, pause) {
  for (;;) {
    const asked = location.search;
    const isCurrent = () => location.search === asked;
    if (!document.hidden) {
      try {
        await show(view(), isCurrent);
        showProblems(show, []);
      } catch (error) {
        showProblems(show, [error.message]);
      }
    }
    if (isCurrent()) await pauseUntilNews(pause);
  }
}

function pauseUntilNews(pause) {
  const over = new AbortController();
  return new Promise((resolve) => {
    setTimeout(resolve, pause);
    addEventListener("viewchange", resolve, { signal: over.signal });
    document.addEventListener("visibilitychange", resolve, { signal: over.signal });
  }).finally(() => over.abort());
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  if (event.key === "/") {
    event.preventDefault();
    if (!$("#search").checkVisibility()) go($("#close").href);
    $("#search").select();
    $("#search").focus();
  } else if (event.key === "Escape" && view().object) {
    go($("#close").href);
  }
});

// Where a link's result appears elsewhere, the link says where the focus goes.
document.addEventListener("click", (event) => {
  const next = event.defaultPrevented && event.target.closest("a[data-then]")?.dataset.then;
  if (next) $(next).focus();
});

for (const [show, pause] of PAUSES_MS) keepShowing(show, pause);
