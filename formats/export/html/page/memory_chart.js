// Memory over time: the resident size, with the sampled heap in front of it.
import { canvasContext, el, themed } from "./dom.js";
import { bytesText, momentText } from "./figures.js";
import { blockFilter, heapCurve, peakOf, residentCurve } from "./heap.js";
import { edgesOf } from "./row_costs.js";
import { timeAt } from "./time_axis.js";
import { addTooltip } from "./tooltip.js";

/**
 * Those of the two curves that the threads have, each with its peak in the range.
 * @param {import("./selection.js").Selection} selection
 * @param {number[]} threads
 * @param {{from: number, until: number}} range
 */
export function memoryLayers(selection, threads, range = selection.state) {
    const { report } = selection;
    const processes = new Set(threads.map((id) => report.threads[id].process));
    return [
        { colour: "resident", label: "Resident size", curve: residentCurve(report, processes) },
        {
            colour: "heap",
            label: "Heap",
            curve: heapCurve(report, blockFilter(selection, threads)),
        },
    ]
        .map((layer) => ({ ...layer, peak: peakOf(layer.curve, edgesOf(report, range)) }))
        .filter(({ peak }) => peak.bytes > 0);
}

/** @typedef {ReturnType<typeof memoryLayers>} MemoryLayers */

/**
 * The most bytes within each pixel, so that no spike is lost.
 * @param {import("./heap.js").Curve} curve
 * @param {import("./time_axis.js").Scale} scale
 */
function mostByPixel(curve, { from, until, width }) {
    const most = new Float64Array(Math.max(Math.floor(width), 1));
    let [x, level] = [0, 0];
    curve((time, bytes) => {
        if (time >= until) return;
        const next = Math.floor(((time - from) * most.length) / (until - from));
        if (time <= from) most[0] = bytes;
        else most.fill(level, x + 1, next + 1);
        x = Math.max(next, 0);
        level = bytes;
        most[x] = Math.max(most[x], level);
    });
    return most.fill(level, x + 1);
}

/**
 * Returns the bytes of each layer by pixel.
 * @param {HTMLCanvasElement} canvas
 * @param {MemoryLayers} layers
 * @param {import("./time_axis.js").Scale} scale
 * @param {number} height
 */
export function paintMemory(canvas, layers, scale, height = canvas.clientHeight) {
    const HEADROOM = 3;
    const context = canvasContext(canvas, scale.width, height);
    const top = Math.max(...layers.map(({ peak }) => peak.bytes));
    const columns = layers.map(({ curve }) => mostByPixel(curve, scale));
    const paths = columns.map((most) => {
        // Its sides and its foot lie outside the canvas.
        const path = new Path2D(`M -1 ${height + 1}`);
        most.forEach((bytes, x) => {
            const y = bytes ? height - (bytes / top) * (height - HEADROOM) : height + 1;
            path.lineTo(x || -1, y);
            path.lineTo(x + 1, y);
        });
        path.lineTo(most.length + 1, height + 1);
        return path;
    });
    layers.forEach(({ colour }, at) => {
        context.fillStyle = themed(colour === "resident" ? "resident-fill" : colour);
        context.fill(paths[at]);
    });
    // The heap can be the larger, and must not hide the resident size then.
    context.strokeStyle = themed("resident");
    if (layers[0]?.colour === "resident") context.stroke(paths[0]);
    return columns;
}

/**
 * @param {MemoryLayers} layers
 * @param {import("./time_axis.js").Scale} scale
 * @param {number} height
 */
export function memoryChart(layers, scale, height) {
    const peaks = layers.map(({ label, peak }) => `${label} up to ${bytesText(peak.bytes)}`);
    const canvas = el("canvas", { class: "memory", role: "img", "aria-label": peaks.join(". ") });
    const columns = paintMemory(canvas, layers, scale, height);
    addTooltip(canvas, ({ offsetX }) => [
        el("b", {}, `At ${momentText(timeAt(scale, offsetX))}`),
        ...layers.map(({ label }, at) =>
            el("div", {}, `${label}: ${bytesText(columns[at][Math.floor(offsetX)] ?? 0)}`),
        ),
    ]);
    return canvas;
}
