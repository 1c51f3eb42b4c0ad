// Numbers as the terminal spells them: see label.c and estimate.c in formats/profile.

const COUNT_FORMAT = new Intl.NumberFormat("en");

/** @param {number} count @param {string} noun */
export const plural = (count, noun) =>
    `${COUNT_FORMAT.format(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A time that was measured, to three digits. @param {number} time */
export function timeText(time) {
    if (time < 999.5) return time ? `${Math.round(time)}us` : "0";
    const [value, unit] =
        time < 999.5e3
            ? [time / 1e3, "ms"]
            : time < 9999.5e6
              ? [time / 1e6, "s"]
              : [time / 3600e6, "h"];
    return value.toFixed(Number(value < 9.995) + Number(value < 99.95)) + unit;
}

/** A time since the start of the recording. @param {number} time */
export const momentText = (time) => `${(time / 1e6).toFixed(3)}s`;

/**
 * Rounds to the greatest power of ten that is within the error.
 * @param {number} time
 * @param {number} error
 */
export function timeWithin(time, error) {
    let step = 1;
    while (step <= Math.min(error, time) / 10) step *= 10;
    const rounded = Math.round(time / step) * step;
    const [size, unit] = rounded >= 1e6 ? [1e6, "s"] : rounded >= 1e3 ? [1e3, "ms"] : [1, "us"];
    return rounded
        ? (rounded / size).toFixed(Math.max(Math.round(Math.log10(size / step)), 0)) + unit
        : "0";
}

/**
 * A time with no more digits than its samples support.
 * @param {number} time
 * @param {number} samples
 */
export const estimateText = (time, samples) =>
    timeWithin(time, time / Math.min(Math.sqrt(Math.max(samples, 1)), 1000));

/**
 * It has a decimal only if the whole rests on enough samples.
 * @param {number} part
 * @param {number} whole
 */
export function shareText(part, whole, wholeSamples = 0) {
    const [least, decimals] = wholeSamples >= 10000 ? [0.1, 1] : [1, 0];
    const percent = whole ? (100 * part) / whole : 0;
    return part && percent < least / 2 ? `<${least}%` : `${percent.toFixed(decimals)}%`;
}

/**
 * Whether two runs of the same work could well differ by this much.
 * @param {number} after
 * @param {number} before
 * @param {number[]} intervals The time that a sample stands for, on each side.
 */
export const isNoise = (after, before, intervals) =>
    Math.abs(after - before) <= 3 * Math.sqrt(after * intervals[0] + before * intervals[1]);

/** @param {string} text */
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
