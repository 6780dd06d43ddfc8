// The look-up of an order's history.

import { getOrder, Refusal } from "./api.js";
import { badge, count, html, name, show } from "./dom.js";

/** @import { Order, Result } from "./api.js" */
/** @import { Child } from "./dom.js" */

const LINES_SHOWN = 20;

/** @type {Record<string, string>} */
const TONES = {
  confirmed: "ok",
  reserved: "busy",
  awaiting_order: "attention",
  refund_due: "attention",
  rejected: "down",
};

let lookUps = 0;

/** @param {string} id */
export async function lookUp(id) {
  const ticket = ++lookUps;
  const content = await getOrder(id).then(describe, (error) => [
    html("p", { class: "quiet" }, name(error instanceof Refusal ? error.message : "The worker does not answer.")),
  ]);
  // A slow answer must not replace that to a later question.
  if (ticket === lookUps) show("order", ...content);
}

/** @param {string} word */
const spaced = (word) => word.replaceAll("_", " ");

/** @param {string} time */
const utc = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

/** @param {Order} order */
function describe({ order_id, status, history }) {
  const customer = history.at(-1)?.customer_id;
  const owner = html("span", { class: "quiet" }, ...(customer ? [" customer ", name(customer)] : []));
  return [
    html("p", {}, html("b", {}, name(order_id)), " ", badge(TONES[status] ?? "", spaced(status)), owner),
    html("ol", {}, ...history.map((result, index) => step(result, history[index - 1]))),
  ];
}

/** Says what is new in a result. @param {Result} result @param {Result | undefined} before */
function step(result, before) {
  /** @param {{sku: string, location: string}} line */
  const item = ({ sku, location }) => (location === "default" ? [name(sku)] : [name(sku), " at ", name(location)]);
  const lines = before?.items.length ? [] : result.items.map((line) => [`${count(line.quantity)} × `, ...item(line)]);
  const shortages = result.shortages.map((line) => [
    ...item(line),
    `: wanted ${count(line.requested)}, had ${count(line.available)}`,
  ]);
  /** @type {Child[][]} */
  const details = [...firstOf(lines), ...firstOf(shortages)];
  if (result.expires_at) details.push([`held until ${utc(result.expires_at)}`]);
  if (result.payment_id && !before?.payment_id) details.push(["payment ", name(result.payment_id)]);
  return html(
    "li",
    { "data-tone": TONES[result.status] ?? "" },
    html("time", { datetime: result.decided_at }, utc(result.decided_at)),
    html("b", {}, spaced(result.type.replace("stock.", ""))),
    result.reason ? ` · ${spaced(result.reason)}` : "",
    html("p", {}, ...details.flatMap((detail, index) => (index > 0 ? [" · ", ...detail] : detail))),
  );
}

/** @param {Child[][]} lines */
function firstOf(lines) {
  const more = lines.length - LINES_SHOWN;
  return more > 0 ? [...lines.slice(0, LINES_SHOWN), [`${count(more)} more`]] : lines;
}
