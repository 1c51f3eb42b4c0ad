// What the charts over time share: the ruler, painting by activity, and dragging out a range.
import { el, softwareContext, themed } from "./dom.js";

/**
 * A range of time, spread over a width in pixels.
 * @typedef {{from: number, until: number, width: number}} Scale
 */

/** @param {Scale} scale @param {number} x */
export const timeAt = ({ from, until, width }, x) =>
    Math.round(from + ((until - from) * Math.min(Math.max(x, 0), width)) / width);

/** As a CSS percentage. @param {Scale} scale @param {number} time */
export const offsetOf = ({ from, until }, time) =>
    `${100 * Math.min(Math.max((time - from) / (until - from), 0), 1)}%`;

/** @param {Scale} scale */
export function ruler(scale) {
    const LEAST_PIXELS = 80;
    const LABEL_PIXELS = 44;
    const least = Math.max(((scale.until - scale.from) * LEAST_PIXELS) / scale.width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const decimals = Math.max(6 - Math.floor(Math.log10(step)), 0);
    const element = el("div", { class: "ruler", "aria-hidden": "true" });
    const last = timeAt(scale, scale.width - LABEL_PIXELS);
    for (let time = Math.ceil(scale.from / step) * step; time <= last; time += step)
        element.append(
            el("span", { "--from": offsetOf(scale, time) }, `${(time / 1e6).toFixed(decimals)}s`),
        );
    return element;
}

/**
 * How much of each pixel's time went to each activity, summed over threads. Samples that the tags
 * or the search leave out count in a second set of layers.
 */
export class ActivityColumns {
    /**
     * @param {import("./selection.js").Selection} selection
     * @param {Scale} scale
     * @param {number[]} threads
     */
    constructor(selection, scale, threads) {
        this.activities = selection.report.activities;
        this.width = Math.max(Math.floor(scale.width), 1);
        this.layerCount = 2 * this.activities.length;
        this.shares = new Float32Array((this.width + 1) * this.layerCount);
        for (const thread of threads)
            for (const [first, last] of selection.rowRanges(thread, scale))
                this.add(selection, scale, first, last);
    }

    /**
     * @param {import("./selection.js").Selection} selection
     * @param {Scale} scale
     * @param {number} first
     * @param {number} last
     */
    add({ report: { rows }, layerOfCell }, { from, until }, first, last) {
        const { shares, width, layerCount } = this;
        const pixels = width / (until - from);
        // A sample can claim a little of its neighbour's time, and a thread must not count twice.
        for (let row = first, reached = 0; row < last; row++) {
            const start = (rows.start[row] - from) * pixels;
            const right = Math.min(start + rows.wall[row] * pixels, width);
            const layer = layerOfCell[rows.cell[row]];
            for (
                let left = Math.max(start, reached), x = Math.floor(left);
                left < right;
                left = ++x
            )
                shares[x * layerCount + layer] += Math.min(x + 1, right) - left;
            reached = Math.max(reached, right);
        }
    }

    /** @param {number} x */
    column(x) {
        return this.shares.subarray(x * this.layerCount, (x + 1) * this.layerCount);
    }

    /** The most threads that were not idle at once. */
    peak() {
        let peak = 0;
        for (let x = 0; x < this.width; x++) {
            const busy = this.column(x).filter(
                (_, layer) => this.activities[layer % this.activities.length].name !== "idle",
            );
            peak = Math.max(
                peak,
                busy.reduce((sum, share) => sum + share, 0),
            );
        }
        return peak;
    }

    /**
     * Stacks the layers from the bottom up. Pixels are set one by one, since a rectangle for each
     * column and layer is many times slower.
     * @param {HTMLCanvasElement} canvas
     * @param {number} height
     * @param {number} threadCount How many threads fill the height.
     * @param {Uint32Array} colours By layer. One that is 0 takes no room.
     */
    paint(canvas, height, threadCount, colours) {
        const { width, shares, layerCount } = this;
        const image = new ImageData(width, height);
        const pixels = new Uint32Array(image.data.buffer);
        for (let x = 0; x < width; x++) {
            let [y, top] = [height, height];
            for (let layer = 0; layer < layerCount; layer++) {
                if (colours[layer]) top -= (shares[x * layerCount + layer] * height) / threadCount;
                while (y > 0 && y - 0.5 > top) pixels[--y * width + x] = colours[layer];
            }
        }
        softwareContext(Object.assign(canvas, { width, height })).putImageData(image, 0, 0);
    }
}

/**
 * The pixel value of each layer.
 * @param {import("./report.js").Report} report
 * @param {boolean} showsIdle
 */
export function layerColours({ activities }, showsIdle) {
    const layerCount = 2 * activities.length;
    const context = softwareContext(el("canvas", { width: layerCount, height: 1 }));
    [...activities, ...activities].forEach(({ name }, x) => {
        context.fillStyle = themed(x < activities.length || name === "idle" ? name : "unselected");
        if (showsIdle || name !== "idle") context.fillRect(x, 0, 1, 1);
    });
    return new Uint32Array(context.getImageData(0, 0, layerCount, 1).data.buffer);
}

/**
 * @param {HTMLElement} area The scale ends at its right edge.
 * @param {() => Scale} getScale
 * @param {(range: {from: number, until: number}) => void} choose
 */
export function addRangeDrag(area, getScale, choose) {
    const LEAST_PIXELS = 4;
    area.addEventListener("pointerdown", (down) => {
        const scale = getScale();
        const origin = area.getBoundingClientRect().right - scale.width;
        if (down.button !== 0 || down.clientX < origin) return;
        const band = el("div", { class: "drag-band", "--width": `${scale.width}px` });
        const listening = new AbortController();
        /** @param {PointerEvent} event */
        const rangeTo = ({ clientX }) => ({
            from: timeAt(scale, Math.min(clientX, down.clientX) - origin),
            until: timeAt(scale, Math.max(clientX, down.clientX) - origin),
        });
        /** @param {PointerEvent} event */
        const move = (event) => {
            if (!band.isConnected && Math.abs(event.clientX - down.clientX) < LEAST_PIXELS) return;
            const { from, until } = rangeTo(event);
            band.style.setProperty("--from", offsetOf(scale, from));
            band.style.setProperty("--until", offsetOf(scale, until));
            area.append(band);
            area.setPointerCapture(event.pointerId);
        };
        /** @param {PointerEvent} event */
        const end = (event) => {
            const range = rangeTo(event);
            const isChosen = band.isConnected && event.type === "pointerup";
            listening.abort();
            band.remove();
            if (isChosen && range.from < range.until) choose(range);
        };
        addEventListener("pointermove", move, listening);
        addEventListener("pointerup", end, listening);
        addEventListener("pointercancel", end, listening);
    });
}
