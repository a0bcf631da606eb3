// Objects' text comes from tenants. It only ever becomes text nodes, through `element`.

const KEY = ["cluster", "group", "kind", "namespace", "name"];
const COLOURS = ["#1f6feb", "#b45309", "#17803d", "#8250df", "#bf3989", "#0e7490", "#6b7280"];
const $ = (selector) => document.querySelector(selector);

const offered = new URLSearchParams(location.hash.slice(1)).get("token");
if (offered) {
  sessionStorage.setItem("token", offered);
  history.replaceState(null, "", location.pathname);
}
addEventListener("hashchange", () => location.reload());

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell ?? "")));
const prose = (text, mood = "") => element("span", { className: `prose ${mood}` }, text);

async function get(path, query = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const answer = await fetch(`api/${path}?${new URLSearchParams(query)}`, { headers }).catch(() => {
    throw new Error("this page's server does not answer: start `wakeline ui` again");
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

// What has not changed is left alone, so that a selection, the focus or an open call survives.
function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    child.look = child.outerHTML;
    if (!old) parent.append(child);
    else if (old.look !== child.look) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

// Problems

const problems = new Map();

function showProblems(source, texts) {
  problems.set(source, texts);
  const all = new Set([...problems.values()].flat());
  fill($("#problems"), [...all].map((text) => element("li", {}, text)));
}

// Workers

const workerNumbers = new Map();

function paint(badge, worker) {
  if (worker && !workerNumbers.has(worker)) workerNumbers.set(worker, workerNumbers.size);
  const number = workerNumbers.get(worker);
  badge.className = worker ? "badge" : "badge free";
  badge.textContent = worker ? number + 1 : "!";
  badge.style.setProperty("--colour", worker ? COLOURS[number % COLOURS.length] : "transparent");
  return badge;
}

function showMaps({ workers, partitions }) {
  const controllers = [...new Set(workers.map((each) => each.controller))].sort();
  const cells = () => Array.from({ length: partitions }, () => element("span", {}));
  const map = (name) =>
    element("div", {}, element("small", {}, name), element("div", { className: "map" }, ...cells()));
  fill($("#maps"), controllers.map(map));
  controllers.forEach((name, index) => {
    const own = workers.filter((each) => each.controller === name);
    [...$("#maps").children[index].lastChild.children].forEach((cell, partition) => {
      const holder = own.find((each) => each.partitions.includes(partition))?.worker;
      paint(cell, holder).title = `partition ${partition}: ${holder ?? "no worker"}`;
    });
  });
}

function workerRow({ worker, controller, partitions, keys, lag, queued }) {
  const name = element("span", {}, paint(element("span", {}), worker), worker);
  return row(name, controller, partitions.length, keys, lag, queued);
}

function facts({ watchers, log, hosts }) {
  const leaders = watchers.filter((each) => each.leading).map((each) => each.name);
  const answering = hosts.filter((each) => !each.problem).length;
  return [
    leaders.length && `watcher ${leaders.join(", ")}`,
    log?.maxBytes && `log ${Math.round((100 * log.bytes) / log.maxBytes)}% full`,
    hosts.length && `${answering} of ${hosts.length} hosts up`,
  ].filter(Boolean).join(" · ");
}

function stuckRow(stuck, now) {
  const wait = Math.round((stuck.nextTry ?? now) - now);
  const idle = { "gave-up": "on a change", blocking: "on a change", paused: "when resumed" }[stuck.state];
  const label = [stuck.namespace, stuck.name].filter(Boolean).join("/");
  const next = idle ?? (wait > 0 ? `in ${wait} s` : "now");
  return row(chooser(stuck, label), stuck.state, stuck.attempts, next, prose(stuck.why, "bad"));
}

async function showOverview() {
  const overview = await get("overview");
  $("#source").textContent = overview.file ?? `installation ${overview.installation}`;
  if (overview.file) return;
  showProblems("installation", overview.problems);
  $("#facts").textContent = facts(overview);
  $("#workers").hidden = false;
  fill($("#workers tbody"), overview.workers.map(workerRow));
  showMaps(overview);
  $("#stuck").hidden = !overview.stuck.length;
  const counts = Object.entries(overview.stuckCounts).map(([state, count]) => `${count} ${state}`);
  $("#stuck small").textContent = counts.join(", ");
  fill($("#stuck tbody"), overview.stuck.slice(0, 20).map((each) => stuckRow(each, overview.time)));
}

// Objects

function gauge(percent) {
  if (typeof percent !== "number") return "";
  return element("span", {}, element("meter", { max: 100, value: percent }), `${percent.toFixed(1)}%`);
}

function objectRow(line) {
  const standing = prose(line.standing, line.mood);
  return row(chooser(line, line.label), line.kind, standing, line.host, gauge(line.cpu), gauge(line.memory));
}

async function showObjects() {
  const search = $("#search").value;
  const { count, lines } = await get("objects", { search });
  if (search !== $("#search").value) return;
  $("#objects small").textContent = count > lines.length ? `${lines.length} of ${count}` : count;
  fill($("#objects tbody"), lines.map(objectRow));
}

// The timeline

let chosen = null;

function chooser(object, label) {
  const key = Object.fromEntries(KEY.map((field) => [field, object[field]]));
  const onclick = async () => {
    chosen = key;
    $("#timeline small").textContent = `${key.kind} ${label}, in UTC`;
    $("#timeline ol").replaceChildren();
    $("#timeline").scrollIntoView({ block: "nearest" });
    await attempt(showTimeline);
    $("#timeline").scrollTop = $("#timeline").scrollHeight; // The newest is last.
  };
  return element("button", { onclick, title: label, value: Object.values(key).join("/") }, label);
}

function momentItem({ time, type, failed, headline, details, calls }) {
  const call = (each) => element("pre", {}, `${each.call} ${each.arguments}\n→ ${each.answer}`);
  const summary = element("summary", {}, "arguments and answers");
  return element(
    "li",
    { className: failed ? "failed" : type },
    element("time", {}, time),
    headline,
    ...details.map((line) => element("pre", {}, line)),
    ...(calls.length ? [element("details", {}, summary, ...calls.map(call))] : []),
  );
}

async function showTimeline() {
  const key = chosen;
  if (!key) return;
  const { earlier, moments } = await get("timeline", key);
  if (key !== chosen) return;
  const note = earlier ? `${earlier} earlier entries: see \`wakeline history --last 0\`` : "";
  const lead = note || (moments.length ? "" : "The log has nothing on it.");
  fill($("#timeline ol"), [...(lead ? [element("li", {}, lead)] : []), ...moments.map(momentItem)]);
}

// Keeping up

async function attempt(show) {
  try {
    await show();
    showProblems(show, []);
  } catch (error) {
    showProblems(show, [error.message]);
  }
}

async function repeat(show, pause) {
  if (!document.hidden) await attempt(show);
  setTimeout(repeat, pause, show, pause);
}

$("#search").addEventListener("input", () => attempt(showObjects));
repeat(showOverview, 700);
repeat(showObjects, 1000);
repeat(showTimeline, 3000);
