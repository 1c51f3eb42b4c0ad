// One file's lines, each with its time and what it called.
import { batched, el, reveal } from "./dom.js";
import { marginText, shareText } from "./figures.js";
import { highlighted } from "./highlight.js";
import { calleesOf } from "./stack_tree.js";
import { noTimes, pythonTime, tally, tallyBy } from "./tally.js";
import {
    amountCell,
    card,
    emptyState,
    frameLink,
    measureName,
    pageLink,
    partCell,
    splitBar,
    swatch,
} from "./widgets.js";

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawSource(page, main) {
    const { report, selection, state } = page;
    const files = tally(selection.sums, selection.tree.file);
    const own = files.filter(({ key }) => report.files[key].isOwn);
    const others = files.filter(({ key }) => !report.files[key].isOwn);
    const file = state.file || (own[0] ?? others[0])?.key;
    if (!file) {
        main.append(
            emptyState("No lines to show", "None of the selected frames has a line number."),
        );
        return;
    }
    const list = el(
        "nav",
        { class: "card files", "aria-label": "Files" },
        ...fileList(page, "Own code", own, file),
        ...fileList(page, "Libraries", others, file),
    );
    main.append(el("div", "with-files", list, fileCard(page, file)));
    const current = list.querySelector("[aria-current]");
    if (current instanceof HTMLElement) list.scrollTop = current.offsetTop - list.clientHeight / 2;
    if (page.hasChanged("view", "file", "line")) reveal(main.querySelector("tr.chosen"));
}

/**
 * @param {import("./main.js").Page} page
 * @param {string} label
 * @param {import("./tally.js").Times[]} files
 * @param {number} chosen
 */
function fileList(page, label, files, chosen) {
    if (!files.length) return [];
    const list = el("ul");
    const more = batched(
        list,
        files,
        ({ key, total, samples }) => {
            const { name } = page.report.files[key];
            const attributes = { "aria-current": key === chosen && "true", title: name };
            const text = el("span", "file-name", el("bdi", {}, name));
            return el(
                "li",
                {},
                pageLink(
                    page,
                    { file: key, line: 0 },
                    attributes,
                    text,
                    amountCell(page.selection.unit, total, samples),
                ),
            );
        },
        files.findIndex(({ key }) => key === chosen) + 1,
    );
    return [el("h3", {}, label), list, more];
}

/**
 * What a line called. What a lambda on it calls is within that.
 * @param {import("./tally.js").Sums} sums
 * @param {number[]} nodes Of the line.
 */
function calledFrom(sums, nodes) {
    const { tree } = sums;
    let end = 0;
    const outermost = nodes.filter((node) => node >= end && (end = tree.end[node]));
    return tallyBy(sums, calleesOf(tree, outermost), (node) => tree.function[node]);
}

/** @param {import("./main.js").Page} page @param {number} file */
function fileCard(page, file) {
    const { report, selection, state } = page;
    const { name, reason, isPython, lines: texts } = report.files[file];
    // Own frames alone would hide most of what the lines called.
    const sums = selection.sumsOver("all");
    const nodes = sums.tree.nodesOfFile(file);
    const lines = nodes.map((node) => report.frames[sums.tree.frame[node]].line);
    const timed = tally(sums, lines, nodes);
    /** @type {Map<number, number[]>} */
    const nodesOfLine = new Map(timed.map(({ key }) => [key, []]));
    nodes.forEach((node, at) => nodesOfLine.get(lines[at])?.push(node));
    const timesOfLine = new Map(timed.map((times) => [times.key, times]));
    const numbers = [...new Set([...Object.keys(texts).map(Number), ...timesOfLine.keys()])];
    numbers.sort((a, b) => a - b);

    const longest = timed.reduce((most, times) => Math.max(most, times.total), 0);

    const body = el("tbody");
    const LINES_AFTER_CHOSEN = 30;
    let previous = numbers[0] - 1;
    const more = batched(
        body,
        numbers,
        (line) => {
            const times = timesOfLine.get(line) ?? noTimes(line);
            const isChosen = line === state.line;
            const classes = [isChosen && "chosen", line > previous + 1 && "after-gap"];
            previous = line;
            const callees = calledFrom(sums, nodesOfLine.get(line) ?? []);
            const text = texts[line] ?? "";
            const parts = [pythonTime(times, state.measure), times.native, times.waiting].map(
                (amount) => amount > 0 && partCell(selection, amount),
            );
            if (selection.countsBytes && times.total)
                parts[2] = el("span", "time note", marginText(times.samples));
            const number = timesOfLine.has(line)
                ? pageLink(
                      page,
                      { file, line: isChosen ? 0 : line },
                      { "aria-label": `Line ${line}: list its calls`, "data-key": `line ${line}` },
                      String(line),
                  )
                : String(line);
            return el(
                "tr",
                classes.filter(Boolean).join(" "),
                el(
                    "td",
                    "number metered",
                    times.total > 0 && partCell(selection, times.total),
                    times.total > 0 && splitBar(times, state.measure, longest),
                ),
                ...parts.map((part) => el("td", "number optional", part)),
                el("th", { scope: "row", class: "line-number" }, number),
                el(
                    "td",
                    { class: "text", "--indent": Math.max(text.search(/\S/), 0) },
                    highlighted(text || " ", isPython),
                    calleeList(page, callees, times, isChosen),
                ),
            );
        },
        numbers.indexOf(state.line) + LINES_AFTER_CHOSEN,
    );
    /** @param {string} label @param {string} colour */
    const partHeading = (label, colour) => el("th", "number optional", swatch(colour), label);
    const head = el(
        "tr",
        {},
        el("th", "number metered", "Total"),
        partHeading("Python", "python"),
        partHeading("Native", "native"),
        selection.countsBytes
            ? el("th", "number optional", "Error")
            : partHeading("Waiting", "blocked"),
        el("th", "line-number", "Line"),
        el("th", {}, "Source, and what it called"),
    );
    const missing = reason || (!Object.keys(texts).length && "it was not saved with the recording");
    return card(
        el("code", {}, name),
        `By ${measureName(state.measure)}, with all that a line called`,
        missing && el("p", "notice", `The source is not shown: ${missing}.`),
        el(
            "table",
            { class: "data source", "aria-label": `Lines of ${name}` },
            el("thead", {}, head),
            body,
        ),
        more,
    );
}

/**
 * @param {import("./main.js").Page} page
 * @param {import("./tally.js").Times[]} callees
 * @param {import("./tally.js").Times} line
 * @param {boolean} isChosen The chosen line lists its calls one under another, small ones too.
 */
function calleeList(page, callees, line, isChosen) {
    const [MOST_LISTED, MOST_IN_PASSING, LEAST_SHARE] = [20, 2, 0.1];
    /** @param {import("./tally.js").Times} times */
    const weight = (times) => (line.total ? times.total : times.waiting);
    const shown = isChosen
        ? callees.slice(0, MOST_LISTED)
        : callees
              .slice(0, MOST_IN_PASSING)
              .filter((one) => weight(one) >= LEAST_SHARE * weight(line));
    const items = shown.map((times) =>
        el(
            "li",
            {},
            `${shareText(weight(times), weight(line))} in `,
            frameLink(
                page,
                page.selection.hottestFrame(times.key),
                page.report.functions[times.key].name,
            ),
        ),
    );
    const left = callees.length - shown.length;
    if (isChosen && left) items.push(el("li", {}, `and ${left} more`));
    return items.length > 0 && el("ul", { class: "callees", "aria-label": "Calls" }, ...items);
}
