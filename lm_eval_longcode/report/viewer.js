// Unpacks what page.py packed, and lists the samples. The address holds the list's whole state.

const PAGE_SIZE = 10;
const MENUS = {
  run: (result) => result.run,
  task: (result) => result.sample.task,
  length: (result) => result.sample.length,
  status: (result) => result.status,
};
const byId = (id) => document.getElementById(id);
const form = byId("filters");
const view = byId("sample");
const field = (name) => form.elements.namedItem(name);
let wholeTexts = {}; // from the side file, by the chunk's name
let chunks = {}; // likewise, promises of those that were unpacked
let searchable = null; // a promise that each result has its text
let index;
let state = new URLSearchParams();
let drawings = 0;

function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function textsOf(sample) {
  chunks[sample.chunk] ??= unpack(wholeTexts[sample.chunk] ?? byId(sample.chunk).textContent).json();
  return (await chunks[sample.chunk])[sample.place];
}

function isShortened(text) {
  return text.includes(" characters left out of this page …]");
}

// The side file calls this. A page that was opened from disk can load scripts, but cannot fetch.
function receiveWholeTexts(whole) {
  [wholeTexts, chunks, searchable] = [whole, {}, null];
  draw();
}

function addWholeTextsButton(parent, text, label) {
  const line = add(parent, "p", `${text} `, "note");
  add(line, "button", label).addEventListener("click", () => {
    const script = Object.assign(add(document.head, "script"), { src: view.dataset.sideFile });
    script.onerror = () => line.replaceChildren("The whole texts are in the folder samples/, which is not beside this page.");
  });
}

async function loadIndex() {
  const { samples: rows, lengths } = await unpack(byId("index").textContent).json();
  const samples = rows.map(([section, task, id, repo, length, question, number, place, results]) => {
    const sample = { section, task, id, repo, length, question, place, chunk: `${section} ${number}` };
    sample.results = results.map(([run, status, score, failed], reply) => ({ sample, reply, run, status, score, failed }));
    return sample;
  });
  const results = samples.flatMap((sample) => sample.results);
  return { samples, results, lengths, runs: [...new Set(results.map(MENUS.run))] };
}

// Gives each result the text to search in: its names, its question, and all that the model wrote.
async function loadSearchTexts() {
  for (const sample of index.samples) {
    const texts = await textsOf(sample);
    const names = [sample.id, sample.question, sample.repo, ...texts.probes.map(([name]) => name)];
    sample.text = [...names, texts.question].join("\n").toLowerCase();
    for (const result of sample.results) {
      const reply = texts.replies[result.reply];
      const written = (reply.turns ?? []).flatMap(([text, exchanges]) => [text, ...exchanges.map(([call]) => call)]);
      result.text = [reply.reply, reply.reasoning, ...written].join("\n").toLowerCase();
    }
  }
}

function addressWith(changes) {
  const changed = new URLSearchParams(state);
  for (const [name, value] of Object.entries(changes)) {
    if (value) changed.set(name, value);
    else changed.delete(name);
  }
  return `#${changed.toString() || "samples"}`;
}

// A word that is typed letter by letter is one step back, so `replaces` puts the new address in the last one's place.
function go(changes, replaces) {
  history[replaces ? "replaceState" : "pushState"](null, "", addressWith(changes));
  return draw();
}

function addLink(parent, text, result) {
  const selection = { in: result.sample.section, sample: result.sample.id, of: result.run };
  const link = Object.assign(add(parent, "a", text), { href: addressWith(selection) });
  link.addEventListener("click", async (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    await go(selection);
    view.querySelector("h3")?.focus({ preventScroll: true });
    view.scrollIntoView();
  });
  return link;
}

function matches(result, text) {
  for (const [name, valueOf] of Object.entries(MENUS)) {
    if (state.get(name) && valueOf(result) !== state.get(name)) return false;
  }
  if (state.get("failed") && !result.failed) return false;
  const [low, high] = [state.get("low"), state.get("high")];
  if ((low || high) && result.score === null) return false;
  if ((low && Number(result.score) < Number(low)) || (high && Number(result.score) > Number(high))) return false;
  return !text || result.sample.text.includes(text) || result.text.includes(text);
}

function drawForm() {
  for (const name of [...Object.keys(MENUS), "low", "high", "text"]) {
    const value = state.get(name) ?? "";
    if (field(name).value !== value) field(name).value = value;
  }
  field("failed").checked = Boolean(state.get("failed"));
}

