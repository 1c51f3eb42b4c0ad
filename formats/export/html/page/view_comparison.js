// What changed since the base, as a table and as a flame graph.
import { el } from "./dom.js";
import { bytesText, isNoise, shareText, timeWithin } from "./figures.js";
import { MergedCalls } from "./flame_boxes.js";
import { FlameChart } from "./flame_chart.js";
import { sortableTable } from "./table.js";
import { noTimes, SAMPLES, tally } from "./tally.js";
import { zoomByPath } from "./view_flame.js";
import { amountCell, card, functionCell, legend, measureName } from "./widgets.js";

/**
 * @typedef {{key: number, after: import("./tally.js").Times, before: import("./tally.js").Times}}
 * Pair
 */
/**
 * `basis` is that of both sides together.
 * @typedef {(after: number, before: number, basis: number) => {text: string, verdict: string}} Judge
 */

/** @param {import("./selection.js").Selection} selection @returns {Judge} */
function judgeOf(selection) {
    const { countsBytes } = selection;
    const intervals = [selection.interval(false), selection.interval(true)];
    return (after, before, basis) => {
        const change = after - before;
        // A count of samples has itself for its variance.
        const variance = countsBytes ? basis : after * intervals[0] + before * intervals[1];
        const size = countsBytes
            ? bytesText(Math.abs(change))
            : timeWithin(Math.abs(change), Math.sqrt(variance));
        return {
            text: size === "0" ? size : (change > 0 ? "+" : "-") + size,
            verdict: isNoise(change, variance) ? "same" : change > 0 ? "slower" : "faster",
        };
    };
}

/** @param {import("./selection.js").Selection} selection @returns {Record<string, string>} */
const verdictWords = ({ countsBytes }) =>
    countsBytes ? { slower: "Larger", faster: "Smaller" } : { slower: "Slower", faster: "Faster" };

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawComparison(page, main) {
    const { selection } = page;
    const judge = judgeOf(selection);
    const chart = el("div");
    const colours = [
        { colour: "fill-slower-3", label: verdictWords(selection).slower },
        { colour: "fill-faster-3", label: verdictWords(selection).faster },
        { colour: "fill-same", label: "Within sampling noise" },
    ];
    const graph = card(
        "Changes by stack",
        legend(colours),
        chart,
        el(
            "p",
            "note",
            `A frame's width is its ${selection.unit.noun} in both runs, so what has gone stays visible.`,
        ),
    );
    const table = card(
        "Changes by function",
        "~ marks a change within sampling noise",
        ...changeTable(page, judge),
    );
    table.classList.add("scrolling");
    main.append(el("div", "stack", verdictCard(page, judge), table, graph));
    changeGraph(page, chart, judge);
}

/** @param {import("./main.js").Page} page @param {Judge} judge */
function verdictCard({ report, selection, state }, judge) {
    const [after, before] = [selection.sums.total(0), selection.baseSums.total(0)];
    const [afterSamples, beforeSamples] = [selection.sums, selection.baseSums].map((sums) =>
        sums.total(0, SAMPLES),
    );
    const { text, verdict } = judge(after, before, afterSamples + beforeSamples);
    const { unit } = selection;
    const share = before ? ` (${shareText(Math.abs(after - before), before)})` : "";
    const isPart =
        state.threads.length > 0 || state.from > report.from || state.until < report.until;
    return el(
        "section",
        "card verdict",
        el(
            "h2",
            verdict,
            verdict === "same"
                ? `No change beyond sampling noise: ${text}`
                : `${verdictWords(selection)[verdict]}: ${text}${share}`,
        ),
        el(
            "p",
            "note",
            `The ${measureName(state.measure)} went from ${unit.text(before, beforeSamples)} ` +
                `(${unit.basisText(beforeSamples)}) to ${unit.text(after, afterSamples)} (${unit.basisText(afterSamples)}).`,
        ),
        isPart &&
            el(
                "p",
                "notice",
                "The range and the threads select from the new run only. The base counts whole.",
            ),
    );
}

/** @param {import("./main.js").Page} page @param {Judge} judge */
function changeTable(page, judge) {
    const { report, selection } = page;

    /** @type {Map<number, Pair>} */
    const pairs = new Map(
        selection.functions.map((after) => [
            after.key,
            { key: after.key, after, before: noTimes(0) },
        ]),
    );
    for (const before of tally(selection.baseSums, selection.tree.function))
        pairs.set(before.key, {
            key: before.key,
            after: pairs.get(before.key)?.after ?? noTimes(0),
            before,
        });

    /**
     * @param {"self" | "total"} name
     * @param {string} label
     * @returns {import("./table.js").Column<Pair>}
     */
    const change = (name, label) => ({
        name,
        label,
        style: "number change",
        value: ({ after, before }) => after[name] - before[name],
        content: ({ after, before }) => {
            const basis = name === "self" ? "selfSamples" : "samples";
            const { text, verdict } = judge(
                after[name],
                before[name],
                after[basis] + before[basis],
            );
            const isMarked = verdict === "same" && text !== "0";
            return [
                el(
                    "span",
                    { class: verdict, title: isMarked && "Within sampling noise" },
                    isMarked ? `~ ${text}` : text,
                ),
            ];
        },
    });
    /**
     * @param {"before" | "after"} name
     * @param {string} label
     * @returns {import("./table.js").Column<Pair>}
     */
    const side = (name, label) => ({
        name,
        label,
        style: "number change optional",
        value: (pair) => pair[name].total,
        content: (pair) => [amountCell(selection.unit, pair[name].total, pair[name].samples)],
    });
    /** @type {import("./table.js").Column<Pair>[]} */
    const columns = [
        {
            name: "name",
            label: "Function",
            value: ({ key }) => report.functions[key].name,
            content: ({ key }) => [functionCell(page, key)],
        },
        change("self", "Self ±"),
        change("total", "Total ±"),
        side("before", "Total before"),
        side("after", "Total after"),
    ];
    const rows = [...pairs.values()].filter(({ after, before }) => after.total || before.total);
    return sortableTable(page, "Changes", columns, "total", selection.foundAmong(rows));
}

/** @param {import("./main.js").Page} page @param {HTMLElement} chart @param {Judge} judge */
function changeGraph(page, chart, judge) {
    const { selection, state } = page;
    const { unit } = selection;
    const calls = new MergedCalls(selection, false, selection.baseSums);
    new FlameChart(page, chart, {
        zoomed: calls.zoom(state.zoom, chart.clientWidth),
        rootName: `All ${measureName(state.measure)}`,
        zoomTo: (box) => zoomByPath(page, box),
        colourOf(box) {
            const { time, samples } = calls.timeOf(box);
            const { time: baseTime, samples: baseSamples } = calls.timeOf(box, selection.baseSums);
            const { verdict } = judge(time, baseTime, samples + baseSamples);
            const ratio = Math.max(time, baseTime) / Math.min(time, baseTime);
            return verdict === "same"
                ? verdict
                : `${verdict}-${ratio < 1.25 ? 1 : ratio < 2 ? 2 : 3}`;
        },
        describe(box) {
            const { time, samples } = calls.timeOf(box);
            const { time: baseTime, samples: baseSamples } = calls.timeOf(box, selection.baseSums);
            const { text, verdict } = judge(time, baseTime, samples + baseSamples);
            const times = `from ${unit.text(baseTime, baseSamples)} to ${unit.text(time, samples)}`;
            return `${text}, ${times}${verdict === "same" ? ", within noise" : ""}`;
        },
    });
}
