// The summary of a single snapshot: any deadlock, then each thread's wait and stack.
import { batched, el } from "./dom.js";
import { card } from "./widgets.js";

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawSnapshot({ report, state }, main) {
    const sought = state.search.toLowerCase();
    const paragraphs = report.snapshot
        .join("\n")
        .split("\n\n")
        .filter((paragraph) => paragraph.toLowerCase().includes(sought));
    const list = el("div", "stack snapshot");
    main.append(list, batched(list, paragraphs, paragraphCard));
}

/** Its headings are the lines that are not indented. @param {string} paragraph */
function paragraphCard(paragraph) {
    const end = paragraph.indexOf("\n ");
    if (end < 0) return el("h2", {}, paragraph);
    const body = el("pre", {}, el("code", {}, paragraph.slice(end + 1)));
    const element = card(paragraph.slice(0, end), undefined, body);
    element.classList.toggle("deadlock", paragraph.startsWith("deadlock:"));
    return element;
}
