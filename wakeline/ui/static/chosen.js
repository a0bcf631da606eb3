// The chosen object: how it is now, its owners and children, and how it was at a moment.

import { address, go, keyOf, link, nameOf, objectLink, view } from "./address.js";
import { showProblems } from "./banner.js";
import { $, element, fill } from "./dom.js";
import { get, request } from "./requests.js";
import { status, tables, value } from "./tables.js";
import { counted } from "./words.js";

let shownObject;

// Before any answer comes, so that one object's data never stands under another's name.
function showFrame() {
  const { object, at } = view();
  $("#chosen").hidden = !object;
  $("#now").hidden = Boolean(at);
  $("#moment").hidden = !at;
  $("#close").href = address({ object: "", at: "", last: "" });
  if (object === shownObject) return;
  const closed = shownObject;
  shownObject = object;
  for (const part of ["#standing", "#conditions", "#family", "#moment", "#timeline"]) fill($(part));
  if (object) nameAndFocus(keyOf(object));
  else returnFocus(closed);
}

function nameAndFocus({ cluster, kind, namespace, name }) {
  const label = [namespace, name].filter(Boolean).join("/");
  const place = cluster === "default" ? "" : ` in ${cluster}`;
  fill($("#chosen-name"), label, " ", element("small", {}, kind + place));
  document.title = `${label} · Wakeline`;
  $("#chosen-name").focus();
}

function returnFocus(closed) {
  document.title = "Wakeline";
  const selector = `a[data-key="${CSS.escape(closed)}"]`;
  ($(`#objects ${selector}`) ?? $(`#lists ${selector}`) ?? $("#search")).focus();
}

function columnValues(line, columns) {
  const pair = (each, index) =>
    each.text !== "" && element("span", {}, element("small", {}, columns[index]), " ", value(each));
  return element("div", { class: "links" }, line.cells.map(pair));
}

function ownerLines(owners) {
  return owners.map((each) => element("p", {}, `Owned by the ${each.kind} `, objectLink(each)));
}

function childTables(children, object) {
  if (!children.count) return [];
  const all = { owner: object, object: "", search: "", kind: "", cause: "", offset: "" };
  const more = children.count > children.lines.length;
  return [
    element("h3", {}, "Children ", element("small", {}, children.count)),
    ...tables(children),
    more && link(all, {}, `List all ${counted(children.count, "object")}`),
  ];
}

export async function showFamily({ object }, isCurrent) {
  if (!object) return;
  const { line, columns, owners, children } = await get("family", keyOf(object));
  if (!isCurrent()) return;
  // The address may have named it as the commands do.
  if (nameOf(line) !== object) return go(address({ object: nameOf(line) }), { replace: true });
  fill($("#standing"), status(line), columnValues(line, columns));
  fill($("#family"), ownerLines(owners), childTables(children, object));
}

export async function showMoment({ object, at }, isCurrent) {
  if (!object || !at) return;
  const { time, note, yaml } = await get("moment", { ...keyOf(object), at });
  if (!isCurrent()) return;
  const back = link({ at: "" }, { "data-then": "#now" }, "Back to now");
  fill(
    $("#moment"),
    element("h3", {}, `As it was at ${time} `, back),
    element("p", { class: "note" }, note),
    element("pre", {}, yaml),
  );
}

// A plain link could not send the token.
async function download() {
  const key = keyOf(view().object);
  try {
    const href = URL.createObjectURL(await (await request("export", key)).blob());
    const name = [key.kind.toLowerCase(), key.namespace, key.name].filter(Boolean).join("-");
    element("a", { href, download: `${name}.jsonl` }).click();
    URL.revokeObjectURL(href);
    showProblems(download, []);
  } catch (error) {
    showProblems(download, [`the history was not downloaded: ${error.message}`]);
  }
}

showFrame();
addEventListener("viewchange", showFrame);
for (const news of ["viewchange", "recovery"]) {
  addEventListener(news, () => showProblems(download, []));
}
$("#download").addEventListener("click", download);
