"use strict";
// Numbers and drawings. Text enters the page only through append(), which never parses it.

function make(namespace, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElementNS(namespace, tag);
  node.classList.add(...classes);
  for (const child of children.flat(Infinity).filter(Boolean)) {
    if (typeof child === "string" || child instanceof Node) node.append(child);
    else
      for (const [key, value] of Object.entries(child)) {
        if (key.startsWith("on")) node[key] = value;
        else node.setAttribute(key, value);
      }
  }
  return node;
}
const html = (selector, ...children) => make("http://www.w3.org/1999/xhtml", selector, children);
const svg = (selector, ...children) => make("http://www.w3.org/2000/svg", selector, children);

const least = values => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = values => values.reduce((a, b) => Math.max(a, b), -Infinity);
const percent = share => `${(100 * Math.max(0, share || 0)).toFixed(2)}%`;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const SCALES = new Map([
  ["ns", [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]]],
  ["cycles", [[1e9, "Gcyc"], [1e6, "Mcyc"], [1e4, "kcyc", 1e3]]],
  ["instructions", [[1e9, "Ginstr"], [1e6, "Minstr"], [1e4, "kinstr", 1e3], [0, "instr", 1]]],
]);

// Gives a function that writes values in the unit that suits `typical`.
function formatter(typical, unit) {
  const [from, name, divisor = from] = SCALES.get(unit)?.find(([from]) => typical >= from) ?? [1, unit];
  return (value, brief) => {
    const scaled = value / divisor;
    const isWhole = Math.abs(scaled) >= 999.95 || (name === "instr" && Number.isInteger(scaled));
    const digits = isWhole ? scaled.toFixed(0) : scaled.toPrecision(4);
    return `${brief ? Number(digits) : digits} ${name}`;
  };
}

function bytesText(count) {
  const [divisor, unit] = [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"]].find(([from]) => count >= from) ?? [1, "bytes"];
  return count !== null && `${Number((count / divisor).toPrecision(3))} ${unit}`;
}

const dateText = (time, options) => new Date(time).toLocaleString("en-GB", options);
const DAY = { day: "numeric", month: "short", year: "numeric" };
const MINUTE = { hour: "2-digit", minute: "2-digit" };
const moment = time => dateText(time, { ...DAY, ...MINUTE });

// Bars start at zero. The whisker runs from the least sample to the greatest.
function bar({ mean, min, max, failed }, full, colour) {
  return html("div.track",
    html(failed ? "div.bar.failed" : "div.bar", { style: `width:${percent(mean / full)};--colour:${colour}` }),
    max != null && html("div.range", { style: `left:${percent(min / full)};width:${percent((max - min) / full)}` }));
}

function linearAxis(high) {
  const power = 10 ** Math.floor(Math.log10(high / 4));
  const step = power * [1, 2, 5, 10].find(factor => factor * power * 4.001 >= high);
  const count = Math.ceil(high / step);
  return { ticks: Array.from({ length: count + 1 }, (_, i) => i * step), place: value => value / (count * step) };
}

function logAxis(low, high) {
  const first = Math.floor(Math.log10(low)), decades = Math.ceil(Math.log10(high)) - first;
  const all = Array.from({ length: decades + 1 }, (_, i) => 10 ** (first + i));
  return {
    ticks: all.filter((_, i) => i % Math.ceil(decades / 5) === 0),
    place: value => (Math.log10(value) - first) / decades,
    isLog: true,
  };
}

function timeLabels(points, y) {
  const hours = (points.at(-1).time - points[0].time) / 36e5;
  const options = hours > 48 ? DAY : hours > 0.1 ? { day: "numeric", month: "short", ...MINUTE } : { ...MINUTE, second: "2-digit" };
  const labelled = { start: points[0], middle: points.length > 6 && points[points.length >> 1], end: points.at(-1) };
  return Object.entries(labelled).map(([anchor, point]) =>
    point && svg("text", { x: point.x, y, "text-anchor": anchor }, dateText(point.time, options)));
}

// A path for each series, not an element for each run, so that thousands stay quick.
function drawSeries({ points, colour }) {
  const at = point => `${point.x.toFixed(1)} ${point.y.toFixed(1)}`;
  const passed = points.filter(point => !point.failed), isDense = points.length > 25;
  const path = (d, width, stroke) => d && svg("path.series", { d, "stroke-width": width, style: `--colour:${stroke}` });
  return [
    path(passed.map((point, i) => (i ? "L" : "M") + at(point)).join(""), isDense ? 1.3 : 1.8, colour),
    !isDense && path(passed.map(point => `M${at(point)}h0`).join(""), 6.5, colour),
    path(points.filter(point => point.failed).map(point => `M${at(point)}m-3-3l6 6m0-6l-6 6`).join(""), 1.6, "var(--bad)"),
  ];
}

// `series` is [{name, colour, points: [{job, time, mean, verdict, failed, lacksShapes}]}]; logOf(point) is a URL or null.
function historyChart(series, unit, height, logOf) {
  const [width, left, top, bottom] = [400, 62, 8, 22];
  const points = series.flatMap(({ name, points }) => points.map(point => Object.assign(point, { name })));
  const means = points.map(point => point.mean), low = least(means), high = most(means);
  const axis = high / low > 20 ? logAxis(low, high) : linearAxis(high);
  // Runs come in bursts, so they are spaced evenly in their order, and not by the clock.
  points.sort((a, b) => a.time - b.time);
  const x = rank => left + (width - left - 4) * rank / (points.length - 1);
  const y = mean => top + (height - top - bottom) * (1 - axis.place(mean));
  points.forEach((point, rank) => Object.assign(point, { x: x(rank), y: y(point.mean) }));

  const cursor = svg("circle.cursor", { r: 0 }), caption = html("p"), link = html("a");
  const point = event => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
    const distance = other => Math.hypot(other.x - x, other.y - y);
    const near = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    for (const [key, value] of Object.entries({ cx: near.x, cy: near.y, r: 5.5 })) cursor.setAttribute(key, value);
    caption.textContent = [near.name, formatter(near.mean, unit)(near.mean), `job ${near.job} ${near.verdict}`, moment(near.time),
      near.lacksShapes && "shapes unknown"].filter(Boolean).join(" · ");
    if (logOf(near)) link.href = logOf(near);
    else link.removeAttribute("href");
  };
  const leave = () => {
    cursor.setAttribute("r", 0);
    caption.textContent = "";
  };
  const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "History", onmousemove: point, onmouseleave: leave },
    axis.ticks.map(tick => [
      svg("path.grid", { d: `M${left} ${y(tick)}H${width}` }),
      svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, tick ? formatter(axis.isLog ? tick : high, unit)(tick, true) : "0"),
    ]),
    timeLabels(points, height - 3), series.map(drawSeries), cursor);
  link.append(chart);
  const unknown = points.filter(point => point.lacksShapes).length;
  const title = [`History of ${plural(points.length, "run")}`, unknown > 0 && `${unknown} of unknown shapes`, axis.isLog && "log scale"];
  return html("div.history", html("h3", title.filter(Boolean).join(", ")), link, caption);
}

