// Shows one reply to one sample. Text from a model or a repository reaches the page through textContent alone.

const GROUPS = {
  missed: ["missed", "in the gold, not in the reply"],
  extra: ["extra", "in the reply, not in the gold"],
  partial: ["with partial credit", "differs from the gold"],
  matched: ["matched", "in the reply and in the gold"],
  neutral: ["neutral", "neither earns nor costs"],
};

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  if (className) element.className = className;
  return element;
}

// Wrapped code loses its indentation, so a line that is indented or numbered scrolls, and any other wraps.
function addText(parent, text, title, className) {
  const block = add(parent, "pre", undefined, className);
  for (const line of (text || "(empty)").split(/(?<=\n)/)) {
    if (line.length < 40 || /^(\s|\d+: )/.test(line)) block.append(line);
    else add(block, "span", line, "prose");
  }
  return Object.assign(block, { tabIndex: 0, role: "region", ariaLabel: title });
}

function addPane(parent, title, text) {
  const pane = add(parent, "div", undefined, "pane");
  add(pane, "h4", title);
  addText(pane, text, title);
  return pane;
}

function addFolded(parent, title, text, isOpen) {
  const details = Object.assign(add(parent, "details"), { open: isOpen });
  add(details, "summary", title);
  addText(details, text, title);
}

// `choices` pairs a label with a result.
function addSwitcher(parent, title, choices, current) {
  if (choices.length < 2) return;
  const line = add(parent, "p", undefined, "switcher");
  add(line, "span", title, "note");
  for (const [label, result] of choices) {
    addLink(line, `${label}: ${result.score ?? result.status}`, result).ariaCurrent = String(result === current);
  }
}

