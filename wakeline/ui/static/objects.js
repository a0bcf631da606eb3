// The list of objects, and what narrows it: the filter, a kind, a cause or an owner.

import { address, go, keyOf, link, nameOf, pager, view } from "./address.js";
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

function narrowing({ cause, owner }, hidden) {
  if (!cause && !owner) return [];
  const only = cause ? "Only those with the marked cause. " : `Only the children of ${owner}. `;
  const more = hidden ? `That hides ${number(hidden)} that the filter finds. ` : "";
  return [only, more, link({ cause: "", owner: "", offset: "" }, { "data-then": "#objects h2" }, "Show all")];
}

function keyQuery(parameter, name) {
  const fields = name ? Object.entries(keyOf(name)) : [];
  return Object.fromEntries(fields.map(([field, text]) => [`${parameter}.${field}`, text]));
}

function ask({ search, kind, cause, owner, offset }, around) {
  const keys = { ...keyQuery("owner", owner), ...keyQuery("around", around) };
  return get("objects", { search, kind, cause, offset, ...keys });
}

// After a reload, or from a shared link, until its row has been brought into view.
let sought = view().object;

function showSought({ offset }, wanted) {
  const row = $("#objects tr.marked");
  if (!row) return;
  sought = undefined;
  row.scrollIntoView({ block: "center" });
  if (offset !== Number(wanted.offset ?? 0)) go(address({ offset }), { replace: true });
}

export async function showObjects(wanted, isCurrent) {
  const objects = await ask(wanted, sought && wanted.object);
  if (!isCurrent()) return;
  fill($("#kinds"), kindLinks(objects.kinds, wanted.kind));
  fill($("#objects h2 small"), number(objects.count));
  fill($("#objects > .note"), narrowing(wanted, objects.hidden));
  fill($("#objects .tables"), tables(objects));
  fill($("#objects .pager"), pager("offset", objects, "#objects h2"));
  if (sought) showSought(objects, wanted);
}

// It asks anew, since the list on show may be that of the letter before.
async function openOnlyMatch() {
  const asked = location.search;
  const { count, lines } = await ask(view()).catch(() => ({}));
  if (count === 1 && location.search === asked) {
    go(address({ object: nameOf(lines[0]), at: "", last: "" }));
  }
}

function showSearch() {
  const search = view().search ?? "";
  if ($("#search").value !== search) $("#search").value = search;
}

showSearch();
addEventListener("viewchange", showSearch);

// One step of Back undoes a whole search, and not its last letter.
$("#search").addEventListener("input", ({ target }) => {
  const widened = { cause: "", owner: "", offset: "", causes: "" };
  go(address({ search: target.value, ...widened }), { replace: "search" in view() });
});
$("#search").addEventListener("keydown", ({ key }) => key === "Enter" && openOnlyMatch());
for (const action of ["pointerdown", "keydown", "wheel"]) {
  addEventListener(action, () => (sought = undefined), { once: true });
}
