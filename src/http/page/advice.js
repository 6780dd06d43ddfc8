// What an order's status means, and what to do about it, for someone who has the customer on the line.

import { item } from "./address.js";
import { badge, command, count, counted, firstOf, html, name, spaced, utc } from "./dom.js";

/** @import { Denial, Order, OrderStatus, Result } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {{headline: string, why: Child[], todo: Child[]}} Advice */

/** @type {Record<OrderStatus, string>} */
export const TONES = {
  confirmed: "ok",
  accepted: "ok",
  reserved: "busy",
  noted: "attention",
  awaiting_order: "attention",
  refund_due: "attention",
  rejected: "down",
  expired: "",
  released: "",
};

/** @type {Record<Denial, {cause: string, cure: string}>} */
const DENIALS = {
  insufficient_stock: {
    cause: "there was not enough stock",
    cure: "Offer fewer units, or something else. The SKU's page shows who holds units that may yet come free.",
  },
  unknown_sku: {
    cause: "an item has never had stock at that location",
    cure: "Have the SKU and the location checked, or the item's stock loaded. The customer can then try again.",
  },
  customer_limit: {
    cause: "it would take the customer over a limit",
    cure: "Offer what the limit leaves. The customer's other orders count, until they expire or are cancelled.",
  },
  customer_required: {
    cause: "a limited item needs a known customer",
    cure: "Ask the customer to sign in and order again. If they were signed in, the shop must send customer_id.",
  },
};

/** `stockd recover --accept-loss` can leave gaps in an order's history. */
const LOST = { cause: "the entry that says why was lost", cure: "The customer can order again." };

/** How a payment came to find no units, by the status that it found. @type {Partial<Record<OrderStatus, string>>} */
const PAYMENTS = {
  expired: "The payment came after the hold had expired, so the units had to be asked for again.",
  rejected: "The order was paid although it had been refused, so the units had to be asked for again.",
  awaiting_order: "The payment came before the cart, so nothing had been held.",
  reserved: "The units were held, but the stock fell before the payment came.",
};

const REFUND =
  "The customer is owed their money back. stockd moves no money, so check that settlement has refunded it.";
const IF_PAID =
  "If the customer says that they paid, check that the payment was sent to stockd, and is not a dead letter.";

/**
 * Each is given the entry that brought the status, and the latest.
 * @type {Record<OrderStatus, (cause: Result, latest: Result) => Advice>}
 */
const STATUSES = {
  noted: () => ({
    headline: "The cart has not arrived",
    why: ["stockd has heard of this order, but not what was ordered. Nothing is held."],
    todo: ["If this lasts more than a few minutes, have the shop send the order again."],
  }),
  awaiting_order: () => ({
    headline: "Paid, but the cart has not arrived",
    why: ["Nothing is held. When the cart comes, the order is sold if there is stock, and refunded if not."],
    todo: ["If this lasts more than a few minutes, have the shop send the order again, or cancel it to refund it."],
  }),
  reserved: (_, { expires_at: deadline }) => ({
    headline: "Held, and waiting for payment",
    why:
      deadline && Date.parse(deadline) < Date.now()
        ? [
            "The hold was due to end at ",
            utc(deadline),
            ". It is kept while a payment may be on its way, or the timer is paused.",
          ]
        : ["The units are kept for this order until ", deadline ? utc(deadline) : "its deadline", "."],
    todo: [`Wait for the payment. ${IF_PAID}`],
  }),
  accepted: () => ({
    headline: "Sold, to be paid later",
    why: ["The units are this order's, with no deadline, as for an invoice or cash on delivery."],
    todo: ["Nothing. If it will never be paid, cancel it in the shop."],
  }),
  confirmed: () => ({
    headline: "Paid and sold",
    why: ["The payment came, and the units are this order's."],
    todo: ["Nothing."],
  }),
  expired: () => ({
    headline: "Expired: it was not paid in time",
    why: ["Nothing is held any more. A late payment still buys the units if they are there, and is refunded if not."],
    todo: [`The customer can order again. ${IF_PAID}`],
  }),
  released: ({ upstream_reason: reason }) => ({
    headline: "Cancelled before it was paid",
    why: [...cancellation(reason), " stockd has no payment for it, and one that comes now is refunded."],
    todo: ["A cancelled order cannot be reopened, so the customer must order again."],
  }),
  rejected: (cause) =>
    denied(
      "Refused",
      cause,
      "An order gets all of its items or none, so nothing is held.",
      (cure) => `${cure} ${IF_PAID}`,
    ),
  refund_due: (cause) => {
    const story = PAYMENTS[cause.previous_status ?? "noted"] ?? "";
    if (cause.reason !== "cancelled") return denied("Refund due", cause, story, (cure) => `${REFUND} ${cure}`);
    const wasCancelledFirst = cause.previous_status === "released";
    return {
      headline: `Refund due: it was ${wasCancelledFirst ? "paid after it was cancelled" : "cancelled after it was paid"}`,
      why: wasCancelledFirst ? ["A payment does not reopen a cancelled order."] : cancellation(cause.upstream_reason),
      todo: [`${REFUND} To buy after all, they must order again.`],
    };
  },
};

