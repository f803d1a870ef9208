// The table of results. Values reach the page only through textContent, so they stay text.
const byId = (id) => document.getElementById(id);
const { columns, rows } = JSON.parse(byId("rows").textContent);
const [table, filter, shown, more] = ["table", "filter", "shown", "more"].map(byId);
const STEP = 200;
const LETTERS_ON_PAPER = 80; // beside a row's name
const OPERATOR = "<=|>=|!=|<|>|=";
// A flag, and the columns that it casts doubt on.
const DOUBTS = { gap_unreliable: /^(gap_(quantile|low|high)|samples_needed)/, mi_saturated: /^mi_(lower|upper)$/ };

const all = [...columns.keys()];
const place = (name) => columns.findIndex((column) => column.toLowerCase() === name);
const has = (type) => all.map((i) => rows.some((row) => typeof row[i] === type));
const [numeric, isFlag] = [has("number"), has("boolean")];
const [status, collapsed, lambda] = ["status", "collapsed", "lambda"].map(place);
const doubtedBy = columns.map((name) => place(Object.keys(DOUBTS).find((it) => DOUBTS[it].test(name))));
const rank = (value) => (value === "inf" ? Infinity : value === "-inf" ? -Infinity : value);
const rounded = (value, digits) => Number(value.toPrecision(digits));
let order = { column: null, sign: 1 };
let limit = STEP;
let kept = rows;

function text(value) {
  if (value === null) return "";
  if (typeof value !== "number" || Number.isInteger(value)) return String(value);
  const short = rounded(value, 4);
  return Math.abs(short) < 1e-3 ? short.toExponential() : String(short);
}

// A row is named by the settings in which the rows differ.
const varied = all.slice(0, status).filter((i) => rows.some((row) => row[i] !== rows[0][i]));
function nameOf(row) {
  const plain = ["folder", "dataset", "encoder", "shift"];
  const part = (i) => (plain.includes(columns[i]) ? "" : `${i === lambda ? "λ" : columns[i]}=`) + text(row[i]);
  return (varied.length ? varied : [place("encoder")]).filter((i) => row[i] !== null).map(part).join(", ");
}

// A number equals what is typed if it is that, or is shown as that. Sentences give λ three digits.
function equals(value, i, wanted) {
  if (typeof value !== "number") return text(value).toLowerCase() === wanted || (value === null && wanted === "null");
  const forms = [value, Number(text(value)), ...(i === lambda ? [rounded(value, 3)] : [])];
  return wanted !== "" && forms.includes(Number(wanted));
}

const unquoted = (words) => words.replace(/^"(.*)"$/, "$1");

function wordTest(term) {
  const word = unquoted(term);
  if (isFlag[place(word)] || ["collapsed", "overfitted"].includes(word)) return (row) => row[place(word)] === true;
  const found = (value, i) =>
    typeof value === "string" ? value.toLowerCase().includes(word) : typeof value === "number" && equals(value, i, word);
  if (!rows.some((row) => row.some(found))) throw new Error(`No row has “${word}”.`);
  return (row) => row.some(found);
}

// A term is a comparison, such as accuracy>0.9 or shift=clean, or else a word to find in the row.
function test(term) {
  const [, name, operator, typed] = term.match(new RegExp(`^([^"]*?)(${OPERATOR})(.*)$`)) ?? [];
  if (!operator) return wordTest(term);
  const [i, wanted] = [name === "λ" ? lambda : place(name), unquoted(typed)];
  if (i < 0) throw new Error(`“${term}”: there is no column “${name}”.`);
  if (!typed) throw new Error(`“${term}” needs a value.`);
  const isEquality = ["=", "!="].includes(operator);
  const same = (row) => equals(row[i], i, wanted);
  const number = Number(rank(wanted));
  if (numeric[i] && Number.isNaN(number) && !(isEquality && rows.some(same))) {
    throw new Error(`“${term}”: “${wanted}” is not a number.`);
  }
  if (isEquality) return (row) => same(row) === (operator === "=");
  if (!numeric[i]) throw new Error(`“${term}”: “${name}” has no numbers to compare.`);
  const beyond = (value) => (operator[0] === "<" ? value < number : value > number);
  return (row) => row[i] !== null && (same(row) ? operator.endsWith("=") : beyond(rank(row[i])));
}

