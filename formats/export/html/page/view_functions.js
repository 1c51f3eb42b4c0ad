// The table of functions, and the callers and callees of the chosen one.
import { batched, el, reveal } from "./dom.js";
import { capitalized, marginText, plural, shareText } from "./figures.js";
import { calleesOf } from "./stack_tree.js";
import { sortableTable } from "./table.js";
import { noTimes, pythonTime, tallyBy } from "./tally.js";
import {
    amountCell,
    card,
    frameLink,
    functionCell,
    functionName,
    measureName,
    meter,
    pageLink,
    partCell,
} from "./widgets.js";

/** @typedef {import("./tally.js").Times} FunctionRow */

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawFunctions(page, main) {
    const { selection, state } = page;
    const rows = selection.foundAmong(selection.functions);
    const table = card(
        plural(
            rows.length,
            rows.length < selection.functions.length ? "matching function" : "function",
        ),
        `By ${measureName(state.measure)}. Choose one to see its callers and callees.`,
        ...sortableTable(page, "Functions", functionColumns(page), "self", rows),
    );
    const details = state.function > 0 && functionDetails(page, state.function);
    main.append(el("div", details ? "with-details" : "", details, table));
    if (details && page.hasChanged("function")) reveal(details.querySelector("h2"));
}

/** @param {import("./main.js").Page} page @returns {import("./table.js").Column<FunctionRow>[]} */
function functionColumns(page) {
    const { report, selection, state } = page;
    const whole = selection.whole.total;
    /** @param {string} label @param {string} hint @param {(row: FunctionRow) => number} value */
    const part = (label, hint, value) => ({
        name: label.toLowerCase(),
        label,
        hint,
        style: "number optional",
        value,
        /** @param {FunctionRow} row */
        content: (row) => [partCell(selection, value(row))],
    });
    /** @param {FunctionRow} row */
    const python = (row) => pythonTime(row, state.measure);
    const timeParts = [
        part("Python", "The part of the total that ran Python code", python),
        part("Native", "The part of the total that ran native code", (row) => row.native),
        part(
            "Waiting",
            state.measure === "cpu" ? "No part of the CPU time" : "The rest of the total",
            (row) => row.waiting,
        ),
    ];
    const byteParts = [
        part("Python", "The part of the total from Python's allocators", python),
        part("Native", "The part of the total from malloc, new and mmap", (row) => row.native),
        {
            ...part("Error", "The true total is this near 19 times in 20", (row) => row.samples),
            /** @param {FunctionRow} row */
            content: (row) => [el("span", "time note", marginText(row.samples))],
        },
    ];
    return [
        {
            name: "name",
            label: "Function",
            value: ({ key }) => report.functions[key].name,
            content: ({ key }) => [functionCell(page, key)],
        },
        {
            name: "self",
            label: "Self",
            hint: `${capitalized(selection.unit.noun)} as the innermost frame`,
            style: "number metered",
            value: (row) => row.self,
            content: (row) => [
                amountCell(selection.unit, row.self, row.selfSamples),
                meter(row.self, whole),
            ],
        },
        {
            name: "total",
            label: "Total",
            hint: `${capitalized(selection.unit.noun)} anywhere in the stack`,
            style: "number metered",
            value: (row) => row.total,
            content: (row) => [
                amountCell(selection.unit, row.total, row.samples),
                meter(row.total, whole),
            ],
        },
        ...(selection.countsBytes ? byteParts : timeParts),
    ];
}

/** @param {import("./main.js").Page} page @param {number} id */
function functionDetails(page, id) {
    const { report, selection } = page;
    const { tree, sums, unit } = selection;
    const times = selection.functions.find(({ key }) => key === id) ?? noTimes(id);
    const calls = tree.nodesOfFunction(id);
    const callers = tallyBy(sums, calls, (node) => tree.frame[tree.parent[node]]);
    const callees = tallyBy(sums, calleesOf(tree, calls), (node) => tree.function[node]);

    /**
     * @param {string} label
     * @param {FunctionRow[]} rows
     * @param {(key: number) => number} frameOf
     */
    const list = (label, rows, frameOf) => {
        const items = el("ol", { class: "calls", "aria-label": label });
        const timed = rows.filter(({ total }) => total || !times.total);
        const more = batched(items, timed, ({ key, total, samples }) =>
            el(
                "li",
                {},
                functionCell(page, report.frames[frameOf(key)].function, frameOf(key)),
                el(
                    "span",
                    "number metered",
                    amountCell(selection.unit, total, samples),
                    meter(total, times.total),
                ),
            ),
        );
        return el(
            "div",
            {},
            el("h3", {}, label),
            timed.length ? items : el("p", "note", "None"),
            more,
        );
    };
    const details = card(
        functionName(page, id),
        pageLink(page, { function: 0 }, "note-link", "Close"),
        el("p", "lead", frameLink(page, selection.hottestFrame(id))),
        el(
            "p",
            "lead",
            `${unit.text(times.total, times.samples)} in all (${shareText(times.total, selection.whole.total)}), ` +
                `${unit.text(times.self, times.selfSamples)} itself, ${selection.countsBytes ? "" : "from "}${unit.basisText(times.samples)}`,
        ),
        list("Called by", callers, (frame) => frame),
        list("Calls", callees, (callee) => selection.hottestFrame(callee)),
    );
    details.classList.add("details");
    return details;
}
