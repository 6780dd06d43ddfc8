// An order: what its status means, its dead letters, its history and its items.

import { item, linkTo } from "./address.js";
import { advise, obstacles, statusBadge, TONES } from "./advice.js";
import { findOrder } from "./api.js";
import { badge, card, command, count, firstOf, html, joined, name, remark, spaced, table, utc } from "./dom.js";
import { lettersOfOrder } from "./letters.js";
import { viewOf } from "./search.js";

/** @import { Fact, Item, Line, Order, Result } from "./api.js" */
/** @import { Child, Column } from "./dom.js" */

const STEPS_SHOWN = 100;

export const orderView = viewOf("Order", findOrder, describe);

/** @param {Item & {quantity: number}} line */
const units = (line) => [`${count(line.quantity)} × `, ...item(line)];

/** @param {Order} order */
function describe(order) {
  const [latest, letters] = [order.history.at(-1), lettersOfOrder(order.dead_letters ?? [])];
  if (!latest) return [...advise(order), ...letters];
  const about = [
    [statusBadge(latest.status)],
    ...(latest.revision ? [[`revision ${latest.revision}`]] : []),
    ...(latest.customer_id ? [["customer ", linkTo("customer", latest.customer_id)]] : []),
  ];
  return [
    html("p", {}, ...joined(about)),
    ...advise(order),
    ...letters,
    html("div", { class: "lopsided" }, card("History", steps(order.history)), card("Items", ...positions(latest))),
  ];
}

/** @param {Result[]} history */
function steps(history) {
  const hidden = Math.max(history.length - STEPS_SHOWN, 0);
  const earlier = html("li", { "data-tone": "" }, `${count(hidden)} earlier, in `, command("stockd order show"));
  const shown = history.slice(hidden).map((result, index) => step(result, history[hidden + index - 1]));
  return html("ol", { class: "steps" }, ...(hidden > 0 ? [earlier] : []), ...shown);
}

/** @param {Result} latest */
function positions({ items, excess = [] }) {
  const lines = items.filter((line) => line.quantity > 0);
  /** @type {Column<Line>[]} */
  const columns = [
    ["Item", item],
    ["Ordered", (line) => count(line.quantity), "number"],
  ];
  if (lines.some(({ quantity, open = quantity }) => open !== quantity)) {
    columns.push(["Open", (line) => count(line.open), "number"], ["Gone", (line) => count(line.gone), "number"]);
  }
  const beyond = firstOf(excess.map((line) => [...units(line), ` ${line.kind}`]));
  return [
    lines.length > 0 ? table(lines, columns) : remark("stockd has none for this order."),
    ...(beyond.length > 0 ? [html("p", {}, badge("attention", "excess"), " ", ...joined(beyond))] : []),
  ];
}

/** Says what is new in a result. @param {Result} result @param {Result | undefined} before */
function step(result, before) {
  /** @type {Child[][]} */
  const details = [];
  if (result.revision && result.revision !== before?.revision) details.push([`revision ${result.revision}`]);
  if (result.operation?.id) details.push([name(result.operation.id)]);
  if (result.operation) details.push(...firstOf(result.operation.items?.map(fact) ?? [["all that was open"]]));
  details.push(...firstOf(cartChanges(result.items, before?.items ?? [])), ...obstacles(result));
  if (result.expires_at && result.expires_at !== before?.expires_at)
    details.push(["held until ", utc(result.expires_at)]);
  if (result.payment_id && !before?.payment_id) details.push(["payment ", name(result.payment_id)]);
  if (result.upstream_reason) details.push(["upstream says ", name(result.upstream_reason)]);
  return html(
    "li",
    { "data-tone": result.type === "stock.amendment_refused" ? "down" : TONES[result.status] },
    utc(result.decided_at),
    html("b", {}, spaced(result.type.replace("stock.", ""))),
    result.reason ? ` · ${spaced(result.reason)}` : "",
    html("p", {}, ...joined(details)),
  );
}

/** @param {Fact} line */
const fact = (line) => [
  ...units(line),
  line.returned ? " returned" : "",
  line.restock === false ? " (not restocked)" : "",
];

/** A removed line is still among `lines`, with a quantity of 0. @param {Line[]} lines @param {Line[]} before */
function cartChanges(lines, before) {
  const key = (/** @type {Item} */ { sku, location }) => JSON.stringify([sku, location]);
  const had = new Map(before.map((line) => [key(line), line.quantity]));
  return lines.flatMap((line) => {
    const was = had.get(key(line)) ?? 0;
    if (was === line.quantity) return [];
    return [had.size === 0 ? units(line) : [...item(line), ` ${count(was)} → ${count(line.quantity)}`]];
  });
}