// A name comes from a model, and a reader pastes the command into a shell.
function shellWord(word) {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function addFunctions(panel, functions) {
  for (const [title, source] of functions) {
    add(add(panel, "h5"), "code", title);
    addText(panel, source, title);
  }
}

// Of the buttons in `holder`, one at most is pressed, and `panel` shows what belongs to it.
function addOpener(parent, holder, panel, fill) {
  const button = Object.assign(add(parent, "button"), { ariaExpanded: "false" });
  button.addEventListener("click", (event) => {
    const opens = button.ariaExpanded === "false";
    for (const other of holder.querySelectorAll("button")) other.ariaExpanded = String(opens && other === button);
    panel.replaceChildren();
    if (opens) fill();
    if (event.isTrusted) panel.scrollIntoView({ block: "nearest" });
  });
  return button;
}

function addItems(parent, reply, texts) {
  const marks = add(parent, "div", undefined, "marks");
  for (const [key, [title, meaning]] of Object.entries(GROUPS)) {
    if (!reply.items?.[key]?.length) continue;
    const group = add(marks, "div", undefined, key);
    add(add(group, "h4", `${reply.items[key].length} ${title} `), "span", meaning, "note");
    const list = add(group, "ul");
    const panel = add(group, "div", undefined, "code");
    for (const item of reply.items[key]) {
      const [name, note, positions] = Array.isArray(item) ? item : [item];
      const entry = add(list, "li");
      const holder = !positions ? entry : addOpener(entry, list, panel, () => {
        addFunctions(panel, positions.map((position) => texts.code[position]).filter(Boolean));
        if (panel.firstChild) return;
        add(panel, "p", "This page holds no code for that name. This command looks for it in the sample's files:", "note");
        addText(panel, `${reply.command} --function=${shellWord(name)}`, "Command", "command");
      });
      add(holder, "code", name);
      if (note) add(holder, "span", ` ${note}`, "note");
    }
  }
}

function addProbes(parent, reply, texts) {
  const meaning = "The bits that each probe's target costs after the true context, and after its twin, in which the "
    + "names are swapped. The gain is their difference, and the distance is in tokens.";
  add(parent, "p", meaning, "note");
  const table = add(add(parent, "div", undefined, "scroll"), "table", undefined, "probes");
  const header = add(add(table, "thead"), "tr");
  for (const name of ["probe", "gain", "bits", "twin", "distance", "greedy"]) add(header, "th", name);
  const body = add(table, "tbody");
  const panel = add(parent, "div", undefined, "panes");
  reply.bits.forEach(([bits, twinBits, distance, isGreedy], position) => {
    const [name, lead, target, definition] = texts.probes[position] ?? [];
    const row = add(body, "tr");
    const first = add(row, "td");
    const holder = !name ? first : addOpener(first, body, panel, () => {
      add(addPane(panel, "Probe", lead).querySelector("pre"), "mark", target);
      addPane(panel, "Definition", definition);
    });
    holder.textContent = name || `probe ${position + 1}`;
    add(row, "td", (twinBits - bits).toFixed(2), twinBits > bits ? "" : "lost");
    for (const cell of [bits.toFixed(2), twinBits.toFixed(2), distance, isGreedy ? "yes" : "no"]) add(row, "td", cell);
  });
  body.querySelector("button")?.click();
}

function addDiff(parent, diff) {
  const title = "Diff against the gold";
  add(add(parent, "h4", `${title} `), "span", "− only in the gold, + only in the reply, as they were scored", "note");
  const block = addText(parent, "", title, "diff");
  block.replaceChildren();
  const classes = { "-": "removed", "+": "added", "@": "heading" };
  for (const line of diff.split("\n")) add(block, "span", `${line}\n`, classes[line[0]]);
}

function addTranscript(parent, reply, texts) {
  add(parent, "h3", "Transcript");
  add(parent, "p", `Files opened: ${reply.opened.join(", ") || "none"}`, "note");
  if (texts.goldFiles.length) add(parent, "p", `Files that define the gold: ${texts.goldFiles.join(", ")}`, "note");
  addFolded(parent, "Prompt", reply.opening, false);
  reply.turns.forEach(([written, exchanges, note], position) => {
    const box = add(parent, "div", undefined, "turn");
    const title = `Turn ${position + 1}`;
    add(box, "h4", title);
    if (!exchanges.length) addText(box, written, title);
    else if (written) addFolded(box, "What the model wrote", written, !written.startsWith("<tool_call>"));
    for (const [call, result] of exchanges) {
      const exchange = add(box, "div", undefined, "exchange");
      addText(exchange, call, "Call", "call");
      addText(exchange, texts.results[result], "Result", "result");
    }
    if (note) add(box, "p", `Told to the model: ${note}`, "note");
  });
}

function addReply(view, reply, texts) {
  addItems(view, reply, texts);
  if (reply.diff) addDiff(view, reply.diff);
  if (reply.question ?? texts.question) addFolded(view, "Question", reply.question ?? texts.question, true);
  if (texts.anchor.length && texts.code.length) {
    const details = add(view, "details", undefined, "anchor");
    add(details, "summary", "The function that it asks about");
    addFunctions(details, texts.anchor.map((position) => texts.code[position]));
  }
  if (reply.reasoning) addFolded(view, "Reasoning", reply.reasoning, false);
  const panes = add(view, "div", undefined, "panes");
  if ("reply" in reply) addPane(panes, "Reply", reply.reply);
  const gold = texts.gold && addPane(panes, "Gold, the right answer", texts.gold);
  if (gold && texts.neutral) addFolded(gold, "Neutral items, which neither earn nor cost", texts.neutral, false);
  if (reply.turns) addTranscript(view, reply, texts);
}

function showResult(view, result, texts) {
  const { sample } = result;
  const reply = texts.replies[result.reply];
  add(view, "h3", `${sample.id}, ${result.run}`).tabIndex = -1;
  addSwitcher(view, "Runs", sample.results.map((other) => [other.run, other]), result);
  addSwitcher(view, "Lengths", otherLengths(result).map((other) => [other.sample.length, other]), result);
  add(view, "p", reply.summary, "lead");
  for (const remark of reply.remarks) add(view, "p", remark, "warning");
  if (isShortened(JSON.stringify({ ...texts, replies: reply }))) {
    addWholeTextsButton(view, "Some of these texts are shortened.", "Show them whole");
  }
  if (reply.bits) addProbes(view, reply, texts);
  else if (!texts.probes.length) addReply(view, reply, texts);
  add(view, "h4", "To print the whole prompt, as this run got it");
  addText(view, reply.command, "Command for the prompt", "command");
}
