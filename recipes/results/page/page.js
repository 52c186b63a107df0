// Lays out the comparison. What may be compared, and what is noise, was decided before it got here.

const data = JSON.parse(document.getElementById("data").textContent);
const [CARDS_AT_ONCE, ROWS_AT_ONCE, OVERVIEW_ROWS, OVERVIEW_COLUMNS, COLOURS] = [100, 8, 25, 5, 8];
const pruned = new Set(data.pruned), foreign = new Set(data.foreign.map(Date.parse));
const logOf = ({ job, time }) => (pruned.has(job) || foreign.has(+new Date(time)) ? null : `${data.base}jobs/${job}/log`);
const placeOf = table => [
  ...new Set([table.backend, table.hardware, table.cpu]),
  table.player && "by the player", table.processor_word && `processor word ${table.processor_word}`,
].filter(Boolean).join(" · ");
const lacksShapes = row => !row.program && !row.shapes;
const restsOnUnknownShapes = row => row.notes.includes("shapes unknown") || (row.baseline && lacksShapes(row));
const shapesOf = ({ dimensions, rows }) => (dimensions ? `inputs ${dimensions.replaceAll(",", ", ")}` : rows.some(lacksShapes) && "shapes unknown");
const subjectOf = table => `${table.model}\n${table.dimensions}\n${table.only_dispatch}`;
const outcomeOf = row => (row.check?.difference === undefined ? row.verdict : "wrong");
const unique = values => [...new Set(values)];
const rowsOf = tables => tables.flatMap(table => table.rows);
const failuresIn = tables => rowsOf(tables).filter(row => row.failed);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return [...groups.values()];
}

// A variant keeps its colour from card to card, unless that is taken.
const usualColour = new Map(
  groupBy(rowsOf(data.tables), row => row.variant).sort((a, b) => b.length - a.length)
    .map(([row], rank) => [row.variant, rank % COLOURS]));

function colourRows(rows) {
  const free = new Set(Array(COLOURS).keys());
  const rest = rows.slice(0, COLOURS).filter(row => {
    const usual = usualColour.get(row.variant);
    row.colour = `var(--c${usual})`;
    return !free.delete(usual);
  });
  rest.forEach((row, i) => (row.colour = `var(--c${[...free][i]})`));
  rows.slice(COLOURS).forEach(row => (row.colour = "var(--plain)"));
}

// Shows `first` of the items, and a button for the rest.
function someOf(items, first, draw, noun) {
  const shown = new Set(first), rest = items.filter(item => !shown.has(item));
  const more = html("p", html("button", { onclick: () => more.replaceWith(html("div", rest.map(draw))) },
    `Show ${plural(rest.length, `more ${noun}`)}`));
  return [first.map(draw), rest.length > 0 && more];
}

function speedup(row) {
  if (row.failed) return html("span", html("span.tag.failed", outcomeOf(row)));
  if (row.baseline) return html("span.soft", "baseline");
  if (!row.speedup) return html("span.soft", row.mean === null ? row.verdict : "–");
  const text = `${row.speedup < 0.1 ? row.speedup.toPrecision(2) : row.speedup.toFixed(2)}×`;
  if (row.within_noise) return html("span.soft", { title: "within the noise" }, `≈ ${text}`);
  if (row.within_noise === null || row.doubtful) return html("span", text);
  return html(row.speedup > 1 ? "span.good" : "span.worse", text);
}

const REFERENCES = new Map([["expect", "the expected outputs"], ["onnxruntime", "ONNX Runtime"], ["iree", "IREE, which shares the compiler"]]);

function figuresOf(check) {
  return [
    check.largest_error !== null && `largest error ${Number(check.largest_error.toPrecision(3))}`,
    check.cosine !== null && `cosine ${check.cosine.toFixed(4)}`,
    check.non_finite !== null && `${check.non_finite} non-finite`,
  ].filter(Boolean).join(", ");
}

