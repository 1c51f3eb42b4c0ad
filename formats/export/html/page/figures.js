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
 * @param {number} change
 * @param {number} variance That of the change.
 */
export const isNoise = (change, variance) =>
    Math.abs(change) <= 3 * Math.sqrt(Math.max(variance, 0));

const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];

/** To three digits, in powers of 1,000. @param {number} bytes */
export function bytesText(bytes) {
    let [value, unit] = [bytes, 0];
    for (; value >= 999.5; unit++) value /= 1000;
    const decimals = unit && Number(value < 9.995) + Number(value < 99.95);
    return bytes ? value.toFixed(decimals) + BYTE_UNITS[unit] : "0";
}

/** Two standard errors of a sum of bytes, to two digits. @param {number} variance */
export function marginText(variance) {
    // A variance is a difference of running totals, whose rounding can take it below 0.
    let [value, unit] = [2 * Math.sqrt(Math.max(variance, 0)), 0];
    for (; value >= 995; unit++) value /= 1000;
    const rounded = value < 100 ? value : 10 * Math.round(value / 10);
    return value < 0.5
        ? "±0"
        : `±${rounded.toFixed(unit && value < 9.95 ? 1 : 0)}${BYTE_UNITS[unit]}`;
}

/**
 * How a measure's amounts are spelled. Each rests on a basis: samples, or for bytes a variance.
 * @typedef {object} Unit
 * @property {string} noun
 * @property {(amount: number, basis: number) => string} text
 * @property {(basis: number) => string} basisText
 * @property {(part: number, whole: number, wholeBasis: number) => string} shareText
 */

/** @type {Unit} */
export const TIME_UNIT = {
    noun: "time",
    text: estimateText,
    basisText: (samples) => plural(samples, "sample"),
    shareText,
};

/** @type {Unit} */
export const BYTES_UNIT = {
    noun: "memory",
    text: bytesText,
    basisText: marginText,
    shareText: (part, whole) => shareText(part, whole),
};

/** @param {string} text */
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
