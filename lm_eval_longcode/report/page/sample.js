// Shows one reply to one sample. Text from a model or a repository reaches the page through textContent alone.

const GROUPS = {
  missed: ["missed", "in the gold, not in the reply"],
  extra: ["extra", "in the reply, not in the gold"],
  uncredited: ["without credit", "rightly named, but nothing like the gold"],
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

function shownScore(result) {
  return result.score ?? "–";
}

// Wrapped code loses its indentation, so a line that is indented or numbered scrolls, and any other wraps.
function addText(parent, text, title) {
  const block = add(parent, "pre");
  for (const line of (text || "(empty)").split(/(?<=\n)/)) {
    if (line.length < 40 || /^(\s|\d+: )/.test(line)) block.append(line);
    else add(block, "span", line, "prose");
  }
  block.normalize();
  block.tabIndex = 0;
  block.setAttribute("role", "region");
  block.setAttribute("aria-label", title);
  return block;
}

function addPane(parent, title, text) {
  const pane = add(parent, "div", undefined, "pane");
  add(pane, "h4", title);
  addText(pane, text, title);
  return pane;
}

function addFolded(parent, title, text, isOpen) {
  const details = add(parent, "details");
  details.open = isOpen;
  add(details, "summary", title);
  addText(details, text, title);
}

// `choices` pairs a label with a result. `addLink` makes the link that selects a result.
function addSwitcher(parent, title, choices, current, addLink) {
  if (choices.length < 2) return;
  const line = add(parent, "p", undefined, "switcher");
  add(line, "span", title, "note");
  for (const [label, result] of choices) {
    const outcome = result.score === null ? result.status : shownScore(result);
    const link = addLink(line, `${label}: ${outcome}`, result);
    link.dataset.focus = `${title} ${label}`;
    if (result === current) link.setAttribute("aria-current", "true");
  }
}

// A name comes from a model, and a reader pastes the command into a shell.
function shellWord(word) {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

async function showFunction(panel, name, positions, { texts, chunk }) {
  const code = positions.length ? await loadCode(chunk) : null;
  panel.replaceChildren();
  if (!code) {
    add(panel, "p", "This page holds no code for that name. This command looks for it in the sample's files:", "note");
    addText(panel, `${texts.command} --function=${shellWord(name)}`, "Command").className = "command";
    return;
  }
  for (const [title, source] of positions.map((position) => code[position])) {
    add(add(panel, "h5"), "code", title);
    addText(panel, source, title);
  }
}

function addItems(parent, reply, data) {
  const marks = add(parent, "div", undefined, "marks");
  for (const [key, [title, meaning]] of Object.entries(GROUPS)) {
    if (!reply.counts[key]) continue;
    const group = add(marks, "div", undefined, key);
    add(add(group, "h4", `${reply.counts[key]} ${title} `), "span", meaning, "note");
    const list = add(group, "ul");
    const panel = add(group, "div", undefined, "code");
    const lines = data.read(reply.items[key]).split("\n").filter(Boolean);
    for (const line of lines) {
      const [label, note, name, positions = ""] = line.split("\t");
      const entry = add(list, "li");
      const holder = name ? add(entry, "button") : entry;
      add(holder, "code", label);
      if (note) add(holder, "span", ` ${note}`, "note");
      if (!name) continue;
      holder.ariaExpanded = "false";
      holder.addEventListener("click", async () => {
        const opens = holder.ariaExpanded === "false";
        for (const button of list.querySelectorAll("button")) button.ariaExpanded = String(opens && button === holder);
        panel.replaceChildren();
        if (opens) await showFunction(panel, name, positions.split(",").filter(Boolean), data);
        panel.scrollIntoView({ block: "nearest" });
      });
    }
    if (lines.length < reply.counts[key]) add(list, "li", `${reply.counts[key] - lines.length} not shown`);
  }
}

function addProbes(parent, reply, { texts, read }) {
  const meaning = "Bits of each target after the true context, and after its twin, in which the names are deranged. "
    + "The gain is their difference, and the distance is in tokens. Choose a probe to see it and its definition.";
  add(parent, "p", meaning, "note");
  const table = add(add(parent, "div", undefined, "scroll"), "table", undefined, "probes");
  const header = add(add(table, "thead"), "tr");
  for (const name of ["probe", "gain", "bits", "twin", "distance", "greedy"]) add(header, "th", name);
  const body = add(table, "tbody");
  const panel = add(parent, "div", undefined, "panes");
  const buttons = texts.probes.map((probe, position) => {
    const [bits, twinBits, isGreedy] = reply.bits[position];
    const row = add(body, "tr");
    const button = add(add(row, "td"), "button", probe.name);
    add(row, "td", (twinBits - bits).toFixed(2), twinBits > bits ? "" : "lost");
    for (const cell of [bits.toFixed(2), twinBits.toFixed(2), probe.distance, isGreedy ? "yes" : "no"]) {
      add(row, "td", cell);
    }
    button.addEventListener("click", (event) => {
      for (const other of buttons) other.ariaExpanded = String(other === button);
      panel.replaceChildren();
      add(addPane(panel, "Probe", read(probe.lead)).querySelector("pre"), "mark", read(probe.target));
      addPane(panel, "Definition", read(probe.definition));
      if (event.isTrusted) panel.scrollIntoView({ block: "nearest" });
    });
    return button;
  });
  buttons[0].click();
}

function addDiff(parent, diff) {
  const title = "Diff against the gold";
  add(add(parent, "h4", `${title} `), "span", "− only in the gold, + only in the reply, as they were scored", "note");
  const block = addText(parent, "", title);
  block.className = "diff";
  block.replaceChildren();
  const classes = { "-": "removed", "+": "added", "@": "heading" };
  for (const line of diff.split("\n")) add(block, "span", `${line}\n`, classes[line[0]]);
}

function addTranscript(parent, reply, goldFiles, read) {
  add(parent, "h3", "Transcript");
  const opened = read(reply.opened).split("\n").filter(Boolean);
  add(parent, "p", `Files opened: ${opened.join(", ") || "none"}`, "note");
  if (goldFiles) add(parent, "p", `Files that define the gold: ${goldFiles.replaceAll("\n", ", ")}`, "note");
  addFolded(parent, "Prompt", read(reply.opening), false);
  reply.turns.forEach((turn, position) => {
    const box = add(parent, "div", undefined, "turn");
    const title = `Turn ${position + 1}`;
    add(box, "h4", title);
    const written = read(turn.reply);
    if (!turn.calls.length) addText(box, written, title);
    else if (written) addFolded(box, "What the model wrote", written, !written.startsWith("<tool_call>"));
    turn.calls.forEach((call, number) => {
      const exchange = add(box, "div", undefined, "exchange");
      addText(exchange, read(call), "Call").className = "call";
      const result = turn.results[number];
      addText(exchange, result === null ? "(This call did not run.)" : read(result), "Result").classList.add("result");
    });
    if (turn.note.length) add(box, "p", `Told to the model: ${read(turn.note)}`, "note");
  });
}

function addWholeTextsButton(parent, text, label, numbers, redraw) {
  const line = add(parent, "p", `${text} `, "note");
  const button = add(line, "button", label);
  button.addEventListener("click", async () => {
    const loaded = await Promise.all(numbers.map(loadWholeTexts));
    if (loaded.every(Boolean)) redraw();
    else line.firstChild.textContent = "The whole texts are in the folder samples/, which is not beside this page. ";
  });
}

function addReply(view, reply, data) {
  const { texts, read } = data;
  addItems(view, reply, data);
  if (reply.diff.length) addDiff(view, read(reply.diff));
  addFolded(view, "Question", read(reply.question ?? texts.question), true);
  if (texts.anchor.length) {
    const details = add(view, "details", undefined, "anchor");
    add(details, "summary", "The function that it asks about");
    const panel = add(details, "div");
    details.addEventListener("toggle", () => showFunction(panel, texts.anchorName, texts.anchor, data), { once: true });
  }
  if (reply.reasoning.length) addFolded(view, "Reasoning", read(reply.reasoning), false);
  const panes = add(view, "div", undefined, "panes");
  addPane(panes, "Reply", read(reply.reply));
  const gold = addPane(panes, "Gold", read(texts.gold));
  if (texts.neutral.length) addFolded(gold, "Neutral items, which neither earn nor cost", read(texts.neutral), false);
  if (reply.turns) addTranscript(view, reply, read(texts.goldFiles), read);
}

function showResult(view, result, data, { otherLengths, addLink, redraw }) {
  const { sample } = result;
  const { texts } = data;
  const reply = texts.replies[result.reply];
  const heading = add(view, "h3", `${sample.id}, ${result.run}`);
  heading.tabIndex = -1;
  addSwitcher(view, "Runs", sample.results.map((other) => [other.run, other]), result, addLink);
  addSwitcher(view, "Lengths", otherLengths.map((other) => [other.sample.length, other]), result, addLink);
  let score = reply.bits ? `Gain ${result.score} bits a probe.` : `Score ${result.score}.`;
  if (result.score === null) score = `Not scored: ${result.status}.`;
  add(view, "p", `${score} ${reply.summary}`, "lead");
  for (const remark of reply.remarks) add(view, "p", remark, "warning");
  if (texts.isShortened || reply.isShortened) {
    addWholeTextsButton(view, "Some of these texts are shortened.", "Show them whole", [sample.chunk], redraw);
  }
  if (reply.bits) addProbes(view, reply, data);
  else if (!texts.probes.length) addReply(view, reply, data);
  add(view, "h4", "To print the whole prompt");
  addText(view, texts.command, "Command for the prompt").className = "command";
}