function checkOf({ checked, check, unchecked, program }) {
  if (program) return null;
  const figures = check && figuresOf(check);
  if (!checked) return unchecked ? html("span.warning", `not checked: ${unchecked}`, figures && ` (${figures})`) : "not checked";
  const isWrong = check.difference !== undefined;
  return html(isWrong ? "span.wrong" : "span",
    `${isWrong ? "differs from" : "agrees with"} ${REFERENCES.get(check.reference) ?? check.reference}`, figures && `: ${figures}`);
}

function origin(row, show) {
  const facts = {
    result: html("a", { href: `${data.base}results/${row.file}` }, row.file),
    measured: `${moment(row.time)}, ${row.verdict}`,
    samples: row.max !== null && `${row.samples}, from ${show(row.min)} to ${show(row.max)}`,
    inputs: row.shapes && `${row.shapes.join(", ") || "none"}${row.made_up_inputs && row.shapes.length ? " (made up)" : ""}`,
    difference: row.check?.difference, fault: row.fault, located: row.located, workaround: row.workaround,
    "start-up": row.start_up !== null && row.mean !== null && show(row.start_up),
    memory: row.memory !== null && plural(row.memory, "byte"),
    "peak memory": bytesText(row.peak_memory), [row.program ? "program size" : "module size"]: bytesText(row.module_size), device: row.device,
    target: row.target, compiler: row.compiler, commit: row.workspace_commit,
    source: row.source, model: row.model_sha256, artifact: row.artifact_sha256, flags: row.flags,
  };
  return html("dl", Object.entries(facts).map(([key, value]) => value && [html("dt", key), html("dd", value)]));
}

function variantRow(row, table, full, show) {
  const isTimed = row.mean !== null;
  const notes = row.notes.filter(note => !["baseline", "traced", "wrong outputs"].includes(note));
  const check = checkOf(row);
  if (table.dimensions && lacksShapes(row)) notes.push("shapes unknown");
  if (isTimed && row.verdict === "unknown") notes.push("verdict unknown");
  const details = html("details", { ontoggle: () => details.children[1] ?? details.append(origin(row, show)) },
    html("summary.line",
      html("span.name", row.variant),
      isTimed ? bar(row, full, row.colour) : html("span.soft", "no timings"),
      html("span", isTimed && show(row.mean)),
      html("span.soft", row.stdev !== null && row.mean > 0 && `±${(100 * row.stdev / row.mean).toFixed(1)}%`),
      speedup(row),
      logOf(row) ? html("a", { href: logOf(row), title: `job ${row.job}` }, "log") : html("span"),
      notes.length > 0 && html("span.notes", unique(notes).join(" · ")),
      check && html("span.notes.check", check)));
  return details;
}

function comparisonBars(table) {
  const { rows } = table, full = most(rows.map(row => Math.max(row.mean, row.max)));
  const show = formatter(least(rows.map(row => row.mean)), table.unit);
  const first = rows.filter((row, i) => i < ROWS_AT_ONCE || row.failed);
  return html("div",
    rows[0].mean !== null && html("div.line.heading",
      html("span.name", table.measurement, " ", table.traced && html("span.tag", "traced, so slower"),
        table.unit === "instructions" && html("span.tag", "instructions, which are not time")),
      ["mean", "spread", "speed-up"].map(text => html("span", text))),
    someOf(rows, first, row => variantRow(row, table, full, show), "variant"));
}

function historyOf(table) {
  const series = table.rows.slice(0, COLOURS).map(row => ({
    name: row.variant,
    colour: row.colour,
    points: row.history.filter(([, , mean]) => mean > 0).map(([job, time, mean, verdict, failed, lacksShapes]) =>
      ({ job, time: Date.parse(time), mean, verdict, failed, lacksShapes })),
  }));
  const height = table.rows.length > 4 || table.rows.some(row => row.dispatches) ? 200 : 120;
  return series.flatMap(({ points }) => points).length > 1 && historyChart(series, table.unit, height, logOf);
}

const PROFILES = new Map([
  ["in-call", "Measured inside a whole call"],
  ["own-pass", "Measured in a pass of its own through the player, on one thread"],
  ["separate", "Measured by separate benchmarks, which give no shares"],
]);

