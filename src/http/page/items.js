// The items closest to selling out.

import { badge, byId, count, html, name, show } from "./dom.js";

/** @import { Scarce, Stock } from "./api.js" */

/** @param {Scarce} scarce */
export function showItems({ low, sold_out }) {
  const items = [...sold_out, ...low];
  const most = Math.max(1, ...items.map((item) => item.available + item.reserved));
  const withUnshipped = items.some((item) => item.unshipped !== 0);
  byId("unshipped").hidden = !withUnshipped;
  show("items", ...items.map((item) => row(item, most, withUnshipped)));
  show("items-note", items.length > 0 ? "" : "No stock yet.");
}

/** @param {Stock} item @param {number} most the units that fill a bar @param {boolean} withUnshipped */
function row(item, most, withUnshipped) {
  /** @param {string} kind @param {number} units */
  const segment = (kind, units) => {
    const element = html("span", { class: kind });
    element.style.width = `${(100 * units) / most}%`;
    return element;
  };
  const none = badge("down", item.on_hand < 0 ? `${count(-item.on_hand)} short` : "sold out");
  return html(
    "tr",
    {},
    html("td", {}, name(item.sku)),
    html("td", { class: "quiet" }, name(item.location)),
    html("td", {}, html("div", { class: "bar" }, segment("free", item.available), segment("held", item.reserved))),
    html("td", { class: "number" }, item.available > 0 ? html("b", {}, count(item.available)) : none),
    html("td", { class: "number" }, count(item.reserved)),
    html("td", { class: "number quiet" }, count(item.sold)),
    ...(withUnshipped ? [html("td", { class: "number" }, count(item.unshipped))] : []),
  );
}
