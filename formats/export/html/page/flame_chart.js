// Draws boxes on a canvas, and lets the pointer and the keyboard move among them.
import { canvasContext, el, fill, themed } from "./dom.js";
import { FLAME_ROWS } from "./flame_boxes.js";
import { addTooltip } from "./tooltip.js";
import { frameLink, functionName, pageLink } from "./widgets.js";

/** @typedef {import("./flame_boxes.js").Box} ChartBox */

const BOX_HEIGHT = 22;
const BOX_PADDING = 5;
const CALLER_ROWS = 6; // How many are shown above the box that fills the width.

/**
 * @typedef {object} ChartOptions
 * @property {ChartBox} zoomed The box that fills the width.
 * @property {string} rootName
 * @property {(box: ChartBox) => string} colourOf The name of a fill in the style sheet.
 * @property {(box: ChartBox) => string} describe Its time, in words.
 * @property {(box: ChartBox) => void} zoomTo
 */

export class FlameChart {
    /**
     * @param {import("./main.js").Page} page
     * @param {HTMLElement} parent
     * @param {ChartOptions} options
     */
    constructor(page, parent, options) {
        this.page = page;
        this.options = options;
        this.current = options.zoomed;
        this.details = el("div", { class: "box-details", "aria-live": "polite" });
        this.outline = el("div", "box-outline");
        this.canvas = el("canvas", {
            tabindex: 0,
            role: "application",
            "aria-label": "Flame graph. Arrow keys move, Enter zooms, Escape zooms out.",
            "data-key": "flame",
        });
        this.width = parent.clientWidth;
        this.rows = this.arrange();
        parent.append(this.details, el("div", "flame", this.canvas, this.outline));
        if (this.rows.length > FLAME_ROWS)
            parent.append(el("p", "note", "Deeper frames are left out. Zoom in, or invert."));
        this.paint();
        this.moveTo(this.current);
        this.listen();
    }

    arrange() {
        const { zoomed } = this.options;
        const rows = [];
        for (let caller = zoomed.parent; caller; caller = caller.parent)
            if (rows.length < CALLER_ROWS || !caller.parent) rows.unshift([caller]);
        for (let row = [zoomed]; row.length; row = row.flatMap((box) => box.children))
            rows.push(row);
        return rows;
    }

    /** Its left and right edges. @param {ChartBox} box */
    edges(box) {
        const { start, size } = this.options.zoomed;
        const scale = this.width / size;
        const left = (box.start - start) * scale;
        return [Math.max(left, 0), Math.min(left + box.size * scale, this.width)];
    }

    /** @param {ChartBox} box */
    nameOf(box) {
        return box.parent ? this.page.report.functions[box.function].name : this.options.rootName;
    }

    paint() {
        const { report, selection } = this.page;
        const context = canvasContext(this.canvas, this.width, this.rows.length * BOX_HEIGHT);
        context.font = `12px ${themed("mono")}`;
        context.textBaseline = "middle";
        const characterWidth = context.measureText("0").width;
        /** @type {Record<string, string[]>} */
        const palette = {};
        const zoomedRow = this.rows.findIndex((row) => row[0] === this.options.zoomed);
        this.rows.forEach((row, depth) => {
            context.globalAlpha = depth < zoomedRow ? 0.7 : 1;
            for (const box of row) {
                const isFound = selection.isFound[box.function];
                const name = isFound ? "found" : box.parent ? this.options.colourOf(box) : "same";
                const [colour, ink] = (palette[name] ??= [
                    themed(`fill-${name}`),
                    themed(`ink-${name}`) || themed("text"),
                ]);
                const [left, right] = this.edges(box);
                const [top, width] = [depth * BOX_HEIGHT, right - left];
                context.fillStyle = colour;
                context.fillRect(left, top, width > 2 ? width - 1 : width, BOX_HEIGHT - 1);
                const room = Math.floor((width - 2 * BOX_PADDING) / characterWidth);
                if (room < 3) continue;
                context.fillStyle = ink;
                const text = this.fitted(box, room, report.functions[box.function].place);
                const middle = top + BOX_HEIGHT / 2;
                context.fillText(text, left + BOX_PADDING, middle, width - 2 * BOX_PADDING);
            }
        });
    }

    /** @param {ChartBox} box @param {number} room In characters. @param {string} place */
    fitted(box, room, place) {
        const name = this.nameOf(box);
        if (place && name.length + place.length + 3 <= room) return `${name} (${place})`;
        return name.length <= room ? name : `${name.slice(0, room - 1)}…`;
    }

    /** @param {ChartBox} box */
    depthOf(box) {
        return this.rows.findIndex((row) => row.includes(box));
    }

    /** @param {ChartBox} box */
    moveTo(box) {
        const { page, outline } = this;
        this.current = box;
        const [left, right] = this.edges(box);
        outline.style.left = `${left}px`;
        outline.style.width = `${right - left}px`;
        outline.style.top = `${this.depthOf(box) * BOX_HEIGHT}px`;
        outline.style.height = `${BOX_HEIGHT}px`;
        const callers = { view: "functions", function: box.function };
        fill(
            this.details,
            box.parent ? functionName(page, box.function) : el("b", {}, this.nameOf(box)),
            box.parent && frameLink(page, box.frame),
            el("span", "figures", this.options.describe(box)),
            box.parent
                ? pageLink(page, callers, "push-right", "Callers and callees")
                : el("span", "note push-right", "Click a frame to zoom in and to find its line."),
        );
    }

    /** @param {MouseEvent} event */
    boxAt({ offsetX, offsetY }) {
        return this.rows[Math.floor(offsetY / BOX_HEIGHT)]?.find((box) => {
            const [left, right] = this.edges(box);
            return offsetX >= left && offsetX < right;
        });
    }

    /** The box that an arrow key leads to, if any. @param {string} key */
    neighbour(key) {
        const depth = this.depthOf(this.current);
        const row = this.rows[depth];
        if (key === "ArrowLeft") return row[row.indexOf(this.current) - 1];
        if (key === "ArrowRight") return row[row.indexOf(this.current) + 1];
        const isAlone = (/** @type {ChartBox[] | undefined} */ boxes) =>
            row.length === 1 && boxes?.length === 1 ? boxes[0] : undefined;
        if (key === "ArrowUp") return isAlone(this.rows[depth - 1]) ?? this.current.parent;
        return isAlone(this.rows[depth + 1]) ?? this.current.children[0];
    }

    listen() {
        const { canvas, options, page } = this;
        canvas.addEventListener("click", (event) => {
            const box = this.boxAt(event);
            if (box) options.zoomTo(box);
        });
        canvas.addEventListener("keydown", (event) => {
            if (event.altKey || event.ctrlKey || event.metaKey) return;
            if (event.key.startsWith("Arrow")) {
                this.moveTo(this.neighbour(event.key) ?? this.current);
                this.outline.scrollIntoView({ block: "nearest" });
            } else if (event.key === "Enter") options.zoomTo(this.current);
            else if (event.key === "Escape") options.zoomTo(this.rows[0][0]);
            else return;
            event.preventDefault();
        });
        addTooltip(canvas, (event) => {
            const box = this.boxAt(event);
            canvas.style.cursor = box ? "pointer" : "";
            return (
                box && [
                    el("b", {}, this.nameOf(box)),
                    box.parent && el("div", "place", page.report.placeOfFrame(box.frame)),
                    el("div", {}, options.describe(box)),
                ]
            );
        });
    }
}