function dispatchList({ dispatches: { unit, profile, shares, count, total, hottest }, colour, dispatches_job }, table) {
  const full = most(hottest.map(([, cost]) => cost)), show = formatter(full, unit);
  const line = ([name, cost, calls, code, place]) => html("div.line",
    html("span.name", name, calls && html("span.soft.step", [plural(calls, "call"), code, place].filter(Boolean).join(" · "))),
    bar({ mean: cost }, full, colour), html("span", show(cost)),
    html("span.soft", shares && `${(100 * cost / total).toFixed(1)}%`));
  const how = table.only_dispatch ? `Measured for ${table.only_dispatch} alone` : PROFILES.get(profile);
  return html("div",
    html("p.soft.how", `${how}; job ${dispatches_job} has ${plural(count, "row")}`),
    someOf(hottest, hottest.slice(0, 5), line, "row"));
}

// A run that has several measurements is in several tables; `seen` has the jobs already shown.
function hottestDispatches(table, seen) {
  const rows = table.rows.filter(row => row.dispatches && !seen.has(row.dispatches_job)).slice(0, COLOURS);
  rows.forEach(row => seen.add(row.dispatches_job));
  if (!rows.length) return null;
  const list = html("div");
  const choose = chosen => {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
    list.replaceChildren(dispatchList(rows[chosen], table));
  };
  const buttons = rows.map((row, i) => html("button", { onclick: () => choose(i) }, row.variant));
  choose(0);
  return html("div.dispatches", html("div.title", html("h3", "Hottest dispatches of"), buttons), list);
}

function effectLine({ choice, factor, fate }, full, colour) {
  return html("div.line", html("span.name", choice),
    fate ? html("span.soft", fate) : bar({ mean: Math.max(0, Math.log(factor)) }, full, colour),
    html("span", !fate && `${factor.toFixed(2)}×`));
}

function searchOf({ search, search_job, colour, time }, table) {
  const full = Math.max(Math.LN2, ...search.effects.map(({ factor }) => (factor ? Math.log(factor) : 0)));
  const log = logOf({ job: search_job, time });
  const rejected = ({ name, fate, reason }) => html("p.soft", html("b", `${fate}: `), `${name}: ${reason}`);
  return html("div.search",
    html("div.title", html("h3", "The search"), html("span", `gain ${search.gain}`),
      html("span.soft", `tried ${search.tried}`), log && html("a", { href: log }, "log")),
    html("div.panes.two",
      html("div", search.effects.length > 0 && html("h3", "What it takes without each of the winner's choices"),
        search.effects.map(effect => effectLine(effect, full, colour)),
        someOf(search.rejected, search.rejected.slice(0, 2), rejected, "rejected candidate")),
      searchChart(search.costs, table.unit, colour)));
}

const subjectTags = table => [
  shapesOf(table) && html("span.tag.shapes", shapesOf(table)),
  table.only_dispatch && html("span.tag.part", `only dispatch ${table.only_dispatch}`),
];

function card(tables) {
  tables.forEach(table => colourRows(table.rows));
  const seen = new Set();
  const histories = tables.map(historyOf), layout = histories.some(Boolean) ? "div.panes.two" : "div.panes";
  return html("section.card", { id: `t${data.tables.indexOf(tables[0])}` },
    html("div.title", html("h2", tables[0].model), subjectTags(tables[0]), html("span.soft", placeOf(tables[0]))),
    tables.map((table, i) => html(layout, html("div", comparisonBars(table), hottestDispatches(table, seen)), histories[i])),
    tables.map(table => table.rows.filter(row => row.search).map(row => searchOf(row, table))));
}

