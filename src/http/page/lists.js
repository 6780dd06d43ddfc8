// What cannot be bought: the sold-out SKUs, and the limits.

import { link, linkTo, paged } from "./address.js";
import { getLimits, getSoldOut } from "./api.js";
import { count, counted, firstOf, html, joined, name, table } from "./dom.js";

/** @import { View } from "./address.js" */
/** @import { LimitSummary, SoldOut } from "./api.js" */
/** @import { Column } from "./dom.js" */

/** @type {Column<SoldOut>[]} */
const SOLD_OUT = [
  ["SKU", (row) => linkTo("sku", row.sku)],
  ["Locations", (row) => `${count(row.sold_out_locations)} of ${count(row.locations)}`, "number quiet"],
  ["Held", (row) => count(row.reserved), "number"],
  ["Sold", (row) => count(row.sold), "number"],
];

/** @type {Column<LimitSummary>[]} */
const LIMITS = [
  ["Name", (limit) => name(limit.name)],
  [
    "SKUs",
    (limit) =>
      joined(
        firstOf(
          limit.first_skus.map((sku) => [linkTo("sku", sku)]),
          limit.sku_count,
        ),
      ),
  ],
  ["Allows", (limit) => `${count(limit.per_customer)} for each customer`, "number"],
];

/** @type {View} */
export const soldOutView = {
  title: () => "Sold out",
  async read(query) {
    const { counts, skus } = await getSoldOut(query);
    const everywhere = `${counted(counts.everywhere, "SKU")} sold out`;
    const partly = `${counted(counts.partly, "SKU")} sold out at some locations`;
    const isPartly = query.get("extent") === "partly";
    const other = isPartly
      ? link("sold-out", {}, `${everywhere} everywhere`)
      : link("sold-out", { extent: "partly" }, partly);
    return [
      html(
        "p",
        { class: "quiet" },
        "Held units go on sale again if their orders are not paid. ",
        isPartly || counts.partly ? other : "",
      ),
      paged(isPartly ? partly : everywhere, skus, "after", (rows) => table(rows, SOLD_OUT), "None."),
    ];
  },
};

/** @type {View} */
export const limitsView = {
  title: () => "Limits",
  read: async (query) => [
    paged(
      "What one customer may hold or buy",
      await getLimits(query),
      "after",
      (rows) => table(rows, LIMITS, "wide"),
      "No SKU has a limit.",
    ),
  ],
};
