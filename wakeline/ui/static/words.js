// Numbers and times, as the page prints them. Every time is in UTC, as in `wakeline history`.

const stamp = (seconds) => new Date(seconds * 1000).toISOString();

export const dateAndTime = (seconds) => stamp(seconds).slice(0, 19).replace("T", " ");

export const hourAndMinute = (seconds) => stamp(seconds).slice(11, 16);

export const number = (count) => count.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const duration = (seconds) =>
  seconds < 1 ? `${Math.ceil(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
