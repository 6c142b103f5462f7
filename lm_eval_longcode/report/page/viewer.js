// The list of samples. The address holds its whole state, and the page is drawn from the address alone.

const PAGE_SIZE = 10;
const MENUS = {
  run: (result) => result.run,
  task: (result) => result.sample.task,
  length: (result) => result.sample.length,
  status: (result) => result.status,
};
const FILTERS = [...Object.keys(MENUS), "low", "high", "text"];
const form = document.getElementById("filters");
const view = document.getElementById("sample");
const field = (name) => form.elements.namedItem(name);
let index;
let listed = []; // the results on the list's present page
let shown = null; // the result below the list
let searching = Promise.resolve();
let lastTyped = null; // the field whose edit made the newest entry of the history

function currentState() {
  return new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
}

function addressWith(changes) {
  const state = currentState();
  for (const [name, value] of Object.entries(changes)) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  return `#${state.toString() || "samples"}`;
}

function go(changes, typedIn = null) {
  // A word that is typed letter by letter is one step back.
  if (typedIn && typedIn === lastTyped) history.replaceState(null, "", addressWith(changes));
  else history.pushState(null, "", addressWith(changes));
  lastTyped = typedIn;
  return draw();
}

function selection(result) {
  return { in: result.sample.section, sample: result.sample.id, of: result.run };
}

function searchedText(state) {
  return (state.get("text") ?? "").trim().toLowerCase();
}

function matches(result, state) {
  for (const [name, valueOf] of Object.entries(MENUS)) {
    if (state.get(name) && valueOf(result) !== state.get(name)) return false;
  }
  if (state.get("failed") && !result.failed) return false;
  const [low, high] = [state.get("low"), state.get("high")];
  if ((low || high) && result.score === null) return false;
  if ((low && Number(result.score) < Number(low)) || (high && Number(result.score) > Number(high))) return false;
  const text = searchedText(state);
  if (!text) return true;
  const { id, question, repo } = result.sample;
  return `${id}\n${question}\n${repo}`.toLowerCase().includes(text) || result.text.includes(text);
}

function addLink(parent, text, result) {
  const link = add(parent, "a", text);
  link.result = result;
  link.href = addressWith(selection(result));
  link.addEventListener("click", async (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    await go(selection(result));
    // Where the sample stands below the list, a choice would otherwise change nothing that can be seen.
    const { top } = view.getBoundingClientRect();
    if (top > innerHeight / 2 || top < 0) view.scrollIntoView();
  });
  return link;
}

function drawForm(state) {
  for (const name of FILTERS) {
    const value = state.get(name) ?? "";
    // A link may name a value that this report lacks. The menu shows it, since it empties the list.
    if (name in MENUS && ![...field(name).options].some((option) => option.value === value)) {
      field(name).append(new Option(value, value));
    }
    if (field(name).value !== value) field(name).value = value;
  }
  field("failed").checked = Boolean(state.get("failed"));
}

function drawRows(results) {
  const body = document.querySelector("#list tbody");
  const hadFocus = body.contains(document.activeElement);
  body.replaceChildren();
  for (const result of results) {
    const { sample } = result;
    const row = add(body, "tr");
    const link = addLink(add(row, "td", undefined, "label"), sample.id, result);
    add(row, "td", result.run, "label");
    add(row, "td", shownScore(result));
    add(row, "td", result.status, "label");
    add(row, "td", sample.repo, "label");
    row.addEventListener("click", (event) => event.target === link || link.click());
    link.addEventListener("keydown", (event) => {
      const neighbour = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
      if (!neighbour) return;
      event.preventDefault();
      neighbour.querySelector("a").focus();
    });
  }
  if (hadFocus) document.getElementById("next").focus({ preventScroll: true });
}

function drawSearchNote(state) {
  const note = document.getElementById("searched");
  note.replaceChildren();
  const shortened = searchedText(state) ? index.results.filter((result) => result.isShortened) : [];
  if (!shortened.length) return;
  const numbers = [...new Set(shortened.map((result) => result.sample.chunk))];
  const text = `${shortened.length} of the replies are shortened in this page, and were searched only in part.`;
  addWholeTextsButton(note, text, "Search them whole", numbers, redraw);
}

