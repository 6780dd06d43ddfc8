// Finding out what an id names: an order, a SKU, a customer, or several of those.

import { address, link } from "./address.js";
import { statusBadge } from "./advice.js";
import { findCustomer, findOrder, findSku } from "./api.js";
import { badge, card, count, counted, html, name, remark } from "./dom.js";

/** @import { View } from "./address.js" */
/** @import { Child } from "./dom.js" */

/** @param {URLSearchParams} query */
const idIn = (query) => query.get("id") ?? "";

/** @param {string} kinds @param {string} id */
const nothing = (kinds, id) =>
  card(
    "Nothing found",
    html("p", {}, `This pool has no ${kinds} “`, name(id), "”."),
    remark("An id must be whole, and capitals count. One that is still on its way appears here by itself."),
  );

/**
 * The view of one thing that has an id.
 * @template Thing
 * @param {string} kind @param {(query: URLSearchParams) => Promise<Thing | null>} find
 * @param {(thing: Thing) => Child[]} describe @returns {View}
 */
export function viewOf(kind, find, describe) {
  return {
    title: (query) => `${kind} ${idIn(query)}`,
    async read(query) {
      const thing = await find(query);
      return thing ? describe(thing) : [nothing(kind === "SKU" ? kind : kind.toLowerCase(), idIn(query))];
    },
  };
}

/** @type {View} */
export const searchView = {
  title: (query) => `Search for ${idIn(query)}`,
  async read(query) {
    const [id, asked] = [idIn(query), location.hash];
    const [order, sku, customer] = await Promise.all([findOrder(query), findSku(query), findCustomer(query)]);
    /** @type {{view: string, kind: string, gist: Child}[]} */
    const found = [];
    if (order)
      found.push({
        view: "order",
        kind: "Order",
        gist: order.status ? statusBadge(order.status) : badge("attention", "dead letter"),
      });
    if (sku)
      found.push({
        view: "sku",
        kind: "SKU",
        gist: `${count(sku.levels.reduce((sum, level) => sum + level.available, 0))} available`,
      });
    if (customer) {
      const { rows, next } = customer.orders;
      found.push({
        view: "customer",
        kind: "Customer",
        gist: (next === null ? "" : "over ") + counted(rows.length, "order"),
      });
    }
    if (!found[0]) return [nothing("order, SKU or customer", id)];
    // In place of the search, or Back would lead here again.
    if (found.length === 1 && location.hash === asked) location.replace(address(found[0].view, { id }));
    const choices = found.map(({ view, kind, gist }) =>
      html("li", {}, link(view, { id }, `${kind} `, name(id)), " · ", gist),
    );
    return [card("Which one?", html("ul", { class: "choices" }, ...choices))];
  },
};
