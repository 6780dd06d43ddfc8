// The charts, and the items closest to selling out.

import { link, linkTo } from "./address.js";
import { getScarce } from "./api.js";
import { Chart } from "./chart.js";
import { count, counted, html, joined, name, remark, show, table } from "./dom.js";
import { available } from "./sku.js";

/** @import { Sample, Scarce, Stock } from "./api.js" */
/** @import { Column } from "./dom.js" */

const throughputChart = new Chart("throughput-chart", "Decisions a second over the last minutes");
const lagChart = new Chart("lag-chart", "Events waiting over the last minutes");

/** @param {Sample[]} samples */
export function showCharts(samples) {
  const rates = samples.map(({ at_ms, entries }, index) => {
    const before = samples[index - 1];
    if (entries === null || !before || before.entries === null || at_ms <= before.at_ms)
      return { at: at_ms, value: null };
    return { at: at_ms, value: (1000 * Math.max(entries - before.entries, 0)) / (at_ms - before.at_ms) };
  });
  throughputChart.show(rates);
  lagChart.show(samples.map(({ at_ms, lag }) => ({ at: at_ms, value: lag })));
  show("throughput-now", count(rates.at(-1)?.value));
  show("lag-now", count(samples.at(-1)?.lag));
}

export async function refreshScarce() {
  show("scarce", ...(await getScarce().then(describe, () => [remark("Stock cannot be read just now.")])));
}

/** @param {Scarce} scarce */
function describe({ low, sold_out, sold_out_skus: { everywhere, partly } }) {
  const items = [...sold_out, ...low];
  if (items.length === 0) return [remark("No stock yet.")];
  const most = Math.max(1, ...items.map((item) => item.available + item.reserved));
  /** @param {string} kind @param {number} units */
  const segment = (kind, units) => {
    const element = html("span", { class: kind });
    element.style.width = `${(100 * units) / most}%`;
    return element;
  };
  /** @type {Column<Stock>[]} */
  const columns = [
    ["SKU", (item) => linkTo("sku", item.sku)],
    ["Location", (item) => name(item.location), "quiet"],
    [
      "",
      (item) => html("div", { class: "bar" }, segment("free", item.available), segment("held", item.reserved)),
      "gauge",
    ],
    ["Available", available, "number"],
    ["Held", (item) => count(item.reserved), "number"],
    ["Sold", (item) => count(item.sold), "number quiet"],
  ];
  if (items.some((item) => item.unshipped !== 0))
    columns.push(["Unshipped", (item) => count(item.unshipped), "number"]);
  const lists = [
    ...(everywhere ? [[link("sold-out", {}, `${counted(everywhere, "SKU")} sold out`)]] : []),
    ...(partly
      ? [[link("sold-out", { extent: "partly" }, `${counted(partly, "SKU")} sold out at some locations`)]]
      : []),
  ];
  return [html("p", {}, ...joined(lists)), table(items, columns)];
}