/** @param {OrderStatus} status */
export const statusBadge = (status) => badge(TONES[status], spaced(status));

/** @param {OrderStatus} status */
export const hasUnits = (status) => ["reserved", "accepted", "confirmed"].includes(status);

/** @param {string | null | undefined} reason */
const cancellation = (reason) =>
  reason ? ["The shop cancelled it, saying “", name(reason), "”."] : ["The shop cancelled it."];

/** The shortages or the limit that refused a request. @param {Result} result @returns {Child[][]} */
export function obstacles({ shortages, limit, reason }) {
  if (limit) {
    const had = reason === "customer_required" ? "the order names no customer" : `this one had ${count(limit.used)}`;
    return [["The limit ", name(limit.name), ` allows ${count(limit.per_customer)} for each customer, and ${had}`]];
  }
  const lacking = shortages.map((line) => [
    ...item(line),
    `: wanted ${count(line.requested)}, had ${count(line.available)}`,
    line.unknown ? ` (unknown ${line.unknown === "sku" ? "SKU" : "location"})` : "",
  ]);
  return firstOf(lacking);
}

/** @param {string} outcome @param {Result} result @param {string} story @returns {Advice} */
function denied(outcome, result, story, todo = (/** @type {string} */ cure) => cure) {
  const { cause, cure } = DENIALS[/** @type {Denial} */ (result.reason)] ?? LOST;
  const why = [story, ...obstacles(result).flatMap((obstacle) => [" ", ...obstacle, "."])];
  return { headline: `${outcome}: ${cause}`, why, todo: [todo(cure)] };
}

/** @param {string} tone @param {Advice} advice */
const panel = (tone, { headline, why, todo }) =>
  html(
    "section",
    { class: "card advice", "data-tone": tone },
    html("h3", {}, headline),
    html("p", {}, ...why),
    html("p", {}, html("b", {}, "What to do: "), ...todo),
  );

/** @param {Order} order */
export function advise({ history, dead_letters: letters = [] }) {
  const [latest, open] = [history.at(-1), letters.filter((letter) => letter.state === "open")];
  const panels = [];
  if (open[0]) {
    const isSecondPayment = open.some(({ code, message }) => code === "conflict" && message.startsWith("payment_id"));
    const doubt = isSecondPayment
      ? "One is a second payment, so the customer may have been charged twice."
      : "If the customer says that they paid, this may be the payment.";
    panels.push(
      panel("attention", {
        headline: `${counted(open.length, "event")} of this order could not be decided`,
        why: [`Such an event is set aside as a dead letter, and has no effect. ${doubt}`],
        todo: [
          "Do not ask the customer to pay again. Have an operator look at it, with ",
          command(`stockd dlq export --id ${open[0].id}`),
          ", and then redrive, correct or acknowledge it.",
        ],
      }),
    );
  }
  if (!latest) {
    return [
      ...panels,
      panel("", {
        headline: "Nothing has been decided for this order",
        why: ["stockd knows it only from its dead letters. Nothing is held or sold."],
        todo: ["If the order is real, have its events corrected and sent again."],
      }),
    ];
  }
  const cause = history.findLast((result) => result.type === `stock.${latest.status}`) ?? latest;
  panels.push(panel(TONES[latest.status], STATUSES[latest.status](cause, latest)));
  const refused = history.findLast((result) => result.type === "stock.amendment_refused");
  if (refused && refused.revision === latest.revision && hasUnits(latest.status)) {
    panels.push(
      panel("down", denied("The last change to the cart was refused", refused, "The order keeps what it had.")),
    );
  }
  return panels;
}
