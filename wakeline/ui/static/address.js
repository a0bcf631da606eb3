// The address holds the whole view, so reload, Back and a shared link all show the same thing.
//
//   search, kind, cause, owner   what the lists are narrowed to
//   offset, causes               how far the list of objects, and that of causes, is paged
//   object                       the chosen one, as Kind.group/namespace/name
//   at, last                     a moment of its timeline, and how many entries are shown

import { element } from "./dom.js";

export const view = () => Object.fromEntries(new URLSearchParams(location.search));

// The current address, with these changes. An empty value removes its parameter.
export function address(changes) {
  const kept = Object.entries({ ...view(), ...changes }).filter(([, value]) => value);
  const query = new URLSearchParams(kept).toString().replaceAll("%2F", "/");
  return query ? `?${query}` : "./";
}

export function link(changes, attributes, ...children) {
  const target = { href: address(changes), "data-view": JSON.stringify(changes) };
  return element("a", { ...target, ...attributes }, ...children);
}

// A link outlasts the view that it was made in, for as long as its list is loading.
function redirectLinks() {
  for (const anchor of document.querySelectorAll('a[data-view]:not([data-view=""])')) {
    anchor.setAttribute("href", address(JSON.parse(anchor.dataset.view)));
  }
}

export function go(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  dispatchEvent(new Event("viewchange"));
}

// The cluster comes last, because its name alone can have slashes.
export function nameOf({ cluster, group, kind, namespace, name }) {
  const parts = [group ? `${kind}.${group}` : kind, namespace, name];
  return (cluster === "default" ? parts : [...parts, cluster]).join("/");
}

export function keyOf(text) {
  const [kindAndGroup, namespace = "", name = "", ...cluster] = text.split("/");
  const [kind, ...group] = kindAndGroup.split(".");
  return { cluster: cluster.join("/") || "default", group: group.join("."), kind, namespace, name };
}

export function objectLink(object) {
  const name = nameOf(object);
  const attributes = { "data-key": name, "aria-current": name === view().object };
  return link({ object: name, at: "", last: "" }, attributes, object.label);
}

// `heading` is where the reader goes on after turning the page.
export function pager(parameter, { count, offset, perPage }, heading) {
  if (count <= perPage) return [];
  const last = Math.min(offset + perPage, count);
  const turn = (text, to, exists) =>
    exists && link({ [parameter]: to }, { "data-key": text, "data-then": heading }, text);
  return [
    turn("Previous", offset - perPage, offset > 0),
    element("span", {}, `${offset + 1} to ${last} of ${count}`),
    turn("Next", offset + perPage, last < count),
  ];
}

addEventListener("viewchange", redirectLinks);
addEventListener("popstate", () => dispatchEvent(new Event("viewchange")));

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a[data-view]");
  const isForNewTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!anchor || isForNewTab) return;
  event.preventDefault();
  go(anchor.href, { replace: anchor.href === location.href });
});
