// The list of objects, and what narrows it: the filter, a kind, a cause or an owner.

import { address, go, keyOf, link, pager, view } from "./address.js";
import { $, fill } from "./dom.js";
import { get } from "./requests.js";
import { tables } from "./tables.js";
import { number } from "./words.js";

function kindLinks(kinds, chosen = "") {
  const choice = (id, text) =>
    link({ kind: id, offset: "", causes: "" }, { "data-key": id, "aria-current": id === chosen }, text);
  if (kinds.length < 2 && !chosen) return [];
  const each = ({ id, kind, count }) => choice(id, `${kind} ${number(count)}`);
  return [choice("", "All kinds"), ...kinds.map(each)];
}

function narrowing({ cause, owner }) {
  if (!cause && !owner) return [];
  const only = cause ? "Only those with the marked cause. " : `Only the children of ${owner}. `;
  return [only, link({ cause: "", owner: "", offset: "" }, { "data-then": "#objects h2" }, "Show all")];
}

function ownerQuery(owner) {
  const fields = owner ? Object.entries(keyOf(owner)) : [];
  return Object.fromEntries(fields.map(([field, text]) => [`owner.${field}`, text]));
}

export async function showObjects(wanted, isCurrent) {
  const { search, kind, cause, owner, offset } = wanted;
  const objects = await get("objects", { search, kind, cause, offset, ...ownerQuery(owner) });
  if (!isCurrent()) return;
  fill($("#kinds"), kindLinks(objects.kinds, kind));
  fill($("#objects h2 small"), number(objects.count));
  fill($("#objects > .note"), narrowing(wanted));
  fill($("#objects .tables"), tables(objects));
  fill($("#objects .pager"), pager("offset", objects, "#objects h2"));
}

function showSearch() {
  const search = view().search ?? "";
  if ($("#search").value !== search) $("#search").value = search;
}

showSearch();
addEventListener("viewchange", showSearch);

// One step of Back undoes a whole search, and not its last letter.
$("#search").addEventListener("input", ({ target }) => {
  go(address({ search: target.value, offset: "", causes: "" }), { replace: "search" in view() });
});
