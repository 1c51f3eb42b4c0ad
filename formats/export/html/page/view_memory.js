// The answer to "why is it so big?": memory over time, and the lines of own code that hold it.
import { el } from "./dom.js";
import {
    BYTES_UNIT,
    bytesText,
    capitalized,
    isNoise,
    marginText,
    momentText,
    shareText,
} from "./figures.js";
import { HEAP_MEASURES } from "./heap.js";
import { hotspotList } from "./hotspot_list.js";
import { findHotspots } from "./hotspots.js";
import { memoryChart, memoryLayers } from "./memory_chart.js";
import { addRangeDrag, offsetOf, ruler } from "./time_axis.js";
import { card, legend, measureName, pageLink } from "./widgets.js";

/** The selected processes' memory over the selected range. It has no element if that is unknown. */
export class MemoryCard {
    /** @param {import("./main.js").Page} page */
    constructor(page) {
        const { report, selection } = page;
        this.page = page;
        this.layers = memoryLayers(selection, selection.threads);
        this.chart = el("div", "memory-chart");
        const entries = this.layers.map(({ colour, label, peak }) => ({
            colour,
            label: `${label}, up to ${bytesText(peak.bytes)}`,
        }));
        this.element =
            entries.length > 0 &&
            card(
                "Memory",
                legend(entries),
                report.memoryWarning !== "" && el("p", "notice", report.memoryWarning),
                this.chart,
            );
    }

    /** Once the element is on the page, and so has a width. @param {number} height */
    paint(height) {
        if (!this.element) return;
        const { chart, layers, page } = this;
        const { from, until, measure } = page.state;
        const scale = { from, until, width: chart.clientWidth };
        chart.append(memoryChart(layers, scale, height), ruler(scale));
        const heap = layers.find(({ colour }) => colour === "heap");
        if (heap && measure === "peak")
            chart.append(
                el("div", { class: "peak-mark", "--from": offsetOf(scale, heap.peak.time) }),
            );
        addRangeDrag(
            chart,
            () => scale,
            (range) => page.go(range),
        );
    }
}

/**
 * @param {import("./main.js").Page} page
 * @param {string} measure
 * @param {number} most
 * @param {import("./dom.js").Child} aside
 */
function heapLinesCard(page, measure, most, aside) {
    const selection = page.selection.inMeasure(measure);
    const { total, samples } = selection.whole;
    const lines = findHotspots(selection)
        .running.slice(0, most)
        .filter(({ time }, rank) => rank === 0 || time >= total / 100);
    const title = capitalized(measureName(measure));
    return (
        lines.length > 0 &&
        card(title, aside, hotspotList(page, title, lines, { time: total, samples }, BYTES_UNIT))
    );
}

/** For the summary of time. @param {import("./main.js").Page} page */
export function peakLinesCard(page) {
    const MOST_LINES = 3;
    const link = pageLink(page, { measure: "peak" }, "note-link", "More on memory");
    return page.report.blockCount > 0 && heapLinesCard(page, "peak", MOST_LINES, link);
}

/**
 * How much of the resident size the heap explains, as in formats/export/memory_notes.c.
 * @param {import("./main.js").Page} page
 * @param {import("./memory_chart.js").MemoryLayers} layers
 */
function residentRemark({ report, selection, state }, layers) {
    const processes = new Set(selection.threads.map((id) => report.threads[id].process));
    const threads = report.threadOrder.filter((id) => processes.has(report.threads[id].process));
    const isPart =
        report.isHeapPart ||
        state.tags.length ||
        state.search ||
        threads.length > selection.threads.length;
    if (isPart || layers.length < 2) return false;
    const [resident, heap] = layers.map(({ peak }) => peak.bytes);
    const peak = selection.inMeasure("peak");
    const { samples: variance } = peak.whole;
    let mapped = 0;
    peak.visitCells((_, { isMapped }, bytes) => (mapped += isMapped ? bytes : 0));
    const advice =
        mapped > (heap - resident) / 2
            ? ` ${bytesText(mapped)} is mapped, and conv --no-mmap leaves that out.`
            : "";
    return heap <= resident || isNoise(heap - resident, variance)
        ? `The heap's peak explains ${shareText(Math.min(heap, resident), resident)} of the resident peak, which is ${bytesText(resident)}.`
        : `At most ${bytesText(resident)} was resident: pages that are never touched take no room.${advice}`;
}

/**
 * @param {import("./main.js").Page} page
 * @param {import("./memory_chart.js").MemoryLayers} layers
 */
function heapTotalsCard(page, layers) {
    const { selection, state } = page;
    const heap = layers.find(({ colour }) => colour === "heap");
    /** @type {Record<string, string>} */
    const meanings = {
        peak: `Alive at ${momentText(Math.max(heap?.peak.time ?? 0, state.from))}`,
        leaks: "Allocated in this range, and alive at its end",
        allocated: "In this range, whether freed or not",
    };
    const rows = Object.entries(HEAP_MEASURES).map(([measure, label]) => {
        const { total, samples } = selection.inMeasure(measure).whole;
        return el(
            "li",
            {},
            el(
                "div",
                "amount",
                el("b", "time", bytesText(total)),
                el("span", "note", marginText(samples)),
            ),
            el(
                "div",
                "finding",
                measure === state.measure
                    ? el("b", {}, label)
                    : pageLink(page, { measure }, {}, label),
                el("div", "note", meanings[measure]),
            ),
        );
    });
    const remark = residentRemark(page, layers);
    return card(
        "The heap",
        "Estimates, with their 95% margins",
        el("ol", { class: "findings", "aria-label": "The heap" }, ...rows),
        remark && el("p", "note remark", remark),
    );
}

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawHeapSummary(page, main) {
    const [MOST_LINES, CHART_HEIGHT] = [8, 110];
    const { measure } = page.state;
    const memory = new MemoryCard(page);
    const lines =
        heapLinesCard(page, measure, MOST_LINES, "Your own code, with what its calls allocated") ||
        card(capitalized(measureName(measure)), false, el("p", "note", "None in this selection"));
    const columns = el("div", "columns", lines, heapTotalsCard(page, memory.layers));
    main.append(el("div", "stack", memory.element, columns));
    memory.paint(CHART_HEIGHT);
}
