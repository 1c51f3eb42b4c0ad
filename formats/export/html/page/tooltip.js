// The note that follows the pointer over a chart. What it says can be had by keyboard elsewhere.
import { el, fill } from "./dom.js";

const tooltip = el("div", { class: "tooltip", hidden: true, "aria-hidden": "true" });

export function hideTooltip() {
    tooltip.hidden = true;
}

/**
 * @param {HTMLElement} element
 * @param {(event: PointerEvent) => import("./dom.js").Child[] | undefined} describe
 */
export function addTooltip(element, describe) {
    const GAP = 14;
    element.addEventListener("pointerleave", hideTooltip);
    element.addEventListener("pointermove", (event) => {
        const content = event.buttons ? undefined : describe(event);
        tooltip.hidden = !content;
        if (!content) return;
        document.body.append(fill(tooltip, ...content));
        const { offsetWidth: width, offsetHeight: height } = tooltip;
        const fitsBelow = event.clientY + GAP + height < innerHeight;
        const left = Math.min(event.clientX + GAP, document.body.clientWidth - width - GAP);
        tooltip.style.left = `${Math.max(left, 0)}px`;
        tooltip.style.top = `${event.clientY + (fitsBelow ? GAP : -GAP - height)}px`;
    });
}
