// Keeps the page current.

import { getSamples, getScarce, getStatus, hasToken, Refusal, rememberToken } from "./api.js";
import { Chart } from "./chart.js";
import { byId, clock, count, inputById, show } from "./dom.js";
import { showStatus, showVerdict } from "./health.js";
import { showItems } from "./items.js";
import { lookUp } from "./order.js";

/** @import { Sample } from "./api.js" */

const REFRESH_MS = 1000;

const throughputChart = new Chart("throughput-chart", "Decisions a second over the last minutes");
const lagChart = new Chart("lag-chart", "Events waiting over the last minutes");

/** @param {Sample[]} samples */
function showCharts(samples) {
  const rates = samples.map(({ at_ms, entries }, index) => {
    const before = samples[index - 1];
    if (entries === null || !before || before.entries === null || at_ms <= before.at_ms) return { at: at_ms, value: null };
    return { at: at_ms, value: (1000 * Math.max(entries - before.entries, 0)) / (at_ms - before.at_ms) };
  });
  throughputChart.show(rates);
  lagChart.show(samples.map(({ at_ms, lag }) => ({ at: at_ms, value: lag })));
  show("throughput-now", count(rates.at(-1)?.value));
  show("lag-now", count(samples.at(-1)?.lag));
}

async function refreshStatus() {
  try {
    const [status, samples] = await Promise.all([getStatus(), getSamples()]);
    showStatus(status);
    showCharts(samples);
    show("updated", `updated ${clock(Date.now())}`);
    document.body.classList.remove("stale");
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return askForToken();
    const message = error instanceof Refusal ? error.message : "It may have ended. `stockd status` works without it.";
    showVerdict("down", "No answer from this worker", [{ severity: "unknown", message }]);
    document.body.classList.add("stale");
  }
}

function refreshItems() {
  return getScarce().then(showItems, () => {
    show("items");
    show("items-note", "Stock cannot be read just now.");
  });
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

/** A hidden tab asks for nothing. @param {() => Promise<void>} refresh */
async function keepUp(refresh) {
  for (;;) {
    if (!document.hidden && byId("login").hidden) await refresh();
    await new Promise((wake) => setTimeout(wake, REFRESH_MS));
  }
}

/** @param {string} form @param {() => void} action */
function onSubmit(form, action) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onSubmit("lookup", () => lookUp(inputById("order-id").value));
onSubmit("login", () => {
  rememberToken(inputById("token").value.trim());
  inputById("token").value = "";
  showLogin(false);
});
keepUp(refreshStatus);
keepUp(refreshItems);