// The candidates in the order of the search, on a logarithmic scale, with a line for the best so
// far. One that was rejected has the cost 0, and is a cross above the others.
function searchChart(costs, unit, colour) {
  const passed = costs.filter(cost => cost > 0);
  if (passed.length < 2) return null;
  const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [400, 150, 84, 24, 130];
  const low = least(passed), high = Math.max(most(passed), low * 1.01), show = formatter(low, unit);
  const x = i => LEFT + 8 + ((WIDTH - LEFT - 16) * i) / (costs.length - 1);
  const y = cost => BOTTOM - ((BOTTOM - TOP) * Math.log(cost / low)) / Math.log(high / low);
  const bestSoFar = costs.map((_, i) => least(costs.slice(0, i + 1).filter(cost => cost > 0)));
  const steps = bestSoFar.flatMap((cost, i) => (cost < Infinity ? [`${x(i)},${y(cost)}`, `${x(Math.min(i + 1, costs.length - 1))},${y(cost)}`] : []));
  const level = cost => [
    svg("line.grid", { x1: LEFT, x2: WIDTH, y1: y(cost), y2: y(cost) }),
    svg("text", { x: LEFT - 6, y: y(cost) + 4, "text-anchor": "end" }, show(cost, true)),
  ];
  const mark = (cost, i) => (cost > 0
    ? svg("circle", { cx: x(i), cy: y(cost), r: 2.5, fill: "var(--plain)" }, svg("title", `candidate ${i + 1}: ${show(cost)}`))
    : svg("text.rejected", { x: x(i), y: 12, "text-anchor": "middle" }, "×"));
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "The candidates in order", style: `--colour:${colour}` },
    [low, high].map(level), costs.map(mark), svg("polyline.series", { points: steps.join(" "), "stroke-width": 2 }),
    svg("text", { x: WIDTH, y: HEIGHT - 3, "text-anchor": "end" }, "candidates in order, and the best so far"));
}