function drawList(state) {
  const found = index.results.filter((result) => matches(result, state));
  const pages = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
  const page = Math.min(pages, Math.max(1, parseInt(state.get("page")) || 1));
  const start = (page - 1) * PAGE_SIZE;
  const results = found.slice(start, start + PAGE_SIZE);
  // Rows that stay are not made again, so that the focus stays too.
  if (results.length !== listed.length || results.some((result, row) => result !== listed[row])) drawRows(results);
  listed = results;
  document.getElementById("count").textContent = found.length
    ? `${start + 1}–${start + results.length} of ${found.length} samples`
    : "No sample matches.";
  drawSearchNote(state);
  for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
    // A button that is really disabled would drop the focus.
    const button = document.getElementById(id);
    const exists = target >= 1 && target <= pages;
    button.setAttribute("aria-disabled", String(!exists));
    button.onclick = () => exists && go({ page: target > 1 ? target : "" });
  }
}

// Returns the result that the address chooses, or else why there is none.
function chosenResult(state) {
  const [run, of] = [state.get("run"), state.get("of")];
  const unknown = [run, of].find((name) => name && !index.runs.includes(name));
  if (unknown) return { fault: `This report has no run "${unknown}". Its runs are: ${index.runs.join("; ")}.` };
  if (!state.get("sample")) return { result: listed[0] };
  const sample = index.samples.find(({ id, section }) => (
    id === state.get("sample") && section === (state.get("in") ?? section)
  ));
  if (!sample) return { fault: `This report has no sample ${state.get("sample")}.` };
  const result = sample.results.find((other) => other.run === (of ?? run)) ?? (of ? null : sample.results[0]);
  return result ? { result } : { fault: `The run "${of}" does not have the sample ${sample.id}.` };
}

function otherLengths({ sample, run }) {
  if (!sample.question) return [];
  return index.samples
    .filter((other) => ["question", "task", "section"].every((key) => other[key] === sample[key]))
    .sort((first, second) => index.lengths.indexOf(first.length) - index.lengths.indexOf(second.length))
    .flatMap((other) => other.results.filter((result) => result.run === run));
}

async function drawSample({ result, fault }) {
  if (result && result === shown) return;
  shown = result;
  const texts = result && await loadTexts(result.sample);
  if (shown !== result) return; // Another one was chosen meanwhile.
  const focused = view.contains(document.activeElement) ? document.activeElement : null;
  view.replaceChildren();
  if (result) showResult(view, result, texts, { otherLengths: otherLengths(result), addLink, redraw });
  else if (fault) add(view, "p", fault, "warning");
  if (focused) {
    const same = [...view.querySelectorAll("[data-focus]")].find((link) => link.dataset.focus === focused.dataset.focus);
    (same ?? view.querySelector("h3"))?.focus({ preventScroll: true });
  }
}

function redraw() {
  shown = null;
  return draw();
}

function updateLinks() {
  for (const link of document.querySelectorAll("#samples a")) link.href = addressWith(selection(link.result));
  document.querySelectorAll("#list tbody tr").forEach((row, position) => {
    row.classList.toggle("chosen", listed[position] === shown);
    row.querySelector("a").setAttribute("aria-current", String(listed[position] === shown));
  });
}

async function draw() {
  drawForm(currentState());
  // One search at a time unpacks the replies, and the address may change meanwhile.
  if (searchedText(currentState())) await (searching = searching.then(() => loadReplies(index.samples)));
  const state = currentState();
  drawList(state);
  const drawing = drawSample(chosenResult(state));
  updateLinks();
  await drawing;
  updateLinks();
}

function scrollToState() {
  const state = currentState();
  if (state.toString()) document.getElementById(state.get("sample") ? "sample" : "samples").scrollIntoView();
}

// A link to something that is folded away opens it.
function unfoldTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (target?.closest("details")) target.scrollIntoView();
}

async function start() {
  unfoldTarget();
  window.addEventListener("hashchange", unfoldTarget);
  index = await loadIndex();
  for (const [name, valueOf] of Object.entries(MENUS)) {
    const values = new Set(index.results.map(valueOf));
    const ordered = name === "length" ? index.lengths.filter((length) => values.has(length)) : [...values];
    field(name).append(new Option("all", ""), ...ordered.map((value) => new Option(value, value)));
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    const isBox = target.type === "checkbox";
    const typedIn = isBox || target.name in MENUS ? null : target.name;
    go({ [target.name]: isBox && !target.checked ? "" : target.value, page: "", in: "", sample: "", of: "" }, typedIn);
  });
  window.addEventListener("popstate", async () => {
    lastTyped = null;
    await draw();
    const { top, bottom } = document.getElementById("samples").getBoundingClientRect();
    if (top > innerHeight || bottom < 0) scrollToState();
  });
  await draw();
  scrollToState();
}

start();
