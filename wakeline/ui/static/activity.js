// The plots of one hour: reconciles with their failures, and lag. Each bar is a minute.

import { $, element, fill, shape } from "./dom.js";
import { get } from "./requests.js";
import { counted, duration, hourAndMinute } from "./words.js";

// So that one failure among thousands of reconciles can still be seen.
const LEAST_HEIGHT = 0.05;

function bars(minutes, field, top, describe) {
  return minutes.map((minute, place) => {
    if (!minute[field]) return null;
    const height = Math.max(minute[field] / top, LEAST_HEIGHT);
    const box = { x: place + 0.1, width: 0.8, y: 1 - height, height };
    const title = shape("title", {}, `${hourAndMinute(minute.time)}: ${describe(minute)}`);
    return shape("rect", { ...box, class: field, "data-key": `${field} ${minute.time}` }, title);
  });
}

function plot(minutes, caption, drawn) {
  const frame = { viewBox: `0 0 ${minutes.length} 1`, preserveAspectRatio: "none", role: "img" };
  const ends = [minutes[0], minutes.at(-1)].map((x) => element("span", {}, hourAndMinute(x.time)));
  return element(
    "figure",
    {},
    element("figcaption", {}, caption),
    shape("svg", { ...frame, "aria-label": caption }, drawn),
    element("div", { class: "axis" }, ends),
  );
}

const outcomes = ({ reconciles, failures }) =>
  `${counted(reconciles, "reconcile")}, ${counted(failures, "failure")}`;

export async function showActivity({ kind }, isCurrent) {
  const { minutes, note } = await get("activity", { kind });
  if (!isCurrent()) return;
  const total = (field) => minutes.reduce((sum, each) => sum + each[field], 0);
  const peak = (field) => Math.max(...minutes.map((each) => each[field] ?? 0));
  const sums = outcomes({ reconciles: total("reconciles"), failures: total("failures") });
  const hasLag = minutes.some((each) => each.lag !== null);
  const reconciles = plot(minutes, `${sums}; peak ${peak("reconciles")} a minute`, [
    ...bars(minutes, "reconciles", peak("reconciles"), outcomes),
    ...bars(minutes, "failures", peak("reconciles"), outcomes),
  ]);
  const lag = plot(
    minutes,
    `Lag from change to reconcile: ${hasLag ? `peak ${duration(peak("lag"))}` : "none recorded"}`,
    bars(minutes, "lag", peak("lag"), (minute) => duration(minute.lag)),
  );
  fill($("#activity h2 small"), `recorded in the last hour${kind ? `, of ${kind}` : ""}`);
  fill($("#activity .plots"), reconciles, lag);
  fill($("#activity .note"), note);
}
