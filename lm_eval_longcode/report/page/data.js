// Unpacks what samples.py, packing.py and texts.py packed, and offers the report's files.

function bytesOf(base64) {
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

const unpacked = new Map();

function decompress(base64) {
  return new Response(new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function unpack(element) {
  if (!unpacked.has(element)) unpacked.set(element, decompress(element.textContent));
  return unpacked.get(element);
}

const chunks = document.getElementsByClassName("chunk");
const codeChunks = document.getElementsByClassName("code-chunk");
const wholeChunks = new Set();

// A side file calls this with a chunk's whole texts, which then stand in for the shortened ones.
function receiveChunk(number, base64) {
  unpacked.set(chunks[number], decompress(base64));
  wholeChunks.add(number);
}

function receiveCode(number, base64) {
  codeChunks[number].textContent = base64;
}

// Resolves to whether the side file was there. A page that was opened from disk can load scripts, but cannot fetch.
function loadSideFile(name) {
  return new Promise((resolve) => {
    const script = document.createElement("script");
    script.src = `${document.getElementById("sample").dataset.sideFiles}${name}.js`;
    script.onload = () => resolve(true);
    script.onerror = () => resolve(false);
    document.head.append(script);
  });
}

function loadWholeTexts(number) {
  return wholeChunks.has(number) || loadSideFile(number);
}

// Returns the title and the source of each of a chunk's functions, or null if they are in a side file that is missing.
async function loadCode(number) {
  const isThere = codeChunks[number].textContent || await loadSideFile(`code-${number}`);
  return isThere ? unpack(codeChunks[number]) : null;
}

// Returns the samples, and one result for each reply to each of them.
async function loadIndex() {
  const index = await unpack(document.getElementById("index"));
  const samples = index.samples.map(([section, task, id, repo, length, question, chunk, results], position) => {
    const sample = { section, task, id, repo, length, question, chunk, position };
    sample.results = results.map(([run, status, score, failed], reply) => (
      { sample, reply, score, failed, run: index.runs[run], status: index.statuses[status] }
    ));
    return sample;
  });
  return { samples, results: samples.flatMap((sample) => sample.results), runs: index.runs, lengths: index.lengths };
}

function shifted(line, shift) {
  const indent = line.search(/[^ ]/);
  return indent < 0 ? line : " ".repeat(Math.max(0, indent + shift)) + line.slice(indent);
}

// Returns a sample's packed texts, and a function that turns a packed text into a string.
async function loadTexts(sample) {
  const chunk = await unpack(chunks[sample.chunk]);
  chunk.pool ??= chunk.lines.split("\n");
  function read(packed) {
    const lines = [];
    for (let at = 0; at < packed.length; at += 3) {
      const [first, count, shift] = packed.slice(at, at + 3);
      for (const line of chunk.pool.slice(first, first + count)) lines.push(shifted(line, shift));
    }
    return lines.join("\n");
  }
  return { texts: chunk.samples[sample.position], read, chunk: sample.chunk };
}

// Gives each result the text of its reply to search in. An episode's is all that the model wrote.
async function loadReplies(samples) {
  await Promise.all([...chunks].map(unpack));
  for (const sample of samples) {
    if (sample.searchedWhole === wholeChunks.has(sample.chunk)) continue;
    sample.searchedWhole = wholeChunks.has(sample.chunk);
    const { texts, read } = await loadTexts(sample);
    for (const result of sample.results) {
      const reply = texts.replies[result.reply];
      const written = (reply.turns ?? []).flatMap((turn) => [turn.reply, ...turn.calls]);
      result.text = [reply.reply, reply.reasoning, ...written].map(read).join("\n").toLowerCase();
      result.isShortened = result.text.includes(" characters left out of this page …]");
    }
  }
}

async function fileContent(name) {
  if (!name.startsWith("figures/")) return (await unpack(document.getElementById("files")))[name];
  const holder = document.getElementById(name);
  return bytesOf(holder.tagName === "IMG" ? holder.src.split(",")[1] : holder.textContent);
}

for (const button of document.querySelectorAll("[data-file]")) {
  button.addEventListener("click", async () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([await fileContent(button.dataset.file)]));
    link.download = button.dataset.file.split("/").pop();
    link.click();
  });
}