function compare(first, second) {
  const [a, b] = [first[order.column], second[order.column]];
  if (a === null || b === null) return (a === null) - (b === null); // Empty cells go last.
  if (numeric[order.column]) return order.sign * ((rank(a) > rank(b)) - (rank(a) < rank(b)));
  return order.sign * String(a).localeCompare(String(b), undefined, { numeric: true });
}

// Sets the rows shown into a table, with some of the columns.
function fill(target, places) {
  const body = document.createElement("tbody");
  for (const row of kept.slice(0, limit)) {
    const line = body.insertRow();
    line.className = row[status] === "failed" ? "failed" : row[collapsed] ? "collapsed" : "";
    line.insertCell().textContent = nameOf(row);
    for (const i of places) {
      const cell = line.insertCell();
      cell.textContent = text(row[i]);
      cell.className = !numeric[i] ? "text" : row[i] !== null && row[doubtedBy[i]] ? "doubted" : "";
    }
  }
  target.tBodies[0]?.remove();
  target.append(body);
}

function headings(target, places) {
  const line = target.createTHead().insertRow();
  const add = (className) => Object.assign(line.appendChild(document.createElement("th")), { className });
  add("").textContent = "Row";
  return places.map((i) => add(numeric[i] ? "" : "text"));
}

function draw() {
  // Spaces end a term, but for those in quotes or beside an operator.
  const loose = new RegExp(`("[^"]*")|\\s*(${OPERATOR})\\s*`, "g");
  const terms = filter.value.toLowerCase().replace(loose, "$1$2").match(/("[^"]*"|\S)+/g) ?? [];
  let problem = "";
  try {
    const tests = terms.map(test);
    kept = rows.filter((row) => tests.every((passes) => passes(row)));
  } catch (error) {
    [kept, problem] = [[], error.message];
  }
  if (order.column !== null) kept.sort(compare);
  fill(table, all);
  const part = kept.length > limit ? `, the first ${limit} shown` : "";
  shown.textContent = problem || `${kept.length} of ${rows.length} rows${part}`;
  filter.setAttribute("aria-invalid", Boolean(problem));
  more.hidden = kept.length <= limit;
  byId("save").disabled = !kept.length;
  byId("doubts").hidden = !table.querySelector(".doubted");
}

// Paper cannot scroll, so the columns are dealt out over as many tables as it takes.
function drawForPaper() {
  const parts = [];
  let used = Infinity;
  for (const i of all) {
    const words = [...columns[i].split(/(?<=[_.])/), ...kept.slice(0, limit).map((row) => text(row[i]))];
    const letters = 3 + words.reduce((most, word) => Math.max(most, word.length), 0);
    if (used + letters > LETTERS_ON_PAPER) [parts[parts.length], used] = [[], 0];
    parts.at(-1).push(i);
    used += letters;
  }
  const tables = parts.map((places) => {
    const part = document.createElement("table");
    headings(part, places).forEach((cell, n) => {
      for (const word of columns[places[n]].split(/(?<=[_.])/)) cell.append(word, document.createElement("wbr"));
    });
    fill(part, places);
    return part;
  });
  byId("on-paper").replaceChildren(...tables);
  document.querySelector("#predictors details")?.setAttribute("open", "");
}

// As in results.csv, text that a spreadsheet would take for a formula gets a leading quote.
function csvCell(value, isNumeric) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "string" || (isNumeric && value === "-inf")) return value ?? "";
  return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

byId("save").onclick = () => {
  const lines = [columns, ...kept].map((row) => row.map((it, i) => csvCell(it, numeric[i])).join(",") + "\r\n");
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "rows.csv" }).click();
};
headings(table, all).forEach((cell, i, cells) => {
  const button = cell.appendChild(document.createElement("button"));
  button.textContent = columns[i];
  button.onclick = () => {
    order = { column: i, sign: order.column === i ? -order.sign : 1 };
    for (const other of cells) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    draw();
  };
});
filter.oninput = () => {
  limit = STEP;
  draw();
};
more.onclick = () => {
  limit *= 5;
  draw();
};
addEventListener("beforeprint", drawForPaper);
draw();
