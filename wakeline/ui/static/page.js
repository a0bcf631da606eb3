// Keeps each part of the page up to date, and handles the keys.

import { showActivity } from "./activity.js";
import { go, view } from "./address.js";
import { STALE_AFTER_MS, showProblems } from "./banner.js";
import { showFamily, showMoment } from "./chosen.js";
import { $ } from "./dom.js";
import { showObjects } from "./objects.js";
import { showOverview } from "./overview.js";
import { showStuck } from "./stuck.js";
import { showTimeline } from "./timeline.js";

const PARTS = [
  { show: showOverview, place: "#workers", pauseMs: 700 },
  { show: showStuck, place: "#stuck", pauseMs: 1000 },
  { show: showObjects, place: "#objects", pauseMs: 1000 },
  { show: showFamily, place: "#now", pauseMs: 1000 },
  { show: showTimeline, place: "#timeline", pauseMs: 1500 },
  { show: showActivity, place: "#activity", pauseMs: 2000 },
  { show: showMoment, place: "#moment", pauseMs: 10_000 },
];

// One part can fail or hang while the others work. It is dimmed until it has an answer.
async function refresh({ show, place }, isCurrent) {
  const setStalled = (isStalled) => $(place).classList.toggle("stalled", isStalled);
  const overdue = setTimeout(setStalled, STALE_AFTER_MS, true);
  try {
    await show(view(), isCurrent);
    showProblems(show, []);
    setStalled(false);
  } catch (error) {
    showProblems(show, [error.message]);
    setStalled(true);
  }
  clearTimeout(overdue);
}

// A part has one request out at a time, so a slow server gets no pile of them.
async function keepShowing(part) {
  for (;;) {
    const asked = location.search;
    const isCurrent = () => location.search === asked;
    if (!document.hidden) await refresh(part, isCurrent);
    if (isCurrent()) await pauseUntilNews(part.pauseMs);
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
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    if (!$("#search").checkVisibility()) go($("#close").href);
    $("#search").select();
    $("#search").focus();
  } else if (event.key === "Escape" && view().object) {
    event.preventDefault(); // In the filter, it would also clear the text.
    go($("#close").href);
  }
});

// Where a link's result appears elsewhere, the link says where the focus goes.
document.addEventListener("click", (event) => {
  const next = event.defaultPrevented && event.target.closest("a[data-then]")?.dataset.then;
  if (next) $(next).focus();
});

PARTS.forEach(keepShowing);
