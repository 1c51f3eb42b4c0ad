// The strip above every view: the whole recording, with the selected range and its two handles.
import { el, fill } from "./dom.js";
import { momentText } from "./figures.js";
import { memoryLayers, paintMemory } from "./memory_chart.js";
import { ActivityColumns, addRangeDrag, layerColours, offsetOf, ruler } from "./time_axis.js";

export class Overview {
    /** @param {import("./main.js").Page} page */
    constructor(page) {
        this.page = page;
        this.canvas = el("canvas", { role: "img" });
        this.marks = el("div");
        this.handles = { from: this.makeHandle("from"), until: this.makeHandle("until") };
        this.element = el(
            "div",
            { class: "overview", title: "Drag to select a range of time" },
            this.canvas,
            this.marks,
            el("div", "shade before"),
            el("div", "shade after"),
            this.handles.from,
            this.handles.until,
        );
        this.paintedKey = "";
        addRangeDrag(
            this.element,
            () => this.scale(),
            (range) => page.go(range),
        );
    }

    scale() {
        const { from, until } = this.page.report;
        return { from, until, width: this.element.clientWidth };
    }

    /** @param {"from" | "until"} edge */
    makeHandle(edge) {
        const { page } = this;
        const handle = el("div", {
            class: `handle ${edge}`,
            role: "slider",
            tabindex: 0,
            "aria-label": edge === "from" ? "Start of the range" : "End of the range",
            "aria-valuemin": page.report.from / 1e6,
            "aria-valuemax": page.report.until / 1e6,
        });
        /** Keeps it on its side of the other edge. @param {number} time */
        const allowed = (time) =>
            edge === "from"
                ? Math.round(Math.min(Math.max(time, page.report.from), page.state.until - 1))
                : Math.round(Math.max(Math.min(time, page.report.until), page.state.from + 1));

        handle.addEventListener("keydown", (event) => {
            const step = (page.state.until - page.state.from) / (event.shiftKey ? 4 : 20);
            const moves = { ArrowLeft: -step, ArrowRight: step, Home: -Infinity, End: Infinity };
            const move = moves[/** @type {keyof moves} */ (event.key)];
            if (!move || event.altKey) return;
            event.preventDefault();
            page.go({ [edge]: allowed(page.state[edge] + move) }, edge);
        });
        handle.addEventListener("pointerdown", (down) => {
            down.stopPropagation();
            handle.setPointerCapture(down.pointerId);
            const { from, until, width } = this.scale();
            /** @param {PointerEvent} event */
            const timeOf = ({ clientX }) =>
                allowed(page.state[edge] + ((clientX - down.clientX) * (until - from)) / width);
            handle.onpointermove = (event) => this.place(edge, timeOf(event));
            handle.onpointerup = (event) => page.go({ [edge]: timeOf(event) });
            handle.onlostpointercapture = () => {
                handle.onpointermove = handle.onpointerup = null;
                this.place(edge, page.state[edge]);
            };
        });
        return handle;
    }

    /** @param {"from" | "until"} edge @param {number} time */
    place(edge, time) {
        this.element.style.setProperty(`--range-${edge}`, offsetOf(this.scale(), time));
        this.handles[edge].ariaValueNow = String(time / 1e6);
        this.handles[edge].ariaValueText = momentText(time);
    }

    /** @param {import("./time_axis.js").Scale} scale */
    paintActivity(scale) {
        const { report, selection } = this.page;
        // A column of several samples shows a trend, where single samples would flicker.
        const width = Math.min(
            scale.width / 3,
            Math.max((scale.until - scale.from) / (4 * report.period), 60),
        );
        const columns = new ActivityColumns(selection, { ...scale, width }, selection.threads);
        const height = this.canvas.clientHeight;
        columns.paint(
            this.canvas,
            height,
            Math.max(columns.peak(), 1),
            layerColours(report, false),
        );
    }

    update() {
        const { selection, state } = this.page;
        const scale = this.scale();
        this.place("from", state.from);
        this.place("until", state.until);
        const { theme } = document.documentElement.dataset;
        const key = JSON.stringify([
            state.threads,
            state.tags,
            state.search,
            selection.countsBytes,
            scale.width,
            theme,
        ]);
        if (key === this.paintedKey) return;
        this.paintedKey = key;

        this.canvas.ariaLabel = `${selection.countsBytes ? "Memory" : "Activity of the threads"} over time`;
        if (selection.countsBytes)
            paintMemory(this.canvas, memoryLayers(selection, selection.threads, scale), scale);
        else this.paintActivity(scale);
        const MOST_MARKS = 100;
        const marks = selection
            .stalls(scale)
            .slice(0, MOST_MARKS)
            .map(({ start, length }) =>
                el("div", {
                    class: "stall-mark",
                    "--from": offsetOf(scale, start),
                    "--until": offsetOf(scale, start + length),
                }),
            );
        fill(this.marks, ruler(scale), ...marks);
    }
}
