// A SKU: its levels at each location, who holds it, and its stock changes.

import { at, link, linkTo, paged } from "./address.js";
import { findSku } from "./api.js";
import { badge, card, count, html, joined, name, remark, table, utc } from "./dom.js";
import { viewOf } from "./search.js";

/** @import { Change, Holder, Sku, Stock } from "./api.js" */
/** @import { Column } from "./dom.js" */

const REFUSALS = { stale: "it was out of date", out_of_range: "the stock would be out of range" };

export const skuView = viewOf("SKU", findSku, describe);

/** @param {Stock} item */
export function available(item) {
  if (item.available > 0) return html("b", {}, count(item.available));
  return badge("down", item.on_hand < 0 ? `${count(-item.on_hand)} short` : "sold out");
}

/** @param {number} delta */
const signed = (delta) => (delta > 0 ? "+" : "") + count(delta);

/** @param {Sku} sku */
function describe({ levels, limit, holders, changes }) {
  const limited =
    limit &&
    html(
      "p",
      {},
      `At most ${count(limit.per_customer)} for each customer, under the limit `,
      link("limits", {}, name(limit.name)),
      ".",
    );
  return [
    card(
      "Levels",
      levels.length > 0 ? levelsTable(levels) : remark("It has never had stock."),
      ...(limited ? [limited] : []),
    ),
    paged("Who holds it", holders, "holders_before", holdersTable, "No order holds it now."),
    paged(
      "History of its stock",
      changes,
      "changes_before",
      changesTable,
      "It has never been set, counted or adjusted.",
    ),
  ];
}

/** @param {Stock[]} levels */
function levelsTable(levels) {
  /** @type {Column<Stock>[]} */
  const columns = [
    ["Location", (level) => name(level.location)],
    ["Available", available, "number"],
    ["Held", (level) => count(level.reserved), "number"],
    ["On hand", (level) => count(level.on_hand), "number"],
    ["Sold", (level) => count(level.sold), "number"],
  ];
  if (levels.some((level) => level.unshipped !== 0))
    columns.push(["Unshipped", (level) => count(level.unshipped), "number"]);
  return table(levels, columns, "wide");
}

/** @param {Holder[]} holders */
function holdersTable(holders) {
  /** @type {Column<Holder>[]} */
  const columns = [
    ["Order", (holder) => linkTo("order", holder.order_id)],
    ["Customer", (holder) => (holder.customer_id ? linkTo("customer", holder.customer_id) : [])],
    ["Units", (holder) => joined(holder.items.map((line) => [count(line.quantity), ...at(line.location)]))],
    ["Held until", (holder) => utc(holder.expires_at), "number"],
  ];
  return table(holders, columns, "wide");
}

/** @param {Change} change */
function request({ request: { on_hand, delta, on_shelf }, location, reason }) {
  const asked =
    delta !== undefined
      ? `adjust by ${signed(delta)}`
      : on_hand !== undefined
        ? `set to ${count(on_hand)}`
        : `count of ${count(on_shelf)}`;
  return [asked, ...at(location), ...(reason ? [" ", badge("down", "refused"), ` ${REFUSALS[reason]}`] : [])];
}

/** @param {Change[]} changes */
function changesTable(changes) {
  /** @type {Column<Change>[]} */
  const columns = [
    ["Change", request],
    ["Id", (change) => name(change.change_id), "quiet"],
    ["Moved", (change) => signed(change.on_hand_delta), "number"],
    ["On hand", (change) => count(change.on_hand), "number"],
    ["When", (change) => utc(change.decided_at), "number"],
  ];
  return table(changes, columns, "wide");
}
