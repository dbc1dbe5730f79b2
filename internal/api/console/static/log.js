// Displays the end of a session's log, and follows it. The broker has removed every control sequence but those of
// styles, which become CSS classes. The text is never parsed as HTML.

const RETRY_DELAY_MS = 3000;
// Older output is removed beyond these limits, so that the page stays responsive.
const MAX_CHARACTERS = 512 * 1024;
const MAX_NODES = 20000;
// A reader that is further behind than this skips to the end of the log.
const MAX_LAG_BYTES = 1024 * 1024;

const FONT_CLASSES = { 1: "bold", 2: "faint", 3: "italic", 4: "underline" };
const FONT_RESETS = { 22: [1, 2], 23: [3], 24: [4] };

// Returns the basic color, from 0 to 7, that is closest in hue. Only those have a shade that is legible in both themes.
function findBasicColor(channels) {
  const [lowest, highest] = [Math.min(...channels), Math.max(...channels)];
  if (highest - lowest < 40) return highest < 176 ? 0 : 7;
  return channels.reduce((color, channel, index) => color | ((channel > (lowest + highest) / 2) << index), 0);
}

// Removes the codes of an indexed or 24-bit color from the start of codes, and returns its basic color.
function takeExtendedColor(codes) {
  if (codes.shift() === 2) return findBasicColor(codes.splice(0, 3));
  const index = codes.shift();
  if (index < 16) return index % 8;
  if (index >= 232) return index < 249 ? 0 : 7;
  return findBasicColor([36, 6, 1].map((divisor) => (Math.floor((index - 16) / divisor) % 6) * 51));
}

// Applies the parameters of an SGR sequence to style, which maps each attribute that is set to its CSS class.
function applyStyle(style, parameters) {
  const codes = parameters.split(";").map(Number);
  while (codes.length > 0) {
    const code = codes.shift();
    const layer = (code >= 40 && code < 50) || code >= 100 ? "background" : "foreground";
    if (code === 0) style.clear();
    else if (code in FONT_CLASSES) style.set(code, FONT_CLASSES[code]);
    else if (code in FONT_RESETS) for (const attribute of FONT_RESETS[code]) style.delete(attribute);
    else if (code % 10 === 9) style.delete(layer);
    else style.set(layer, `${layer}-${code % 10 === 8 ? takeExtendedColor(codes) : code % 10}`);
  }
}

// Returns the nodes that display content, and updates style to that at its end.
function renderContent(content, style) {
  const nodes = [];
  // The parts alternate between text and the parameters of a sequence.
  const parts = content.split(/\x1b\[([\d;]*)m/);
  for (const [index, part] of parts.entries()) {
    if (index % 2 === 1) applyStyle(style, part);
    else if (part && style.size === 0) nodes.push(new Text(part));
    else if (part) {
      const className = [...style.values()].join(" ");
      nodes.push(Object.assign(document.createElement("span"), { className, textContent: part }));
    }
  }
  return nodes;
}

// Follows the log of the section sectionElement until it is complete.
function followLog(sectionElement) {
  const [outputElement, emptyNotice, truncatedNotice, offlineNotice] = ["output", "empty", "truncated", "offline"].map(
    (name) => document.getElementById(`log-${name}`),
  );
  const style = new Map();
  let characterCount = 0;
  // This is undefined if the next request is for the end of the log.
  let nextOffset;
  let isComplete = false;
  let abortController;

  function displayPage(page) {
    const isAtBottom = outputElement.scrollHeight - outputElement.scrollTop - outputElement.clientHeight < 8;
    if (nextOffset === undefined) {
      outputElement.replaceChildren();
      style.clear();
      characterCount = 0;
      truncatedNotice.hidden = page.startOffset === 0;
    }
    const nodes = renderContent(page.content, style);
    if (nodes.length > MAX_NODES) truncatedNotice.hidden = false;
    for (const node of nodes.slice(-MAX_NODES)) characterCount += outputElement.appendChild(node).textContent.length;
    let nodeCount = outputElement.childNodes.length;
    for (; nodeCount > MAX_NODES || (nodeCount > 1 && characterCount > MAX_CHARACTERS); nodeCount--) {
      characterCount -= outputElement.removeChild(outputElement.firstChild).textContent.length;
      truncatedNotice.hidden = false;
    }
    outputElement.hidden = nodeCount === 0;
    emptyNotice.hidden = nodeCount > 0;
    if (page.isComplete) emptyNotice.textContent = "No output.";
    if (isAtBottom) outputElement.scrollTop = outputElement.scrollHeight;
  }

  async function readPages(signal) {
    while (!isComplete && !signal.aborted) {
      try {
        const url = sectionElement.dataset.url + (nextOffset === undefined ? "" : `?offset=${nextOffset}`);
        const response = await fetch(url, { redirect: "error", signal });
        if (!response.ok) throw new Error(`GET ${url} returned status ${response.status}`);
        const page = await response.json();
        const isFarBehind = page.endOffset - page.nextOffset > MAX_LAG_BYTES;
        if (!isFarBehind) displayPage(page);
        nextOffset = isFarBehind ? undefined : page.nextOffset;
        isComplete = page.isComplete;
        offlineNotice.hidden = true;
      } catch {
        if (signal.aborted) return;
        offlineNotice.hidden = false;
        await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
      }
    }
  }

  // A hidden tab holds no connection, because a browser allows only six HTTP/1.1 connections per host.
  function restartReading() {
    abortController?.abort();
    abortController = new AbortController();
    if (!document.hidden) readPages(abortController.signal);
  }

  document.addEventListener("visibilitychange", restartReading);
  restartReading();
}

followLog(document.getElementById("log"));
