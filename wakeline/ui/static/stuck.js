// What is stuck, grouped by cause. Each cause links to the list of its objects.

import { link, objectLink, pager } from "./address.js";
import { $, cell, element, fill } from "./dom.js";
import { get } from "./requests.js";
import { counted, number } from "./words.js";

function causeRow({ id, controller, state, mood, cause, count, examples }, chosenCause) {
  const isChosen = id === chosenCause;
  const all = link(
    { cause: id, offset: "", owner: "" },
    { "data-then": "#objects h2", "aria-current": isChosen },
    `list ${counted(count, "object")}`,
  );
  const links = [...examples.map(objectLink), ...(count > examples.length ? [all] : [])];
  return element(
    "tr",
    { "data-key": id, class: isChosen && "marked" },
    cell("", element("span", { class: mood }, cause)),
    cell("Controller", controller),
    cell("State", element("span", { class: "word" }, state)),
    cell("", element("div", { class: "links" }, links)),
  );
}

function summary({ hasAnswers, unknown, states }, isFiltered) {
  if (!hasAnswers) return "Unknown";
  const counts = Object.entries(states).map(([state, count]) => `${number(count)} ${state}`);
  if (unknown.length) return counts.length ? `${counts.join(", ")}, but see below` : "Unknown";
  return counts.join(", ") || (isFiltered ? "none matches the filter" : "none");
}

export async function showStuck({ search, kind, cause, causes }, isCurrent) {
  const stuck = await get("stuck", { search, kind, offset: causes });
  if (!isCurrent()) return;
  $("#stuck").hidden = false;
  $("#stuck").classList.toggle("doubtful", stuck.unknown.length > 0);
  fill($("#stuck h2 small"), summary(stuck, search || kind));
  fill($("#stuck .unknown"), stuck.unknown.map((each) => element("li", {}, each)));
  fill($("#stuck tbody"), stuck.causes.map((each) => causeRow(each, cause)));
  fill($("#stuck .pager"), pager("causes", stuck, "#stuck h2"));
}
