// The installation: its name, its problems, its kept servers, and the workers with their partitions.

import { noteCurrent, showProblems } from "./banner.js";
import { $, cell, element, fill } from "./dom.js";
import { get } from "./requests.js";
import { counted, dateAndTime, number } from "./words.js";

const COLOURS = 7;
const workerNumbers = new Map();

function badge(worker, title) {
  if (!worker) return element("span", { class: "badge free", title }, "!");
  if (!workerNumbers.has(worker)) workerNumbers.set(worker, workerNumbers.size);
  const place = workerNumbers.get(worker);
  return element("span", { class: `badge colour-${place % COLOURS}`, title }, place + 1);
}

function partitionMap(controller, { workers, partitions }) {
  const own = workers.filter((each) => each.controller === controller);
  const badges = Array.from({ length: partitions }, (_, partition) => {
    const holder = own.find((each) => each.partitions.includes(partition))?.worker;
    return badge(holder, `partition ${partition}: ${holder ?? "no worker"}`);
  });
  const label = element("small", {}, `The partitions of ${controller}`);
  return element("div", { "data-key": controller }, label, element("div", { class: "map" }, badges));
}

function workerRow({ worker, controller, partitions, keys, lag, queued }) {
  return element(
    "tr",
    { "data-key": `${worker} ${controller}` },
    cell("", badge(worker), worker),
    cell("Controller", controller),
    cell("Partitions", partitions.length),
    cell("Keys", keys),
    cell("Unread events", lag),
    cell("Queued", queued),
  );
}

function showWorkers(overview) {
  const { workers } = overview;
  const total = (field) => workers.reduce((sum, each) => sum + each[field], 0);
  const count = new Set(workers.map((each) => each.worker)).size;
  const load = `${counted(total("lag"), "unread event")}, ${number(total("queued"))} queued`;
  $("#workers").hidden = false;
  fill($("#workers h2 small"), count ? `${count} answering, ${load}` : "none answers");
  fill($("#workers tbody"), workers.map(workerRow));
  const controllers = [...new Set(workers.map((each) => each.controller))].sort();
  fill($("#maps"), controllers.map((each) => partitionMap(each, overview)));
}

function keptRow({ server, namespace, name, state, why }) {
  return element(
    "tr",
    { "data-key": server },
    cell("", server),
    cell("Made for", `vm/${namespace}/${name}`),
    cell("State", state),
    cell("", why),
  );
}

function showKept({ kept }) {
  $("#kept").hidden = !kept.length;
  fill($("#kept h2 small"), number(kept.length));
  fill($("#kept tbody"), kept.map(keptRow));
}

function facts({ watchers, log, hosts }) {
  const leaders = watchers.filter((each) => each.leading).map((each) => each.name);
  const answering = hosts.filter((each) => !each.problem).length;
  const known = [
    leaders.length && `watcher ${leaders.join(", ")}`,
    log?.maxBytes && `log ${Math.round((100 * log.bytes) / log.maxBytes)}% full`,
    hosts.length && `${answering} of ${hosts.length} hosts up`,
  ];
  return known.filter(Boolean).join(" · ");
}

function showExport({ file, first, last }) {
  const span = first === null ? "no records" : `${dateAndTime(first)} to ${dateAndTime(last)} UTC`;
  fill($("#source"), `Export, not live: ${file}, ${span}`);
}

export async function showOverview() {
  const askedAt = Date.now();
  const overview = await get("overview");
  document.body.classList.toggle("export", Boolean(overview.file));
  if (overview.file) return showExport(overview);
  if (overview.age !== null) noteCurrent(askedAt - overview.age * 1000);
  $("#unread").hidden = overview.age !== null;
  showProblems("installation", overview.problems);
  fill($("#source"), `installation ${overview.installation}`);
  fill($("#facts"), facts(overview));
  showWorkers(overview);
  showKept(overview);
  // The objects come from the log, which only a watcher keeps up to date.
  document.body.classList.toggle("unwatched", !overview.watchers.some((each) => each.leading));
}
