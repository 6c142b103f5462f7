"use strict";
// Text from a model or a repository reaches the page through textContent alone.
const PAGE = 12;
const [RUN, TASK, LENGTH, STATUS, SCORE, ID, REPO] = [0, 1, 2, 3, 4, 5, 6];
const index = JSON.parse(document.getElementById("index").textContent);
const fields = document.getElementById("filters").elements;
const menus = [["run", RUN], ["task", TASK], ["length", LENGTH], ["status", STATUS]];
let matches = [];
let page = 0;
let chosen = -1;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  if (className) element.className = className;
  return element;
}

const percent = (value) => (value === null ? "–" : (100 * value).toFixed(1));

function filter() {
  const low = fields.namedItem("low").value;
  const high = fields.namedItem("high").value;
  const text = fields.namedItem("text").value.trim().toLowerCase();
  const wanted = menus.map(([name, column]) => [fields.namedItem(name).value, column]).filter(([value]) => value);
  const inRange = (score) =>
    (!low && !high) || (score !== null && 100 * score >= Number(low) && 100 * score <= Number(high || 100));
  matches = [...index.rows.keys()].filter((number) => {
    const row = index.rows[number];
    return wanted.every(([value, column]) => row[column] === value) && inRange(row[SCORE]) &&
      (row[ID] + " " + row[REPO]).toLowerCase().includes(text);
  });
  page = 0;
  choose(matches.length ? matches[0] : -1);
}

function list() {
  const body = document.querySelector("#list tbody");
  const shown = matches.slice(page * PAGE, (page + 1) * PAGE);
  body.replaceChildren();
  for (const number of shown) {
    const line = add(body, "tr", undefined, number === chosen ? "chosen" : "");
    index.rows[number].forEach((value, column) => add(line, "td", column === SCORE ? percent(value) : value));
    line.tabIndex = 0;
    line.onclick = () => choose(number);
    line.onkeydown = (event) => { if (event.key === "Enter") choose(number); };
  }
  document.getElementById("count").textContent = matches.length
    ? `${page * PAGE + 1}–${page * PAGE + shown.length} of ${matches.length} samples` : "No sample matches.";
  document.getElementById("previous").disabled = page === 0;
  document.getElementById("next").disabled = (page + 1) * PAGE >= matches.length;
}

async function details(number) {
  const packed = atob(document.getElementsByClassName("chunk")[Math.floor(number / index.chunk)].textContent);
  const bytes = Uint8Array.from(packed, (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).json())[number % index.chunk];
}

function pane(parent, title, text, className) {
  const isCode = !className && title !== "Question" && /^\s*(async )?def /m.test(text);
  const box = add(parent, "div", undefined, isCode ? "code" : className);
  add(box, "h4", title);
  add(box, "pre", text || "(empty)");
  return box;
}

function transcript(parent, messages) {
  let turn = 0;
  for (const message of messages) {
    const calls = (message.tool_calls || []).map((call) => `${call.function.name}(${call.function.arguments})`);
    const text = [message.raw || message.content, ...calls].filter(Boolean).join("\n");
    const title = message.role === "assistant" ? `Turn ${++turn}: model`
      : turn ? `After turn ${turn}: ${message.role}` : `Prompt: ${message.role}`;
    pane(parent, title, text, `turn ${message.role === "assistant" ? "assistant" : ""}`);
  }
}

async function choose(number) {
  chosen = number;
  list();
  const sample = number < 0 ? null : await details(number);
  if (chosen !== number) return;
  const view = document.getElementById("sample");
  view.replaceChildren();
  if (!sample) return;
  const row = index.rows[number];
  const scores = Object.entries(sample.scores).map(([name, value]) => `${name} ${percent(value)}`);
  const joined = (items) => items.join(items.some((item) => item.includes("\n")) ? "\n\n" : "\n");
  add(view, "h3", `${row[ID]}, ${row[RUN]}`);
  const facts = [row[STATUS], ...scores, sample.cut_off ? "cut off by the budget" : "", sample.detail];
  add(view, "p", facts.filter(Boolean).join(" · "), "note");
  const panes = add(view, "div", undefined, "panes");
  pane(panes, "Question", sample.question);
  pane(panes, "Reply", sample.reply);
  pane(panes, "Parsed answer", joined(sample.parsed));
  const gold = pane(panes, "Gold", joined(sample.gold));
  if (sample.neutral.length) pane(gold, "Neutral", joined(sample.neutral), "turn");
  if (sample.transcript.length) {
    add(view, "h3", "Transcript");
    add(view, "p", `Files opened: ${sample.files_opened.join(", ") || "none"}`, "note");
    transcript(view, sample.transcript);
  }
}

for (const [name, column] of menus) {
  const values = [...new Set(index.rows.map((row) => row[column]))].filter(Boolean);
  if (column === LENGTH) values.sort((a, b) => parseInt(a) - parseInt(b));
  fields.namedItem(name).append(new Option("all", ""), ...values.map((value) => new Option(value, value)));
}
document.getElementById("filters").oninput = filter;
document.getElementById("filters").onsubmit = (event) => event.preventDefault();
document.getElementById("previous").onclick = () => { page -= 1; list(); };
document.getElementById("next").onclick = () => { page += 1; list(); };
filter();