function overviewCell(tables) {
  if (!tables) return html("td.soft", "–");
  const table = tables.find(table => !table.traced && table.rows.some(row => row.speedup));
  const best = table?.rows.filter(row => row.speedup).reduce((a, b) => (b.mean < a.mean ? b : a));
  const failures = unique(failuresIn(tables).map(row => row.job)).length;
  return html("td", html("a", { href: `#t${data.tables.indexOf(tables[0])}` },
    best ? [html("span.figure", formatter(best.mean, table.unit)(best.mean)), html("span.figure", speedup(best)), html("span.soft", best.variant),
            restsOnUnknownShapes(best) && table.dimensions && html("span.tag", "shapes unknown")]
         : html("span.soft", "nothing to compare"),
    failures > 0 && html("span.tag.failed", `${failures} failed`)));
}

function overview(cards) {
  const models = groupBy(cards, ([table]) => subjectOf(table));
  const busiest = groupBy(cards, ([table]) => placeOf(table)).sort((a, b) => b.length - a.length);
  const places = busiest.slice(0, OVERVIEW_COLUMNS).map(([[table]]) => placeOf(table));
  const isCut = models.length > OVERVIEW_ROWS || busiest.length > places.length;
  return html("section.card.overview",
    html("div.title", html("h2", "Fastest variants"),
      html("span.soft", isCut ? "of some models and hardware; filter to see others" : "and their speed-up over the baseline")),
    html("table",
      html("tr", ["model", ...places].map(text => html("th", text))),
      models.slice(0, OVERVIEW_ROWS).map(own => html("tr",
        html("td", own[0][0].model, " ", subjectTags(own[0][0])),
        places.map(place => overviewCell(own.find(([table]) => placeOf(table) === place)))))));
}

function describeAll() {
  const times = rowsOf(data.tables).flatMap(row => row.history.map(([, time]) => Date.parse(time)));
  if (!times.length) return "No results yet. Measure a model with: merlinfs run host MODEL";
  return [
    plural(data.results, "result"),
    plural(unique(data.tables.map(table => table.model)).length, "model"),
    unique([least(times), most(times)].map(time => dateText(time, DAY))).join(" to "),
  ].join(" · ");
}

const main = html("main");
const search = html("input", { type: "search", placeholder: "Model or variant", "aria-label": "Model or variant", oninput: draw });
const place = html("select", { "aria-label": "Hardware", onchange: draw },
  html("option", { value: "" }, "All hardware"),
  unique(data.tables.map(placeOf)).sort().map(text => html("option", { value: text }, text)));
const onlyFailed = html("input", { type: "checkbox", onchange: draw });

function isWanted(tables) {
  const text = [tables[0].model, tables[0].dimensions, ...rowsOf(tables).map(row => row.variant)].join("\n").toLowerCase();
  return search.value.toLowerCase().split(/\s+/).every(word => text.includes(word)) &&
    (!place.value || place.value === placeOf(tables[0])) && (!onlyFailed.checked || failuresIn(tables).length > 0);
}

function draw() {
  const cards = groupBy(data.tables, table => `${subjectOf(table)}\n${placeOf(table)}`).filter(isWanted);
  main.replaceChildren(html("div",
    cards.length > 3 && overview(cards),
    someOf(cards, cards.slice(0, CARDS_AT_ONCE), card, "comparison"),
    !cards.length && data.results > 0 && html("p.card.soft", "Nothing matches.")));
}

const failures = unique(data.tables.flatMap(table =>
  failuresIn([table]).map(row => `${table.model} ${row.variant} on ${table.backend} (${outcomeOf(row)})`)));
document.title = `Results of ${data.workspace}`;
document.body.append(html("div",
  html("header",
    html("div", html("h1", document.title), html("p.soft", describeAll())),
    data.results > 0 && html("div.controls", search, place, failures.length > 0 && html("label", onlyFailed, " Only failures"))),
  failures.length > 0 && html("p.alert", html("b", "Did not pass: "), failures.slice(0, 3).join(", "),
    failures.length > 3 && ` and ${failures.length - 3} more`),
  someOf(data.warnings, data.warnings.slice(0, 5), warning => html("p.alert", warning), "warning"),
  main,
  html("footer", "Bars are each variant's newest mean, and shorter is better. Whiskers span its samples, and the spread is their " +
    "standard deviation. ≈ marks a difference within the noise (Welch's t-test at 95%). Click a row for what produced it.")));
draw();
