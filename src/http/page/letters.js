// Dead letters: the open ones by cause, and those of one order.

import { getLetters } from "./api.js";
import { badge, card, command, count, counted, html, name, remark, table, utc } from "./dom.js";

/** @import { View } from "./address.js" */
/** @import { Cause, Code, Letter } from "./api.js" */
/** @import { Column } from "./dom.js" */

/** @type {Record<Code, string>} */
const CODES = {
  malformed: "It could not be read",
  unknown_type: "Its type is unknown",
  invalid_field: "A field is missing or wrong",
  too_large: "It is too large",
  conflict: "It contradicts an earlier event",
};

/** @param {Cause | Letter} cause */
const explain = ({ code, message }) => [
  `${CODES[code]} `,
  command(code),
  html("p", { class: "message" }, name(message)),
];

/** @type {Column<Cause>[]} */
const CAUSES = [
  ["Cause", explain],
  ["Topic", (cause) => name(cause.topic), "quiet"],
  ["Open", (cause) => html("b", {}, count(cause.count)), "number"],
  ["First", (cause) => utc(cause.first), "number"],
  ["Last", (cause) => utc(cause.last), "number"],
];

/** @type {Column<Letter>[]} */
const LETTERS = [
  ["Cause", explain],
  ["Record", ({ source }) => name(`${source.topic}/${source.partition}@${source.offset}`), "quiet"],
  ["State", (letter) => badge(letter.state === "open" ? "attention" : "", letter.state)],
  ["Id", (letter) => String(letter.id), "number"],
  ["Set aside", (letter) => utc(letter.recorded_at), "number"],
];

/** @param {Letter[]} letters */
export const lettersOfOrder = (letters) =>
  letters.length > 0 ? [card("Dead letters", table(letters, LETTERS, "wide"))] : [];

/** @type {View} */
export const lettersView = {
  title: () => "Dead letters",
  async read() {
    const { total, causes } = await getLetters();
    if (total === 0)
      return [card("None is open", remark("An event that cannot be decided is set aside, and appears here."))];
    const grouped = causes.reduce((sum, cause) => sum + cause.count, 0);
    return [
      remark(
        "These events were set aside, and have had no effect. ",
        command("stockd dlq list --each"),
        " names their orders, and ",
        command("stockd dlq redrive"),
        " decides them once the cause is cured.",
      ),
      card(
        `${counted(total, "open dead letter")}, by cause`,
        ...(grouped < total ? [remark(`These are the causes of the oldest ${count(grouped)}.`)] : []),
        table(causes, CAUSES, "wide"),
      ),
    ];
  },
};
