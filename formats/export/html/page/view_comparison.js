// What changed since the base, as a table and as a flame graph.
import { el } from "./dom.js";
import { estimateText, isNoise, plural, shareText, timeWithin } from "./figures.js";
import { MergedCalls } from "./flame_boxes.js";
import { FlameChart } from "./flame_chart.js";
import { sortableTable } from "./table.js";
import { noTimes, SAMPLES, tally } from "./tally.js";
import { zoomByPath } from "./view_flame.js";
import { card, functionCell, legend, measureName, timeCell } from "./widgets.js";

/**
 * @typedef {{key: number, after: import("./tally.js").Times, before: import("./tally.js").Times}}
 * Pair
 */
/** @typedef {(after: number, before: number) => {text: string, verdict: string}} Judge */

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawComparison(page, main) {
    const { selection } = page;
    const intervals = [selection.interval(false), selection.interval(true)];
    /** @type {Judge} */
    const judge = (after, before) => {
        const error = Math.sqrt(after * intervals[0] + before * intervals[1]);
        const size = timeWithin(Math.abs(after - before), error);
        return {
            text: size === "0" ? size : (after > before ? "+" : "-") + size,
            verdict: isNoise(after, before, intervals)
                ? "same"
                : after > before
                  ? "slower"
                  : "faster",
        };
    };
    const chart = el("div");
    const colours = [
        { colour: "fill-slower-3", label: "Slower" },
        { colour: "fill-faster-3", label: "Faster" },
        { colour: "fill-same", label: "Within sampling noise" },
    ];
    const graph = card(
        "Changes by stack",
        legend(colours),
        chart,
        el(
            "p",
            "note",
            "A frame's width is its time in both runs, so what has gone stays visible.",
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
    const { text, verdict } = judge(after, before);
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
                : `${verdict === "slower" ? "Slower" : "Faster"}: ${text}${share}`,
        ),
        el(
            "p",
            "note",
            `The ${measureName(state.measure)} went from ${estimateText(before, beforeSamples)} ` +
                `(${plural(beforeSamples, "sample")}) to ${estimateText(after, afterSamples)} (${plural(afterSamples, "sample")}).`,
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
            const { text, verdict } = judge(after[name], before[name]);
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
        content: (pair) => [timeCell(pair[name].total, pair[name].samples)],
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
    const calls = new MergedCalls(selection, false, selection.baseSums);
    new FlameChart(page, chart, {
        zoomed: calls.zoom(state.zoom, chart.clientWidth),
        rootName: `All ${measureName(state.measure)}`,
        zoomTo: (box) => zoomByPath(page, box),
        colourOf(box) {
            const { time } = calls.timeOf(box);
            const baseTime = box.size - time;
            const { verdict } = judge(time, baseTime);
            const ratio = Math.max(time, baseTime) / Math.min(time, baseTime);
            return verdict === "same"
                ? verdict
                : `${verdict}-${ratio < 1.25 ? 1 : ratio < 2 ? 2 : 3}`;
        },
        describe(box) {
            const { time, samples } = calls.timeOf(box);
            const { time: baseTime, samples: baseSamples } = calls.timeOf(box, selection.baseSums);
            const { text, verdict } = judge(time, baseTime);
            const times = `from ${estimateText(baseTime, baseSamples)} to ${estimateText(time, samples)}`;
            return `${text}, ${times}${verdict === "same" ? ", within noise" : ""}`;
        },
    });
}
