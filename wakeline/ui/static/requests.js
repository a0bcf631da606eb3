// The token, and requests to the page's server.

import { $ } from "./dom.js";

const GIVE_UP_AFTER_MS = 15_000;

// Local storage is shared by the tabs of one origin. A cookie would also go to every other port.
function takeTokenFromLink() {
  const offered = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!offered) return;
  localStorage.setItem("token", offered);
  history.replaceState(null, "", location.pathname + location.search);
}

takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);

$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  const field = $("#login input");
  localStorage.setItem("token", field.value.trim().split("#token=").at(-1));
  field.value = "";
});

export async function request(route, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  // A header takes only plain characters, and any text can have been pasted.
  const token = (localStorage.getItem("token") ?? "").replace(/[^ -~]/g, "");
  const answer = await fetch(`api/${route}?${new URLSearchParams(given)}`, {
    headers: { Authorization: `Bearer ${token}` },
    signal: AbortSignal.timeout(GIVE_UP_AFTER_MS),
  }).catch(() => {
    throw new Error("the page's server does not answer: check `wakeline ui`, and any tunnel to it");
  });
  $("#login").hidden = answer.status !== 401;
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

export const get = async (route, query) => (await request(route, query)).json();
