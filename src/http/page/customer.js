// A customer: their orders, and how much of each limit they have used.

import { linkTo, paged } from "./address.js";
import { hasUnits, statusBadge } from "./advice.js";
import { findCustomer } from "./api.js";
import { card, count, name, spaced, table, utc } from "./dom.js";
import { viewOf } from "./search.js";

/** @import { Customer, OrderSummary } from "./api.js" */
/** @import { Column } from "./dom.js" */

/** An order that has its units has a reason only if its cart could not be changed. @param {OrderSummary} order */
const why = ({ status, reason }) => (reason ? ` ${hasUnits(status) ? "change refused: " : ""}${spaced(reason)}` : "");

/** @type {Column<OrderSummary>[]} */
const ORDERS = [
  ["Order", (order) => linkTo("order", order.order_id)],
  ["Status", (order) => [statusBadge(order.status), why(order)]],
  ["Last change", (order) => utc(order.decided_at), "number"],
];

/** @type {Column<Customer["limits"][number]>[]} */
const USES = [
  ["Limit", (limit) => name(limit.name)],
  ["Held or bought", (limit) => `${count(limit.used)} of ${count(limit.per_customer)}`, "number"],
];

export const customerView = viewOf("Customer", findCustomer, ({ orders, limits }) => [
  ...(limits.length > 0 ? [card("Limits", table(limits, USES))] : []),
  paged("Orders, the last changed first", orders, "before", (rows) => table(rows, ORDERS, "wide"), "None."),
]);
