// The verdict, the servers and the pool's figures.

import { link } from "./address.js";
import { age, badge, byId, clock, command, count, html, show } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Queue, Status } from "./api.js" */
/** @typedef {keyof {[K in keyof Status as Status[K] extends Queue | undefined ? K : never]: K}} Pile */

const HEADLINES = { ok: "Selling normally", attention: "Needs attention", down: "Not selling" };
/** Other backticks may be part of a SKU or an id. */
const COMMAND = /`(stockd [\w -]+|[A-Z ]{4,})`/;

/** @param {string} tone @param {string} headline @param {{severity: string, message: string}[]} lines */
export function showVerdict(tone, headline, lines) {
  const withCommands = (/** @type {string} */ message) =>
    message.split(COMMAND).map((part, index) => (index % 2 ? command(part) : part));
  byId("health").dataset.tone = tone;
  show("headline", headline);
  show("problems", ...lines.map((line) => html("li", { "data-tone": line.severity }, ...withCommands(line.message))));
  show("verdict", badge(tone, `Pool: ${headline.toLowerCase()}`));
  if (!byId("overview").hidden) document.title = `${headline} · stockd`;
}

/** @param {Status} status */
export function showStatus(status) {
  const work = status.mode === "mysql" ? "Deciding and recording in MySQL," : "Deciding in Redis, recording in MySQL";
  const allWell = { severity: "ok", message: `${work} and publishing to Kafka.` };
  const isCatchingUp = status.catching_up && status.health !== "down";
  const headline = status.stop ? "Stopped" : isCatchingUp ? "Catching up" : HEADLINES[status.health];
  showVerdict(status.health, headline, status.problems.length > 0 ? status.problems : [allWell]);
  show("pool", `pool ${status.pool}`);
  byId("pool").hidden = false;
  show("servers", ...status.servers.map((server) => serverCard(server, status)));
  show("tiles", ...tiles(status));
  const topics = status.lag?.map(({ topic, events, oldest_seconds: oldest }) =>
    html("div", {}, html("dt", {}, topic), html("dd", {}, count(events), oldest ? `, oldest ${age(oldest)}` : "")),
  );
  show("topics", ...(topics ?? [html("dt", {}, "Unknown while Kafka or MySQL is away.")]));
}

/** @param {Status["servers"][number]} server @param {Status} status */
function serverCard({ name, up }, { mode, redis }) {
  const memory = redis ? ` · ${count(redis.memory_bytes / 2 ** 20)} MiB` : "";
  /** @type {Record<string, string>} */
  const roles = {
    Kafka: "events and results",
    Redis: (mode === "redis" ? "deciding" : "standing by") + memory,
    MySQL: mode === "mysql" ? "deciding and recording" : "recording",
    "Schema Registry": "the events' schemas",
  };
  const role = up ? (roles[name] ?? "") : "unavailable";
  return html("li", { "data-tone": up ? "ok" : "down" }, html("b", {}, name), html("span", {}, role));
}

/** @param {Status} status */
function timerRemark({ expiry }) {
  if (expiry?.paused_until) return `timer paused until ${clock(Date.parse(expiry.paused_until))}`;
  if (expiry?.recovery_grace_until) return `recovery grace until ${clock(Date.parse(expiry.recovery_grace_until))}`;
  return undefined;
}

/** @param {Status} status */
function tiles(status) {
  /** @param {Child} label @param {number | undefined} figure @param {string} note */
  const tile = (label, figure, note, worrying = false, more = false) =>
    html(
      "div",
      { class: "card", "data-tone": worrying ? "attention" : "ok" },
      html("dt", {}, label),
      html("dd", { class: "figure" }, count(figure), more ? "+" : ""),
      html("dd", { class: "quiet" }, figure === undefined ? "unknown" : note),
    );
  /**
   * @param {Child} label @param {Pile} subject
   * @param {string} [whenEmpty] @param {string} [remark] is said whether or not it is empty
   */
  const pile = (label, subject, whenEmpty = "", remark) => {
    const oldest = status[subject]?.oldest_seconds ?? null;
    const worrying = status.problems.some((problem) => problem.subject === subject);
    const note = remark ?? (oldest === null ? whenEmpty : `oldest ${age(oldest)}`);
    return tile(label, status[subject]?.count, note, worrying, status[subject]?.more);
  };
  return [
    tile("Ledger entries", status.entries, `epoch ${status.epoch}`),
    tile("Open holds", status.open_holds, "waiting for payment"),
    pile("Overdue holds", "overdue_holds", "expiry is on time", timerRemark(status)),
    pile("Unpublished results", "unpublished", "all are out"),
    pile("Paid, never created", "awaiting_order", "none waiting"),
    pile(link("dead-letters", {}, "Open dead letters"), "open_dead_letters", "none to review"),
    // Many shops report no shipments, so these appear only with something to show.
    ...(status.long_unshipped?.count ? [pile("Long unshipped", "long_unshipped")] : []),
    ...(status.excess_shipments?.count ? [pile("Excess shipments", "excess_shipments")] : []),
    ...(status.negative_items?.count ? [tile("Items below 0", status.negative_items.count, "more sold than there is", true)] : []),
  ];
}