// Draws the pager, and returns the results of the present page.
function turnPages(found) {
  const pages = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
  const page = Math.min(pages, Math.max(1, parseInt(state.get("page")) || 1));
  const start = (page - 1) * PAGE_SIZE;
  const listed = found.slice(start, start + PAGE_SIZE);
  byId("count").textContent = found.length ? `${start + 1}–${start + listed.length} of ${found.length} samples` : "No sample matches.";
  for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
    const exists = target >= 1 && target <= pages;
    byId(id).ariaDisabled = String(!exists); // A button that is really disabled would drop the focus.
    byId(id).onclick = () => exists && go({ page: target > 1 ? target : "" });
  }
  return listed;
}

function drawRows(listed, chosen) {
  const body = document.querySelector("#list tbody");
  body.replaceChildren();
  for (const result of listed) {
    const row = add(body, "tr", undefined, result === chosen ? "chosen" : "");
    const link = addLink(add(row, "td", undefined, "label"), result.sample.id, result);
    add(row, "td", result.run, "label");
    add(row, "td", result.score ?? "–");
    add(row, "td", result.status, "label");
    add(row, "td", result.sample.repo, "label");
    row.addEventListener("click", (event) => event.target === link || link.click());
  }
}

// Returns the result that the address chooses, or else why there is none.
function chosenResult(listed) {
  const [run, of, id] = [state.get("run"), state.get("of"), state.get("sample")];
  const unknown = [run, of].find((name) => name && !index.runs.includes(name));
  if (unknown) return { fault: `This report has no run "${unknown}". Its runs are: ${index.runs.join("; ")}.` };
  if (!id) return { result: listed[0] };
  const sample = index.samples.find((each) => each.id === id && each.section === (state.get("in") ?? each.section));
  if (!sample) return { fault: `This report has no sample ${id}.` };
  const result = sample.results.find((other) => other.run === (of ?? run)) ?? (of ? null : sample.results[0]);
  return result ? { result } : { fault: `The run "${of}" does not have the sample ${id}.` };
}

function otherLengths({ sample, run }) {
  return index.samples
    .filter((other) => sample.question && ["question", "task", "section"].every((key) => other[key] === sample[key]))
    .sort((first, second) => index.lengths.indexOf(first.length) - index.lengths.indexOf(second.length))
    .flatMap((other) => other.results.filter((result) => result.run === run));
}

async function draw() {
  const drawing = ++drawings;
  // The address of another part of the page leaves the list as it is, and the link back to it keeps its state.
  if (/=|^#samples$|^$/.test(location.hash)) state = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
  byId("to-samples").href = addressWith({});
  drawForm();
  const text = (state.get("text") ?? "").trim().toLowerCase();
  if (text) await (searchable ??= loadSearchTexts());
  if (drawing !== drawings) return; // The address has changed meanwhile.
  byId("searched").replaceChildren();
  if (text && index.results.some((result) => isShortened(result.text))) {
    addWholeTextsButton(byId("searched"), "Some replies are shortened, and were searched only in part.", "Search them whole");
  }
  const listed = turnPages(index.results.filter((result) => matches(result, text)));
  const { result, fault } = chosenResult(listed);
  drawRows(listed, result);
  const texts = result && await textsOf(result.sample);
  if (drawing !== drawings) return;
  view.replaceChildren();
  if (result) showResult(view, result, texts);
  else if (fault) add(view, "p", fault, "warning");
}

function scrollToState() {
  if (location.hash.includes("=")) byId(state.get("sample") ? "sample" : "samples").scrollIntoView();
}

async function download(name) {
  const holder = byId(name);
  const href = holder.src || URL.createObjectURL(await unpack(holder.textContent).blob());
  Object.assign(document.createElement("a"), { href, download: name.split("/").pop() }).click();
}

async function start() {
  for (const button of document.querySelectorAll("[data-file]")) button.onclick = () => download(button.dataset.file);
  index = await loadIndex();
  for (const [name, valueOf] of Object.entries(MENUS)) {
    const values = new Set(index.results.map(valueOf));
    const ordered = name === "length" ? index.lengths.filter((length) => values.has(length)) : [...values];
    field(name).append(new Option("all", ""), ...ordered.map((value) => new Option(value, value)));
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    const value = target.type === "checkbox" && !target.checked ? "" : target.value;
    go({ [target.name]: value, page: "", in: "", sample: "", of: "" }, !(target.name in MENUS) && state.has(target.name));
  });
  byId("to-samples").addEventListener("click", () => byId("samples").scrollIntoView());
  window.addEventListener("popstate", async () => {
    await draw();
    const { top, bottom } = byId("samples").getBoundingClientRect();
    if (top > innerHeight || bottom < 0) scrollToState();
  });
  // The browser would restore the place of a reload before the sample is drawn.
  window.addEventListener("scrollend", () => history.replaceState({ scrollY }, ""));
  await draw();
  if (history.state) scrollTo(0, history.state.scrollY);
  else scrollToState();
}

start();
