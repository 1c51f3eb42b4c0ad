// Zoom, search and tooltips for the SVG that flamegraph.c writes. Names only ever reach the page
// through textContent. This file is embedded in a CDATA section, and must be ASCII.
(() => {
    "use strict";
    const SVG = "http://www.w3.org/2000/svg";
    const HTML = "http://www.w3.org/1999/xhtml";
    const LEAST_PIXELS = 1;
    const SEARCH_WIDTH = 260;
    const MATCH_FILL = "#e879f9";
    const HINT = "Click a frame to zoom, and Esc to go back. Type / to search.";

    const svg = document.documentElement;
    const frames = /** @type {HTMLElement} */ (document.getElementById("frames"));
    const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

    /** @type {string[]} */
    const labels = data.labels;

    // Each call is five numbers, and is followed by its callees. Times are microseconds.
    // Bytes have a sixth, which is their margin of error.
    const stride = data.countsBytes ? 6 : 5;
    const count = data.calls.length / stride;
    /** @param {number} at @returns {(call: number) => number} */
    const field = (at) => (call) => data.calls[call * stride + at];
    const [row, label, fillOf, after, before, margin] = [0, 1, 2, 3, 4, 5].map(field);
    /** @param {number} call */
    const width = (call) => after(call) + before(call);

    const start = new Float64Array(count);
    const parent = new Int32Array(count);
    const end = new Int32Array(count).fill(count); // The first call that is not its descendant.
    {
        const open = [];
        const nextStart = [0];
        for (let call = 0; call < count; call++) {
            while (open.length > row(call)) end[open.pop() ?? 0] = call;
            parent[call] = open.length ? open[open.length - 1] : -1;
            open.push(call);
            start[call] = nextStart[row(call) + 1] = nextStart[row(call)];
            nextStart[row(call)] += width(call);
        }
    }

    let zoomed = 0;
    /** @type {boolean[]} By label. */
    let matches = [];

    /**
     * @param {Node} container
     * @param {string} name
     * @param {Record<string, string | number>} attributes
     */
    function add(container, name, attributes, text = "", namespace = SVG) {
        const element = document.createElementNS(namespace, name);
        for (const key in attributes) element.setAttribute(key, String(attributes[key]));
        element.textContent = text;
        return container.appendChild(element);
    }

    /** A time, or bytes. @param {number} value */
    function amount(value) {
        const units = data.countsBytes ? ["B", "kB", "MB", "GB", "TB"] : ["us", "ms", "s"];
        let unit = 0;
        for (; value >= 1000 && unit + 1 < units.length; unit++) value /= 1000;
        return Number(value.toPrecision(3)) + units[unit];
    }

    /** @param {number} part @param {number} whole */
    const percent = (part, whole) => (whole ? (100 * part) / whole : 0).toFixed(1) + "%";

    /** @param {number} call */
    function describe(call) {
        const error = data.countsBytes ? ` +-${amount(Number(margin(call).toPrecision(2)))}` : "";
        if (!data.compares)
            return `${amount(after(call))}${error}, ${percent(after(call), after(0))}`;
        const change = after(call) - before(call);
        const signed = (change < 0 ? "-" : "+") + amount(Math.abs(change));
        return `${signed}${error}, from ${amount(before(call))} to ${amount(after(call))}`;
    }

    /**
     * @param {Node} container
     * @param {number} call
     * @param {number} x
     * @param {number} pixels
     * @param {number} opacity
     */
    function drawFrame(container, call, x, pixels, opacity) {
        const name = labels[label(call)];
        const y = data.top + row(call) * data.rowHeight;
        const group = add(container, "g", { "data-call": call, opacity });
        add(group, "title", {}, `${name}\n${describe(call)}`);
        const colour = matches[label(call)] ? MATCH_FILL : data.fills[fillOf(call)];
        add(group, "rect", { x, y, width: pixels, height: data.rowHeight - 1, fill: colour });
        const room = Math.floor(pixels / data.characterWidth) - 1;
        if (room >= 4) {
            const text = name.length <= room ? name : name.slice(0, room - 2) + "..";
            add(group, "text", { x: x + 3, y: y + data.rowHeight - 5 }, text);
        }
    }

    function draw() {
        const pageWidth = svg.getBoundingClientRect().width;
        const full = pageWidth - 2 * data.margin;
        const scale = full / (width(zoomed) || 1);
        const drawn = document.createDocumentFragment();
        for (let call = parent[zoomed]; call >= 0; call = parent[call])
            drawFrame(drawn, call, data.margin, full, 0.55);
        let rows = 1;
        for (let call = zoomed; call < end[zoomed];) {
            if (width(call) * scale < LEAST_PIXELS) {
                call = end[call];
                continue;
            }
            const x = data.margin + (start[call] - start[zoomed]) * scale;
            drawFrame(drawn, call, x, width(call) * scale, 1);
            rows = Math.max(rows, row(call++) + 1);
        }
        frames.replaceChildren(drawn);
        svg.setAttribute("height", String(data.top + rows * data.rowHeight + data.margin));
        searchBox.setAttribute("x", String(pageWidth - data.margin - SEARCH_WIDTH));
        matched.setAttribute("x", String(pageWidth - data.margin));
    }

    /**
     * Names hold brackets and dots, so the text is looked for as it is, and as a pattern too.
     * @param {string} text
     */
    function search(text) {
        let pattern = null;
        try {
            pattern = new RegExp(text, "i");
        } catch {
            // Not a pattern.
        }
        /** @param {string} name */
        const isMatch = (name) => name.includes(text) || (pattern !== null && pattern.test(name));
        matches = text ? labels.map((name, id) => id > 0 && isMatch(name)) : [];
        let sum = 0;
        for (let call = 0; call < count; call = matches[label(call)] ? end[call] : call + 1)
            sum += matches[label(call)] ? after(call) : 0;
        matched.textContent = text ? `Matched: ${amount(sum)}, ${percent(sum, after(0))}` : "";
        draw();
    }

    /** @param {Event} event */
    function callAt(event) {
        const group = /** @type {Element} */ (event.target).closest("[data-call]");
        return group ? Number(group.getAttribute("data-call")) : zoomed;
    }

    const details = add(svg, "text", { id: "details", x: data.margin, y: data.top - 12 }, HINT);
    const matched = add(svg, "text", { id: "matched", y: 47, "text-anchor": "end" });
    const searchBox = add(svg, "foreignObject", { y: 6, width: SEARCH_WIDTH, height: 28 });
    const style = "box-sizing:border-box;width:100%;font:13px monospace;padding:3px";
    const placeholder = "Search: text or pattern";
    const input = /** @type {HTMLInputElement} */ (
        add(searchBox, "input", { id: "search", placeholder, style }, "", HTML)
    );

    input.addEventListener("input", () => search(input.value));
    frames.addEventListener("click", (event) => {
        zoomed = callAt(event);
        draw();
    });
    frames.addEventListener("mouseover", (event) => {
        const call = callAt(event);
        details.textContent = `${describe(call)}: ${labels[label(call)]}`;
    });
    frames.addEventListener("mouseout", () => (details.textContent = HINT));
    window.addEventListener("resize", draw);
    window.addEventListener("keydown", (event) => {
        const wantsSearch = event.key === "f" ? event.ctrlKey || event.metaKey : event.key === "/";
        if (wantsSearch && event.target !== input) {
            event.preventDefault();
            input.focus();
        } else if (event.key === "Escape") {
            zoomed = 0;
            input.blur();
            search((input.value = ""));
        }
    });

    svg.removeAttribute("viewBox");
    svg.setAttribute("width", "100%");
    draw();
})();
