// The chosen object's timeline, with the newest entry last, and the conditions that it ends in.

import { keyOf, link } from "./address.js";
import { $, element, fill } from "./dom.js";
import { get } from "./requests.js";
import { counted } from "./words.js";

const MORE_ENTRIES = 200;
const NEAR_THE_END_PX = 24;

const list = $("#timeline");
let isFollowing = true;
let lastTop = 0;

function follow() {
  isFollowing = true;
  list.scrollTop = list.scrollHeight;
  lastTop = list.scrollTop;
  $("#follow").hidden = true;
}

// Only a move upwards is the reader's. New entries and a smaller window also hide the end.
function noteScroll() {
  const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < NEAR_THE_END_PX;
  isFollowing = isAtEnd || (isFollowing && list.scrollTop >= lastTop);
  lastTop = list.scrollTop;
  $("#follow").hidden = isFollowing;
}

function callsOf(calls) {
  const call = (each) => element("pre", {}, `${each.call} ${each.arguments}\n→ ${each.answer}`);
  const summary = element("summary", {}, "arguments and answers");
  return calls.length > 0 && element("details", {}, summary, calls.map(call));
}

function entry({ at, time, type, controller, failed, headline, details, calls }, chosenAt) {
  const isChosen = at === chosenAt;
  const classes = [failed ? "failed" : type, isChosen && "marked"].filter(Boolean);
  return element(
    "li",
    { "data-key": at, class: classes.join(" ") },
    link({ at }, { class: "time", "aria-current": isChosen }, time),
    controller && element("small", {}, ` controller ${controller}`),
    element("div", {}, headline),
    details.map((line) => element("pre", {}, line)),
    callsOf(calls),
  );
}

function lead({ earlier, moments }) {
  if (!moments.length) return element("li", {}, "The log has nothing on this object.");
  if (!earlier) return null;
  const more = link({ last: moments.length + MORE_ENTRIES }, {}, "Show more");
  return element("li", {}, `Before this: ${counted(earlier, "more record")}. `, more);
}

function showConditions({ conditions, edits }) {
  const part = (title, lines, tag) =>
    lines.length ? [element("h3", {}, title), ...lines.map((each) => element(tag, {}, each))] : [];
  fill($("#conditions"), part("After this edit", edits, "pre"), part("Conditions", conditions, "p"));
}

export async function showTimeline({ object, at, last }, isCurrent) {
  if (!object) return;
  const story = await get("timeline", { ...keyOf(object), last });
  if (!isCurrent()) return;
  const isFirst = !list.hasChildNodes();
  noteScroll(); // The reader may have moved since the last scroll event.
  showConditions(story);
  fill(list, lead(story), story.moments.map((each) => entry(each, at)));
  const marked = isFirst && $("#timeline .marked");
  if (marked) {
    isFollowing = false;
    marked.scrollIntoView({ block: "nearest" });
  } else if (isFirst || isFollowing) {
    follow();
  }
}

list.addEventListener("scroll", noteScroll);
new ResizeObserver(() => isFollowing && follow()).observe(list);
$("#follow").addEventListener("click", () => {
  list.focus();
  follow();
});
