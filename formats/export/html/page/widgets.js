// The small parts that several views show.
import { batched, button, el } from "./dom.js";
import { shareText, TIME_UNIT, timeWithin } from "./figures.js";
import { pythonTime } from "./tally.js";

/** @typedef {import("./dom.js").Child} Content */

/** The kinds of function, each of which has a fill in the style sheet. */
export const KINDS = {
    own: "Own code",
    package: "Installed package",
    standard: "Standard library",
    native: "Native",
    kernel: "Kernel",
    other: "Other",
};

/** @param {string} measure */
export const measureName = (measure) =>
    ({
        cpu: "CPU time",
        wall: "wall time",
        task: "task time",
        peak: "memory at the peak",
        leaks: "memory left at the end",
        allocated: "memory allocated",
    })[measure] ?? "time holding the GIL";

/** @param {Content} title @param {Content} aside @param {Content[]} content */
export const card = (title, aside, ...content) =>
    el(
        "section",
        "card",
        el(
            "header",
            {},
            el("h2", {}, title),
            typeof aside === "string" ? el("span", "note", aside) : aside,
        ),
        ...content,
    );

/** @param {string} title @param {string} advice @param {Content[]} actions */
export const emptyState = (title, advice, ...actions) =>
    el(
        "section",
        "card empty",
        el("h2", {}, title),
        el("p", "note", advice),
        el("div", "actions", ...actions),
    );

/** @param {string} colour A variable of the style sheet. @param {string} [label] */
export const swatch = (colour, label) =>
    el("span", { class: "swatch", "--colour": `var(--${colour})`, title: label });

/** @param {{colour: string, label: string}[]} entries */
export function legend(entries) {
    const items = entries.map(({ colour, label }) => el("li", {}, swatch(colour), label));
    return el("ul", { class: "legend", "aria-label": "Legend" }, ...items);
}

/**
 * A row of buttons, one of which is pressed.
 * @param {string} label
 * @param {Record<string, string>} options Each value, and its text.
 * @param {(value: string) => void} choose
 */
export function choices(label, options, choose) {
    const buttons = Object.entries(options).map(([value, text]) =>
        button({ value, "data-key": `${label} ${value}` }, () => choose(value), text),
    );
    return {
        element: el("div", { class: "choices", role: "group", "aria-label": label }, ...buttons),
        /** @param {string} value */
        set: (value) => buttons.forEach((one) => (one.ariaPressed = String(one.value === value))),
    };
}

/**
 * A real link, which can be copied or opened in another tab.
 * @param {import("./main.js").Page} page
 * @param {Partial<import("./state.js").State>} changes
 * @param {import("./dom.js").Attributes | string} attributes
 * @param {Content[]} content
 */
export function pageLink(page, changes, attributes, ...content) {
    const link = el("a", attributes, ...content);
    link.href = page.fragmentWith(changes);
    link.dataset.key ??= JSON.stringify(changes);
    return link;
}

/**
 * Leads to the frame's line, if it has one.
 * @param {import("./main.js").Page} page
 * @param {number} frame
 * @param {string} [text]
 */
export function frameLink(page, frame, text) {
    const { file, line } = page.report.frames[frame];
    const place = page.report.placeOfFrame(frame);
    const attributes = { class: text ? "name" : "place", title: place };
    if (!file || !line) return el("span", attributes, text ?? place);
    return pageLink(page, { view: "source", file, line }, attributes, text ?? place);
}

/** @param {import("./main.js").Page} page @param {number} id */
export function functionName(page, id) {
    const { name, kind } = page.report.functions[id];
    const label = KINDS[/** @type {keyof KINDS} */ (kind)];
    return el(
        "span",
        { class: "function", title: name },
        swatch(`fill-${kind}`, label),
        el("span", "name", name),
    );
}

/**
 * Its name, which leads to its callers and callees, and its place.
 * @param {import("./main.js").Page} page
 * @param {number} id
 * @param {number} frame
 */
export function functionCell(page, id, frame = page.selection.hottestFrame(id)) {
    const link = pageLink(
        page,
        { view: "functions", function: id },
        "plain",
        functionName(page, id),
    );
    return el("span", "function-cell", link, frameLink(page, frame));
}

/**
 * @param {import("./figures.js").Unit} unit
 * @param {number} amount
 * @param {number} [basis] Bytes can do without.
 */
export const amountCell = (unit, amount, basis) =>
    amount
        ? el(
              "span",
              { class: "time", title: basis !== undefined && unit.basisText(basis) },
              unit.text(amount, basis ?? 0),
          )
        : el("span", "time note", "–");

/**
 * For an amount whose own basis was not summed.
 * @param {import("./selection.js").Selection} selection
 * @param {number} amount
 */
export const partCell = (selection, amount) =>
    amountCell(
        selection.unit,
        amount,
        selection.countsBytes ? undefined : selection.samplesIn(amount),
    );

/** @param {number} time @param {number} samples */
export const timeCell = (time, samples) => amountCell(TIME_UNIT, time, samples);

/** @param {number} part @param {number} whole */
export const meter = (part, whole) =>
    el(
        "span",
        { class: "meter", "--share": whole ? part / whole : 0 },
        part > 0 && shareText(part, whole),
    );

/**
 * @param {{colour: string, time: number}[]} parts
 * @param {number} whole The time that fills the width.
 */
export const stackedBar = (parts, whole) =>
    el(
        "span",
        { class: "bar", "aria-hidden": "true" },
        ...parts.map(
            ({ colour, time }) =>
                time > 0 && el("span", { "--colour": `var(--${colour})`, "--share": time / whole }),
        ),
    );

/** @param {import("./tally.js").Times} times @param {string} measure @param {number} whole */
export const splitBar = (times, measure, whole) =>
    stackedBar(
        [
            { colour: "python", time: pythonTime(times, measure) },
            { colour: "native", time: times.native },
            { colour: "blocked", time: measure === "cpu" ? 0 : times.waiting },
        ],
        whole,
    );

/** @param {import("./main.js").Page} page @param {import("./report.js").Stall[]} stalls */
export function stallList(page, stalls) {
    const { report } = page;
    const list = el("ol", { class: "findings stalls", "aria-label": "Stalls" });
    const more = batched(list, stalls, (stall) =>
        el(
            "li",
            {},
            el(
                "div",
                "amount",
                el("b", "time", timeWithin(stall.length, report.period)),
                el("span", "note", `at ${timeWithin(stall.start, report.period)}`),
            ),
            el(
                "div",
                "finding",
                el(
                    "div",
                    "function-cell",
                    functionName(page, report.frames[stall.frame].function),
                    frameLink(page, stall.frame),
                ),
                el("div", "note", `${stall.cause}, in ${report.threadName(stall.thread)}`),
            ),
            pageLink(page, { view: "timeline", stall: stall.number }, "note-link", "Stack"),
        ),
    );
    return [list, more];
}
