// The only way in which the page makes elements. Text becomes text nodes, and is never parsed.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * An attribute that starts with `--` is a CSS variable. One that is false or undefined is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes Or just the class.
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    const named = typeof attributes === "string" ? { class: attributes } : attributes;
    for (const [name, value] of Object.entries(named)) {
        if (value === false || value === undefined) continue;
        if (name.startsWith("--")) element.style.setProperty(name, String(value));
        else element.setAttribute(name, String(value));
    }
    return fill(element, ...children);
}

/**
 * Replaces the element's children.
 * @template {Element} Filled
 * @param {Filled} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
    element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
    return element;
}

/**
 * @param {Attributes | string} attributes
 * @param {() => void} action
 * @param {Child[]} children
 */
export function button(attributes, action, ...children) {
    const element = el("button", attributes, ...children);
    element.addEventListener("click", action);
    return element;
}

/**
 * Runs `redraw`, which replaces elements. The keyboard's focus passes to the new element with the
 * same `data-key`, or else to `fallback`.
 * @param {() => void} redraw
 * @param {HTMLElement} fallback
 */
export function keepingFocus(redraw, fallback) {
    const focused = document.activeElement;
    redraw();
    if (!focused || focused.isConnected) return;
    const key = focused.getAttribute("data-key");
    const heir = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    (heir instanceof HTMLElement ? heir : fallback).focus({ preventScroll: true });
}

/**
 * Appends the items' elements a batch at a time, so that a long list costs no more than a short one.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} make
 * @param {number} firstCount How many are needed at once.
 * @returns The button that adds the next batch, to be put after the list. Seeing it presses it.
 */
export function batched(list, items, make, firstCount = 0) {
    const BATCH = 40;
    let shown = 0;
    const addBatch = () => {
        const batch = items.slice(shown, Math.max(shown + BATCH, firstCount));
        for (const item of batch) list.append(make(item));
        shown += batch.length;
        more.hidden = shown === items.length;
        more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    };
    const more = button("more", addBatch);
    new IntersectionObserver((entries) => entries[0].isIntersecting && addBatch()).observe(more);
    addBatch();
    return more;
}

/** Adds batches until the lists reach the bottom of the window. @param {HTMLElement} parent */
export function fillWindow(parent) {
    for (const more of parent.querySelectorAll("button.more"))
        while (
            more instanceof HTMLElement &&
            !more.hidden &&
            more.getBoundingClientRect().top < innerHeight
        )
            more.click();
}

/**
 * Charts are drawn once, from many small shapes. That is quicker without the graphics processor.
 * @param {HTMLCanvasElement} canvas
 */
export const softwareContext = (canvas) =>
    /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { willReadFrequently: true }));

/**
 * Sizes a canvas for the screen's density. The context draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function canvasContext(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    const context = softwareContext(canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
}

/** A variable of the style sheet, in the current theme. @param {string} name */
export const themed = (name) =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Scrolls to the element, unless it can be seen. @param {Element | null} element */
export function reveal(element) {
    const MARGIN = 50; // The tabs stay on top.
    const top = element?.getBoundingClientRect().top ?? MARGIN;
    if (top < MARGIN || top > innerHeight - MARGIN) element?.scrollIntoView({ block: "center" });
}
