// The flame graph: from the roots, inverted, or one thread in order of time.
import { el } from "./dom.js";
import { momentText, timeText } from "./figures.js";
import { callsInOrder, MergedCalls } from "./flame_boxes.js";
import { FlameChart } from "./flame_chart.js";
import { ruler } from "./time_axis.js";
import { choices, KINDS, legend, measureName } from "./widgets.js";

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawFlame(page, main) {
    const { report, state } = page;
    const isInOrder = state.graph === "time";
    const arrangement = choices(
        "Arrangement",
        { down: "Top down", inverted: "Inverted", time: "Time order" },
        (graph) => page.go({ graph, zoom: [] }),
    );
    arrangement.set(state.graph);
    const kinds = Object.entries(KINDS).filter(([kind]) =>
        report.functions.some((one, id) => id > 0 && one.kind === kind),
    );
    const entries = kinds.map(([kind, label]) => ({ colour: `fill-${kind}`, label }));
    if (state.search) entries.push({ colour: "fill-found", label: "Found" });
    const controls = el("div", "actions", arrangement.element);
    const chart = el("div");
    main.append(el("section", "card", el("header", {}, controls, legend(entries)), chart));

    /** @param {import("./flame_boxes.js").Box} box */
    const colourOf = (box) => report.functions[box.function].kind;
    const options = isInOrder ? orderedGraph(page, chart, controls) : mergedGraph(page, chart);
    const { canvas } = new FlameChart(page, chart, { ...options, colourOf });
    if (isInOrder)
        canvas.parentElement?.before(
            ruler({ from: state.from, until: state.until, width: chart.clientWidth }),
        );
}

/**
 * Zooms a graph whose boxes are known by the functions that lead to them.
 * @param {import("./main.js").Page} page
 * @param {import("./flame_boxes.js").Box} box
 */
export function zoomByPath(page, box) {
    const zoom = [];
    for (; box.parent; box = box.parent) zoom.unshift(box.function);
    page.go({ zoom });
}

/** @param {import("./main.js").Page} page @param {HTMLElement} chart */
function mergedGraph(page, chart) {
    const { selection, state } = page;
    const calls = new MergedCalls(selection, state.graph === "inverted");
    return {
        zoomed: calls.zoom(state.zoom, chart.clientWidth),
        rootName: `All ${measureName(state.measure)}`,
        /** @param {import("./flame_boxes.js").Box} box */
        describe(box) {
            const { time, samples } = calls.timeOf(box);
            const { unit, whole } = selection;
            const share = unit.shareText(time, whole.total, whole.samples);
            return [unit.text(time, samples), share, unit.basisText(samples)].join(" · ");
        },
        /** @param {import("./flame_boxes.js").Box} box */
        zoomTo: (box) => zoomByPath(page, box),
    };
}

/**
 * @param {import("./main.js").Page} page
 * @param {HTMLElement} chart
 * @param {HTMLElement} controls
 */
function orderedGraph(page, chart, controls) {
    const { report, selection, state } = page;
    const threads = selection.threads;
    const cpu = selection.rowCosts.cpuOfThread;
    const busiest = threads.reduce((best, id) => (cpu[id] > cpu[best] ? id : best));
    const thread = threads.includes(state.thread) ? state.thread : busiest;
    const picker = el("select", { "aria-label": "Thread", "data-key": "thread" });
    for (const id of threads)
        picker.append(el("option", { value: id, selected: id === thread }, report.threadName(id)));
    picker.addEventListener("change", () => page.go({ thread: Number(picker.value) }));
    controls.append(picker);

    const root = callsInOrder(selection, thread, chart.clientWidth);
    return {
        zoomed: root,

        rootName: report.threadName(thread),
        /** @param {import("./flame_boxes.js").Box} box */
        describe: ({ start, size }) =>
            `about ${timeText(size)} of wall time from ${momentText(start)}`,
        /** @param {import("./flame_boxes.js").Box} box */
        zoomTo: (box) =>
            page.go(
                box === root
                    ? { from: report.from, until: report.until, thread }
                    : { from: box.start, until: box.start + box.size, thread },
            ),
    };
}
