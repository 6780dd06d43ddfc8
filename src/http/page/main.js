// Opens the view that the address names, and keeps the page current.

import { address, here } from "./address.js";
import { getSamples, getStatus, hasToken, Refusal, rememberToken } from "./api.js";
import { customerView } from "./customer.js";
import { byId, clock, inputById, name, show, utc } from "./dom.js";
import { showStatus, showVerdict } from "./health.js";
import { lettersView } from "./letters.js";
import { limitsView, soldOutView } from "./lists.js";
import { orderView } from "./order.js";
import { refreshScarce, showCharts } from "./overview.js";
import { searchView } from "./search.js";
import { skuView } from "./sku.js";

/** @import { View } from "./address.js" */

const REFRESH_MS = 1000;
/** A view rests for this many times as long as it took to read, so that open tabs cannot load MySQL much. */
const REST_FACTOR = 10;
const LONGEST_REST_MS = 30_000;

/** Any other address is the overview's. */
const VIEWS = new Map([
  ["search", searchView],
  ["order", orderView],
  ["sku", skuView],
  ["customer", customerView],
  ["sold-out", soldOutView],
  ["limits", limitsView],
  ["dead-letters", lettersView],
]);

/** Aborted when the address changes, so that a slow answer cannot replace a later one. */
let visit = new AbortController();

/** @param {unknown} error */
const needsToken = (error) => error instanceof Refusal && error.status === 401;

async function refreshStatus() {
  try {
    const [status, samples] = await Promise.all([getStatus(), byId("overview").hidden ? null : getSamples()]);
    showStatus(status);
    if (samples) showCharts(samples);
    show("updated", `updated ${clock(Date.now())}`);
    document.body.classList.remove("stale");
  } catch (error) {
    if (needsToken(error)) return askForToken();
    const message = error instanceof Refusal ? error.message : "It may have ended. `stockd status` works without it.";
    showVerdict("down", "No answer from this worker", [{ severity: "unknown", message }]);
    document.body.classList.add("stale");
  }
}

/** @param {View} view @param {URLSearchParams} query @param {AbortSignal} left */
async function refreshView(view, query, left) {
  try {
    const content = await view.read(query);
    if (left.aborted) return;
    const isFirst = !byId("content").hasChildNodes();
    show("content", ...content);
    show("read", "follows changes · read at ", utc(new Date().toISOString()));
    show("trouble");
    if (isFirst && document.activeElement === byId("subject")) turnedList(query)?.focus();
  } catch (error) {
    if (left.aborted) return;
    if (needsToken(error)) return askForToken();
    const lastRead = byId("read").querySelector("time");
    const cause = error instanceof Refusal ? error.message : "the worker does not answer";
    show("trouble", lastRead ? "This may be out of date: " : "This cannot be shown: ", name(cause));
    show("read", ...(lastRead ? ["read at ", lastRead] : []));
    if (!(error instanceof Refusal)) console.error(error);
  }
}

/** The heading of the list whose page was turned last. @param {URLSearchParams} query */
function turnedList(query) {
  return [...byId("content").querySelectorAll("h3")].find(
    ({ dataset }) => dataset.cursor && dataset.cursor === [...query.keys()].at(-1),
  );
}

function openAddress() {
  visit.abort();
  const { signal: left } = (visit = new AbortController());
  const { view: wanted, query } = here();
  const view = VIEWS.get(wanted);
  for (const id of ["view", "verdict"]) byId(id).hidden = !view;
  for (const id of ["overview", "updated"]) byId(id).hidden = !!view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${view ? wanted : ""}` ? "page" : null;
  }
  document.title = `${view?.title(query) ?? byId("headline").textContent} · stockd`;
  inputById("wanted").value = view === searchView ? (query.get("id") ?? "") : "";
  if (!view) return keepUp(refreshScarce, left);
  show("subject", name(view.title(query)));
  show("read", "reading…");
  show("trouble");
  show("content");
  byId("subject").focus();
  return keepUp(() => refreshView(view, query, left), left, REST_FACTOR);
}

function askForToken() {
  show("login-hint", hasToken() ? "That token is wrong." : "It is the setting http.token.");
  showLogin(true);
  inputById("token").focus();
}

/** @param {boolean} wanted */
function showLogin(wanted) {
  byId("login").hidden = !wanted;
  byId("board").hidden = wanted;
}

/** A hidden tab asks for nothing. @param {() => Promise<void>} refresh @param {AbortSignal} [end] */
async function keepUp(refresh, end, restFactor = 0) {
  while (!end?.aborted) {
    const started = performance.now();
    if (!document.hidden && byId("login").hidden) await refresh();
    const rest = Math.min(REFRESH_MS + restFactor * (performance.now() - started), LONGEST_REST_MS);
    await new Promise((wake) => setTimeout(wake, rest));
  }
}

/** @param {string} form @param {() => void} action */
function onSubmit(form, action) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onSubmit("search", () => {
  // A cell that is copied from a spreadsheet may bring a tab. Other white space can be part of an id.
  location.hash = address("search", { id: inputById("wanted").value.replace(/^[ \t]+|[ \t]+$/g, "") });
});
onSubmit("login", () => {
  rememberToken(inputById("token").value.trim());
  inputById("token").value = "";
  showLogin(false);
  openAddress();
});
addEventListener("hashchange", openAddress);
openAddress();
keepUp(refreshStatus);
