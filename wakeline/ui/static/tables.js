// Objects as tables, one for each kind, with that kind's own columns.

import { nameOf, objectLink, view } from "./address.js";
import { cell, element } from "./dom.js";
import { counted } from "./words.js";

function bar(tag, percent, digits) {
  const shown = element(tag, { max: 100, value: percent });
  return element("span", { class: "word" }, shown, `${percent.toFixed(digits)}%`);
}

export function value({ text, gauge, progress }) {
  if (gauge !== undefined) return bar("meter", gauge, 1);
  return progress === undefined ? text : bar("progress", progress, 0);
}

function stuckLine({ controller, state, attempts, why, nextTry }, standing) {
  const after = attempts ? ` after ${counted(attempts, "attempt")}` : "";
  const cause = standing.includes(why) ? "" : `: ${why}`;
  const next = element("span", { class: "countdown" }, `; next try ${nextTry}`);
  return element("div", { class: "note" }, `controller ${controller}: ${state}${after}${cause}`, next);
}

export function status({ mood, standing, notes, stuck, copying }) {
  const copy = ({ kind, name, percent }) =>
    element("div", {}, `${kind} ${name} `, bar("progress", percent, 0));
  return element(
    "div",
    { class: `status ${mood}` },
    element("div", {}, standing),
    notes.map((each) => element("div", {}, each)),
    copying.map(copy),
    stuck.map((each) => stuckLine(each, standing)),
  );
}

function objectRow(line, columns) {
  const name = nameOf(line);
  return element(
    "tr",
    { "data-key": name, class: name === view().object && "marked" },
    cell("", objectLink(line)),
    cell("", status(line)),
    line.cells.map((each, index) => cell(columns[index], value(each))),
  );
}

// The kind with the most urgent object comes first, as the lines do.
export function tables({ lines, kinds }) {
  return [...Map.groupBy(lines, (line) => line.kindId)].map(([id, own]) => {
    const { kind, columns } = kinds.find((each) => each.id === id);
    const headings = [kind, "Status", ...columns].map((each) => element("th", {}, each));
    return element(
      "table",
      { "data-key": id, class: "objects" },
      element("caption", {}, kind),
      element("thead", {}, element("tr", {}, headings)),
      element("tbody", {}, own.map((line) => objectRow(line, columns))),
    );
  });
}
